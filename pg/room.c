/* The steps of a mean, for a call that has a buffer on a GPU. */
#include "gpu/mean.h"
#include "gpu/runtime.h"
#include "pg/mean.h"

void api_room_leave_gpu(struct api_room *room)
{
    if (!room->lane)
        return;
    if (gpu_lane_is_alive(room->lane)) {
        gpu_lane_enter(room->lane);
        gpu_free(room->device);
        if (room->event)
            gpu_runtime->free_event(room->event);
        gpu_lane_leave(room->lane);
    }
    gpu_lane_give_back(room->lane);
    room->lane = NULL;
    room->device = room->event = NULL;
}

/* Calls on different streams share the memory, so each waits for the one before. */
static int order(struct api_room *room, const struct api_call *call)
{
    int status = call->has_stream ? CORE_OK : gpu_stream_wait(NULL);

    room->stream = call->has_stream ? call->stream : room->lane->stream;
    if (status != CORE_OK || !room->event || room->event_stream == room->stream)
        return status;
    return gpu_runtime->await_event(room->event, room->stream);
}

int api_room_meet_gpu(struct api_room *room, const struct api_call *call, bool prefers_host)
{
    struct gpu_memory memory;
    int status;

    room->meets_gpu =
        gpu_memory_either_is_device(call->core.send, call->core.recv) &&
        (gpu_memory_find(call->core.send, &memory) || gpu_memory_find(call->core.recv, &memory));
    if (!room->meets_gpu)
        return CORE_OK;
    if (room->lane && !(gpu_lane_is_alive(room->lane) && gpu_lane_serves(room->lane, &memory)))
        api_room_leave_gpu(room);
    if (!room->lane && (status = gpu_lane_take(&memory, &room->lane)) != CORE_OK)
        return status;
    gpu_lane_enter(room->lane);
    status = order(room, call);
    if (status == CORE_OK && !prefers_host && !room->device)
        status = gpu_alloc(room->bytes, &room->device);
    gpu_lane_leave(room->lane);
    room->data = prefers_host ? NULL : room->device;
    return status;
}

/* Whether the steps can work on one of the program's buffers where it is. */
static bool reaches(const struct api_room *room, const void *buffer, enum core_type type)
{
    struct gpu_memory memory;
    bool is_device = gpu_memory_find(buffer, &memory);

    if (room->data == room->host)
        return !is_device;
    return is_device && gpu_lane_serves(room->lane, &memory) &&
           (uintptr_t)buffer % core_type_bytes[type] == 0;
}

void api_room_run(struct api_room *room, enum core_type type, enum core_mean_step step,
                  struct core_mean_job job)
{
    struct gpu_lane *lane = room->lane;
    void *own_stream = lane->stream, *out = job.out, *spare = room->data + room->spare_at;
    bool gives_result = step == CORE_MEAN_NARROW || step == CORE_MEAN_RESTORE;
    size_t bytes = job.count * core_type_bytes[type];

    gpu_lane_enter(lane);
    lane->stream = room->stream;
    if (gives_result && !reaches(room, job.out, type)) {
        job.out = spare;
    } else if (!gives_result && !reaches(room, job.in, type)) {
        gpu_lane_copy(lane, spare, job.in, bytes);
        job.in = spare;
    }
    if (room->data != room->host)
        gpu_mean_run(lane, type, step, job);
    else if ((lane->status = gpu_lane_wait(lane)) == CORE_OK)
        core_mean_run(type, step, &job);
    gpu_lane_copy(lane, out, job.out, bytes);
    lane->stream = own_stream;
    gpu_lane_leave(lane);
}

static int record_end(struct api_room *room)
{
    room->event_stream = room->stream;
    return gpu_runtime->record_event(&room->event, room->stream);
}

int api_room_settle(struct api_room *room, const struct api_call *call)
{
    struct gpu_lane *lane = room->lane;

    gpu_lane_enter(lane);
    gpu_lane_note(lane, call->has_stream ? record_end(room) : gpu_lane_wait(lane));
    gpu_lane_leave(lane);
    return lane->status;
}
