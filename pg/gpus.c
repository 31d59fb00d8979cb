/* One process on several GPUs. */
#include "gpu/gpu.h"
#include "group/device/device.h"
#include "group/device/window.h"
#include "group/device/work.h"
#include "pg/mean.h"

#include <stdlib.h>

/* Under the local coordinator each GPU is a rank of its own. */
struct api_gpus {
    int *ranks;
    struct core_block *blocks;
    struct api_call *calls;
    struct api_mean *means;
    struct group_work works[];
};

void api_gpus_close(pg_group *group)
{
    struct api_gpus *gpus = group->gpus;

    if (!gpus)
        return;
    for (struct group_work *work = gpus->works; work < gpus->works + group->gpu_count; work++) {
        if (work->comm && gpu_lane_is_alive(work->lane))
            nccl_comm_close(work->comm);
        if (work->lane)
            gpu_lane_give_back(work->lane);
    }
    for (int gpu = 0; gpus->means && gpu < group->gpu_count; gpu++)
        api_mean_close(&gpus->means[gpu]);
    free(gpus->means);
    free(gpus->ranks);
    free(gpus->blocks);
    free(gpus->calls);
    free(gpus);
    group->gpus = NULL;
}

static int allocate_gpus(pg_group *group)
{
    size_t count = (size_t)group->gpu_count;
    struct api_gpus *gpus = group->gpus = calloc(1, sizeof *gpus + count * sizeof *gpus->works);

    if (gpus && (gpus->ranks = calloc(count, sizeof *gpus->ranks)) &&
        (gpus->blocks = calloc(count, sizeof *gpus->blocks)) &&
        (gpus->means = calloc(count, sizeof *gpus->means)) &&
        (gpus->calls = calloc(count, sizeof *gpus->calls)))
        return CORE_OK;
    api_gpus_close(group);
    return core_fail(CORE_ERR_MEMORY, "out of memory for %zu GPUs", count);
}

/* Checks GPU `gpu`'s part as the call of a rank, and puts it in its work. */
static int take_call(pg_group *group, int gpu, const struct api_arguments *arguments)
{
    struct api_gpus *gpus = group->gpus;
    struct group_work *work = &gpus->works[gpu];
    struct api_call *call = &gpus->calls[gpu];
    pg_group as_rank = {.magic = group->magic,
                        .rank = gpu,
                        .size = group->gpu_count,
                        .backend = group->backend,
                        .backend_name = group->backend_name,
                        .blocks = gpus->blocks};
    struct group_buffers buffers;
    int status = api_call_check(&as_rank, arguments, call);

    if (status != CORE_OK || call->core.bytes == 0)
        return status;
    api_call_begin(&as_rank, call);
    if (call->core.reduction && !call->averages &&
        !gpu_math_find(call->core.reduction, &work->math))
        return core_fail(CORE_ERR_ARGUMENT, "NCCL has no such reduction; it lacks 16-bit integers, "
                                            "bitwise ops and those of pg_op_create");
    group_buffers_find(&call->core, gpu, &buffers);
    if (!work->lane && buffers.send_is_device && buffers.send_memory.gpu == gpu &&
        (status = gpu_lane_take(&buffers.send_memory, &work->lane)) != CORE_OK)
        return status;

    struct core_call as_read = call->core;
    as_read.reduction = call->averages ? NULL : as_read.reduction; /* NCCL sums another form */
    if (!work->lane || !work->lane->is_primary ||
        !group_buffers_fit(&buffers, &as_read, work->lane))
        return core_fail(CORE_ERR_ARGUMENT,
                         "the buffers at index %d must be aligned, and on GPU %d", gpu, gpu);
    gpus->ranks[gpu] = gpu;
    group->engine_name = core_engine_names[CORE_ENGINE_NCCL];
    work->gpus = gpus->ranks;
    work->rank_count = work->gpu_count = group->gpu_count;
    work->member_count = 1;
    work->members[0].rank = gpu;
    group_work_set_call(work, &call->core);
    return CORE_OK;
}

static int connect_gpus(struct group_work *works, int count)
{
    struct nccl_id id;
    int status = nccl_id_make(&id);

    nccl_batch_begin();
    for (int gpu = 0; gpu < count && status == CORE_OK; gpu++) {
        gpu_lane_enter(works[gpu].lane);
        status = nccl_comm_open(&id, gpu, count, &works[gpu].comm);
        gpu_lane_leave(works[gpu].lane);
    }

    int ended = nccl_batch_end();
    for (int gpu = 0; gpu < count && status == CORE_OK; gpu++)
        status = ended == CORE_OK ? nccl_comm_wait(works[gpu].comm) : ended;
    return status;
}

/* One GPU's failure would leave the others waiting, so all are watched at once. */
static int wait_for_gpus(struct group_work *works, int count)
{
    struct core_wait wait = core_wait_for(-1);

    for (;;) {
        int status = CORE_OK, idle_count = 0;

        for (struct group_work *work = works; work < works + count && status == CORE_OK; work++) {
            bool is_idle = false;

            if ((status = nccl_comm_poll(work->comm, &is_idle)) == CORE_OK)
                status = gpu_lane_poll(work->lane, &is_idle);
            idle_count += is_idle;
        }
        if (status != CORE_OK || idle_count == count || (status = core_wait_step(&wait)) != CORE_OK)
            return status;
    }
}

static int run_works(struct group_work *works, int count, void *const *streams)
{
    int status = works->comm ? CORE_OK : connect_gpus(works, count);

    for (int gpu = 0; gpu < count && !streams && status == CORE_OK; gpu++) {
        gpu_lane_enter(works[gpu].lane);
        status = gpu_stream_wait(NULL);
        gpu_lane_leave(works[gpu].lane);
    }
    if (status == CORE_OK)
        status = group_work_enqueue(works, count, streams);
    if (status == CORE_OK && !streams)
        status = wait_for_gpus(works, count);
    return status;
}

static int run_call(struct api_gpus *gpus, int count, void *const *streams)
{
    int status = run_works(gpus->works, count, streams);

    for (int gpu = 0; gpu < count && status == CORE_OK; gpu++)
        if (gpus->calls[gpu].shift_bytes > 0)
            status = api_device_conclude_on(gpus->works[gpu].lane, &gpus->calls[gpu]);
    return status;
}

static int run_means(pg_group *group, void *const *streams)
{
    struct api_gpus *gpus = group->gpus;
    int count = group->gpu_count, status = CORE_OK;
    bool done = false;

    for (int gpu = 0; gpu < count && status == CORE_OK; gpu++)
        status = api_mean_begin(&gpus->means[gpu], group, &gpus->calls[gpu], gpu, count);
    while (status == CORE_OK && !done) {
        for (int gpu = 0; gpu < count && status == CORE_OK; gpu++) {
            status = api_mean_next(&gpus->means[gpu], &done);
            group_work_set_call(&gpus->works[gpu], &gpus->means[gpu].part.core);
        }
        if (status == CORE_OK && !done)
            status = run_works(gpus->works, count, streams);
    }
    return status;
}

int api_gpus_run(pg_group *group, struct api_arguments arguments, const void *const *sendbufs,
                 void *const *recvbufs, void *const *streams)
{
    int status = api_group_check(group);

    if (status != CORE_OK)
        return status;
    if (group->gpu_count == 0 || !api_group_is_local(group))
        return core_fail(CORE_ERR_ARGUMENT,
                         "a call on several GPUs needs the local coordinator and the nccl or rccl "
                         "backend");
    if (!sendbufs || !recvbufs)
        return api_require(NULL, "a list of buffers");
    api_queue_drain(group);
    if (group->status != CORE_OK)
        return core_fail(group->status, "an earlier %s", group->message);
    if (!group->gpus && (status = allocate_gpus(group)) != CORE_OK)
        return status;
    for (int gpu = 0; gpu < group->gpu_count && status == CORE_OK; gpu++) {
        arguments.send = sendbufs[gpu];
        arguments.recv = recvbufs[gpu];
        status = api_device_refuse_per_thread(streams ? streams[gpu] : NULL);
        if (status == CORE_OK)
            status = take_call(group, gpu, &arguments);
        group->gpus->calls[gpu].has_stream = streams != NULL;
        group->gpus->calls[gpu].stream = streams ? streams[gpu] : NULL;
    }
    if (status != CORE_OK || arguments.count == 0)
        return status;
    status = arguments.op == OP_AVG ? run_means(group, streams)
                                    : run_call(group->gpus, group->gpu_count, streams);
    if (status == CORE_OK)
        return CORE_OK;
    status = api_group_fail(group, arguments.coll, status);
    api_gpus_close(group);
    return status;
}
