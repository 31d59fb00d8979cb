/* GPU buffers in pg.h: opening the nccl or rccl backend, checking streams, and moving a result. */
#include "gpu/gpu.h"
#include "gpu/lane.h"
#include "pg/api.h"

int api_device_open(pg_group *group)
{
    struct core_team everyone = {group->coord->core, .rank = group->rank, .size = group->size};
    int status = CORE_OK;

    group->engines.gpu.is_present = true;
    group->gpu_count = 1;
    if (!gpu_current(&group->first_gpu))
        status = gpu_select(group->coord->local_rank, &group->first_gpu);
    if (status == CORE_OK && api_group_is_local(group)) {
        group->first_gpu = 0;
        status = gpu_count(&group->gpu_count);
    }
    return core_team_vote(&everyone, status);
}

int api_device_conclude_on(struct gpu_lane *lane, const struct api_call *call)
{
    void *own_stream = lane->stream;

    gpu_lane_enter(lane);
    if (call->has_stream)
        lane->stream = call->stream;
    gpu_lane_copy(lane, (char *)call->core.recv + call->shift_bytes, call->core.recv,
                  call->result_bytes);
    lane->stream = own_stream;

    int status = call->has_stream ? lane->status : gpu_lane_wait(lane);
    gpu_lane_leave(lane);
    return status;
}

int api_device_conclude(const struct api_call *call, bool *out_done)
{
    struct gpu_memory memory;
    struct gpu_lane *lane;

    *out_done = gpu_memory_find(call->core.recv, &memory);
    if (!*out_done)
        return CORE_OK;

    int status = gpu_lane_take(&memory, &lane);
    if (status != CORE_OK)
        return status;
    status = api_device_conclude_on(lane, call);
    gpu_lane_give_back(lane);
    return status;
}

/* NCCL may launch from a thread of its own, where this handle would name another stream. */
int api_device_refuse_per_thread(const void *stream)
{
    enum { PER_THREAD = 2 }; /* in CUDA and in HIP */

    if ((uintptr_t)stream != PER_THREAD)
        return CORE_OK;
    return core_fail(CORE_ERR_ARGUMENT, "%sStreamPerThread cannot be used; create a stream",
                     core_vendor == CORE_AMD ? "hip" : "cuda");
}

int api_device_check_stream(const pg_group *group, const struct api_call *call)
{
    if (group->gpu_count == 0)
        return core_fail(CORE_ERR_ARGUMENT,
                         "a call on a stream needs the nccl or rccl backend, not %s",
                         group->backend_name);
    if (call->core.bytes > 0 && !gpu_memory_is_device(call->core.send))
        return core_fail(CORE_ERR_ARGUMENT, "a call on a stream needs buffers on a GPU");
    return api_device_refuse_per_thread(call->stream);
}
