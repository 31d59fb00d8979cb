/* The collectives of pg.h, in each of their forms. */
#include "pg/api.h"

#define ALL_REDUCE \
    (&(struct api_arguments){CORE_ALLREDUCE, sendbuf, recvbuf, count, datatype, op, 0})
#define REDUCE_SCATTER \
    (&(struct api_arguments){CORE_REDUCE_SCATTER, sendbuf, recvbuf, count, datatype, op, 0})
#define ALL_GATHER \
    (&(struct api_arguments){CORE_ALLGATHER, sendbuf, recvbuf, count, datatype, OP_SUM, 0})
#define BROADCAST \
    (&(struct api_arguments){CORE_BCAST, buffer, buffer, count, datatype, OP_SUM, root})
#define BARRIER (&(struct api_arguments){.coll = CORE_BARRIER})

static int run(pg_group *group, const struct api_arguments *arguments)
{
    struct api_call call;
    bool done;
    int status = api_call_check(group, arguments, &call);

    if (status != CORE_OK)
        return status;
    api_queue_drain(group);
    return api_call_step(group, &call, true, &done);
}

/* In the order of a CUDA stream. */
static int enqueue(pg_group *group, const struct api_arguments *arguments, void *stream)
{
    struct api_call call;
    bool done;
    int status = api_call_check(group, arguments, &call);

    call.has_stream = true;
    call.stream = stream;
    if (status != CORE_OK || (status = api_device_check_stream(group, &call)) != CORE_OK)
        return status;
    api_queue_drain(group);
    return api_call_step(group, &call, true, &done);
}

int pg_group_all_reduce(pg_group *group, const void *sendbuf, void *recvbuf, size_t count,
                        DATATYPE datatype, OPERATION op)
{
    return run(group, ALL_REDUCE);
}

int pg_group_broadcast(pg_group *group, void *buffer, size_t count, DATATYPE datatype, int root)
{
    return run(group, BROADCAST);
}

int pg_group_barrier(pg_group *group)
{
    return run(group, BARRIER);
}

int pg_group_reduce_scatter(pg_group *group, const void *sendbuf, void *recvbuf, size_t count,
                            DATATYPE datatype, OPERATION op)
{
    return run(group, REDUCE_SCATTER);
}

int pg_group_all_gather(pg_group *group, const void *sendbuf, void *recvbuf, size_t count,
                        DATATYPE datatype)
{
    return run(group, ALL_GATHER);
}

int pg_group_all_reduce_async(pg_group *group, const void *sendbuf, void *recvbuf, size_t count,
                              DATATYPE datatype, OPERATION op, pg_request **out_request)
{
    return api_issue(group, ALL_REDUCE, out_request);
}

int pg_group_broadcast_async(pg_group *group, void *buffer, size_t count, DATATYPE datatype,
                             int root, pg_request **out_request)
{
    return api_issue(group, BROADCAST, out_request);
}

int pg_group_barrier_async(pg_group *group, pg_request **out_request)
{
    return api_issue(group, BARRIER, out_request);
}

int pg_group_reduce_scatter_async(pg_group *group, const void *sendbuf, void *recvbuf, size_t count,
                                  DATATYPE datatype, OPERATION op, pg_request **out_request)
{
    return api_issue(group, REDUCE_SCATTER, out_request);
}

int pg_group_all_gather_async(pg_group *group, const void *sendbuf, void *recvbuf, size_t count,
                              DATATYPE datatype, pg_request **out_request)
{
    return api_issue(group, ALL_GATHER, out_request);
}

int pg_group_all_reduce_stream(pg_group *group, const void *sendbuf, void *recvbuf, size_t count,
                               DATATYPE datatype, OPERATION op, void *stream)
{
    return enqueue(group, ALL_REDUCE, stream);
}

int pg_group_broadcast_stream(pg_group *group, void *buffer, size_t count, DATATYPE datatype,
                              int root, void *stream)
{
    return enqueue(group, BROADCAST, stream);
}

int pg_group_reduce_scatter_stream(pg_group *group, const void *sendbuf, void *recvbuf,
                                   size_t count, DATATYPE datatype, OPERATION op, void *stream)
{
    return enqueue(group, REDUCE_SCATTER, stream);
}

int pg_group_all_gather_stream(pg_group *group, const void *sendbuf, void *recvbuf, size_t count,
                               DATATYPE datatype, void *stream)
{
    return enqueue(group, ALL_GATHER, stream);
}

#define ON_GPUS(coll, op, root)                     \
    (struct api_arguments)                          \
    {                                               \
        coll, NULL, NULL, count, datatype, op, root \
    }

int pg_group_all_reduce_gpus(pg_group *group, const void *const *sendbufs, void *const *recvbufs,
                             size_t count, DATATYPE datatype, OPERATION op, void *const *streams)
{
    return api_gpus_run(group, ON_GPUS(CORE_ALLREDUCE, op, 0), sendbufs, recvbufs, streams);
}

int pg_group_broadcast_gpus(pg_group *group, void *const *buffers, size_t count, DATATYPE datatype,
                            int root, void *const *streams)
{
    return api_gpus_run(group, ON_GPUS(CORE_BCAST, OP_SUM, root), (const void *const *)buffers,
                        buffers, streams);
}

int pg_group_reduce_scatter_gpus(pg_group *group, const void *const *sendbufs,
                                 void *const *recvbufs, size_t count, DATATYPE datatype,
                                 OPERATION op, void *const *streams)
{
    return api_gpus_run(group, ON_GPUS(CORE_REDUCE_SCATTER, op, 0), sendbufs, recvbufs, streams);
}

int pg_group_all_gather_gpus(pg_group *group, const void *const *sendbufs, void *const *recvbufs,
                             size_t count, DATATYPE datatype, void *const *streams)
{
    return api_gpus_run(group, ON_GPUS(CORE_ALLGATHER, OP_SUM, 0), sendbufs, recvbufs, streams);
}

static int refuse_count(int count)
{
    return core_fail(CORE_ERR_ARGUMENT, "the count is %d; it may not be negative", count);
}

int pg_all_reduce(void *sendbuf, void *recvbuf, int count, DATATYPE datatype, OPERATION op,
                  void *pg_handle)
{
    return count < 0
               ? refuse_count(count)
               : pg_group_all_reduce(pg_handle, sendbuf, recvbuf, (size_t)count, datatype, op);
}

int pg_reduce_scatter(void *sendbuf, void *recvbuf, int count, DATATYPE datatype, OPERATION op,
                      void *pg_handle)
{
    return count < 0
               ? refuse_count(count)
               : pg_group_reduce_scatter(pg_handle, sendbuf, recvbuf, (size_t)count, datatype, op);
}

int pg_all_gather(void *sendbuf, void *recvbuf, int count, DATATYPE datatype, void *pg_handle)
{
    return count < 0 ? refuse_count(count)
                     : pg_group_all_gather(pg_handle, sendbuf, recvbuf, (size_t)count, datatype);
}
