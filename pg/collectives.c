/* The collectives of pg.h, in each of their forms. */
#include "pg/api.h"

#define CALL(name, ...) (&(struct api_arguments){.coll = name, __VA_ARGS__})
#define ALL_REDUCE CALL(CORE_ALLREDUCE, sendbuf, recvbuf, count, datatype, op)
#define REDUCE_SCATTER CALL(CORE_REDUCE_SCATTER, sendbuf, recvbuf, count, datatype, op)
#define ALL_GATHER CALL(CORE_ALLGATHER, sendbuf, recvbuf, count, datatype)
#define BROADCAST CALL(CORE_BCAST, buffer, buffer, count, datatype, .root = root)
#define GATHER CALL(CORE_GATHER, sendbuf, recvbuf, count, datatype, .root = root)
#define GATHERV \
    CALL(CORE_GATHERV, sendbuf, recvbuf, count, datatype, .root = root, .recvs = {counts, offsets})
#define SCATTER CALL(CORE_SCATTER, sendbuf, recvbuf, count, datatype, .root = root)
#define SCATTERV \
    CALL(CORE_SCATTERV, sendbuf, recvbuf, count, datatype, .root = root, .sends = {counts, offsets})
#define ALL_TO_ALL CALL(CORE_ALLTOALL, sendbuf, recvbuf, count, datatype)
#define ALL_TO_ALLV                                                                           \
    CALL(CORE_ALLTOALLV, sendbuf, recvbuf, 0, datatype, .sends = {send_counts, send_offsets}, \
         .recvs = {recv_counts, recv_offsets})
#define BARRIER (&(struct api_arguments){.coll = CORE_BARRIER})

static int run(pg_group *group, const struct api_arguments *arguments)
{
    struct api_call call;
    bool done;
    int status = api_call_check(group, arguments, &call);

    if (status != CORE_OK)
        return status;
    api_queue_drain(group);
    status = api_call_step(group, &call, true, &done);
    api_call_release(&call);
    return status;
}

/* In the order of a GPU's stream. */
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

int pg_group_gather(pg_group *group, const void *sendbuf, void *recvbuf, size_t count,
                    DATATYPE datatype, int root)
{
    return run(group, GATHER);
}

int pg_group_gatherv(pg_group *group, const void *sendbuf, size_t count, void *recvbuf,
                     const size_t *counts, const size_t *offsets, DATATYPE datatype, int root)
{
    return run(group, GATHERV);
}

int pg_group_scatter(pg_group *group, const void *sendbuf, void *recvbuf, size_t count,
                     DATATYPE datatype, int root)
{
    return run(group, SCATTER);
}

int pg_group_scatterv(pg_group *group, const void *sendbuf, const size_t *counts,
                      const size_t *offsets, void *recvbuf, size_t count, DATATYPE datatype,
                      int root)
{
    return run(group, SCATTERV);
}

int pg_group_all_to_all(pg_group *group, const void *sendbuf, void *recvbuf, size_t count,
                        DATATYPE datatype)
{
    return run(group, ALL_TO_ALL);
}

int pg_group_all_to_allv(pg_group *group, const void *sendbuf, const size_t *send_counts,
                         const size_t *send_offsets, void *recvbuf, const size_t *recv_counts,
                         const size_t *recv_offsets, DATATYPE datatype)
{
    return run(group, ALL_TO_ALLV);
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

int pg_group_gather_async(pg_group *group, const void *sendbuf, void *recvbuf, size_t count,
                          DATATYPE datatype, int root, pg_request **out_request)
{
    return api_issue(group, GATHER, out_request);
}

int pg_group_gatherv_async(pg_group *group, const void *sendbuf, size_t count, void *recvbuf,
                           const size_t *counts, const size_t *offsets, DATATYPE datatype, int root,
                           pg_request **out_request)
{
    return api_issue(group, GATHERV, out_request);
}

int pg_group_scatter_async(pg_group *group, const void *sendbuf, void *recvbuf, size_t count,
                           DATATYPE datatype, int root, pg_request **out_request)
{
    return api_issue(group, SCATTER, out_request);
}

int pg_group_scatterv_async(pg_group *group, const void *sendbuf, const size_t *counts,
                            const size_t *offsets, void *recvbuf, size_t count, DATATYPE datatype,
                            int root, pg_request **out_request)
{
    return api_issue(group, SCATTERV, out_request);
}

int pg_group_all_to_all_async(pg_group *group, const void *sendbuf, void *recvbuf, size_t count,
                              DATATYPE datatype, pg_request **out_request)
{
    return api_issue(group, ALL_TO_ALL, out_request);
}

int pg_group_all_to_allv_async(pg_group *group, const void *sendbuf, const size_t *send_counts,
                               const size_t *send_offsets, void *recvbuf, const size_t *recv_counts,
                               const size_t *recv_offsets, DATATYPE datatype,
                               pg_request **out_request)
{
    return api_issue(group, ALL_TO_ALLV, out_request);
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

#define ON_GPUS(coll, op, rank)                             \
    (struct api_arguments)                                  \
    {                                                       \
        coll, NULL, NULL, count, datatype, op, .root = rank \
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
