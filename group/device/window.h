/*
 * A window is the same stretch of each of a call's blocks, laid out densely in an area of our own,
 * where it makes a call of the same kind that runs in place. A buffer without blocks is one block.
 */
#pragma once

#include "gpu/lane.h"
#include "group/group.h"

/* The buffers that this rank's part of a call touches. */
struct group_buffers {
    const void *send, *recv; /* NULL if unused */
    bool send_is_device, recv_is_device;
    bool is_scattered; /* one of them has data outside its `memory`, perhaps on the host */
    struct gpu_memory send_memory, recv_memory;
};

void group_buffers_find(const struct core_call *call, int rank, struct group_buffers *out_buffers);

/* NULL if all are the host's. */
static inline const struct gpu_memory *group_buffers_device(const struct group_buffers *buffers)
{
    if (buffers->recv_is_device)
        return &buffers->recv_memory;
    return buffers->send_is_device ? &buffers->send_memory : NULL;
}

/* Whether they suit a GPU route: aligned, and on the lane's GPU, or on any if there is no lane. */
bool group_buffers_fit(const struct group_buffers *buffers, const struct core_call *call,
                       const struct gpu_lane *lane);

struct group_window {
    const struct group *group;
    const struct core_call *call;
    const struct group_buffers *buffers;
    struct gpu_lane *lane; /* NULL if no buffer is a device's */
    size_t start_bytes, span_bytes;
    char *area;
};

/* `blocks` has room for every rank's, and is needed only if the call has blocks. */
struct core_call group_window_call(const struct group_window *window, struct core_block *blocks);

/* Copy the input to the area, and the result from it. Copies of device memory are only enqueued. */
void group_window_fill(const struct group_window *window);
void group_window_drain(const struct group_window *window);

/* The cuda-staged route. Unless `pipelined`, which all ranks must then choose, the host engine sees
 * just the call that a rank with host buffers makes. */
int group_stage(struct group *group, const struct core_call *call,
                const struct group_buffers *buffers, bool pipelined);
