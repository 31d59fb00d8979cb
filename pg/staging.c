/* A call with edges that takes no GPU route runs on a copy of its device blocks in host memory. */
#include "gpu/lane.h"
#include "group/device/device.h"
#include "group/device/edges.h"
#include "pg/api.h"

#include <stdlib.h>

/* One of the call's two buffers. */
struct side {
    const void *buffer;
    struct core_edge_list list;
    bool is_device;
};

/* Gives a device's blocks places from `*bytes` on. */
static struct core_edge_list pack(const struct side *side, struct core_edge *room, size_t *bytes)
{
    if (!side->is_device)
        return side->list;
    for (int i = 0; i < side->list.count; i++) {
        room[i] = side->list.items[i];
        room[i].offset_bytes = (ptrdiff_t)*bytes;
        *bytes += room[i].bytes;
    }
    return (struct core_edge_list){room, side->list.count};
}

static int copy(struct gpu_lane *lane, void *to, struct core_edge_list to_list, const void *from,
                struct core_edge_list from_list)
{
    gpu_lane_enter(lane);
    for (int i = 0; i < to_list.count; i++)
        if (to_list.items[i].bytes > 0)
            gpu_lane_copy(lane, core_edge_at(to, &to_list.items[i]),
                          core_edge_at(from, &from_list.items[i]), to_list.items[i].bytes);

    int status = gpu_lane_wait(lane);
    gpu_lane_leave(lane);
    return status;
}

static int run_on_copy(struct group *group, struct core_call call, const struct side *send,
                       const struct side *recv, struct gpu_lane *lane, struct core_edge *packed)
{
    struct core_edges edges = *call.edges;
    size_t bytes = 0;
    char *host = NULL;

    edges.sends = pack(send, packed, &bytes);
    edges.recvs = pack(recv, packed + send->list.count, &bytes);
    gpu_lane_enter(lane);

    int status = gpu_stream_wait(NULL);
    if (status == CORE_OK)
        status = gpu_lane_staging(lane, bytes, &host);
    gpu_lane_leave(lane);
    call.edges = &edges;
    call.send = send->is_device ? host : call.send;
    call.recv = recv->is_device ? host : call.recv;
    if (status == CORE_OK && send->is_device)
        status = copy(lane, host, edges.sends, send->buffer, send->list);
    if (status == CORE_OK)
        status = group_run(group, &call);
    if (status == CORE_OK && recv->is_device)
        status = copy(lane, (void *)recv->buffer, recv->list, host, edges.recvs);
    return status;
}

int api_staging_run(pg_group *group, const struct core_call *call)
{
    struct core_route route = group->engines.slots[call->coll].route;
    bool done;
    int status = group_device_try(&group->engines, call, &route, &done);

    if (done)
        group->engine_name = core_engine_names[route.engine];
    if (done || status != CORE_OK)
        return status;

    struct group_buffers buffers;
    group_edges_find_buffers(call, &buffers);

    struct side send = {call->send, call->edges->sends, buffers.send_is_device};
    struct side recv = {call->recv, call->edges->recvs, buffers.recv_is_device};
    struct gpu_lane *lane;

    if (!send.is_device && !recv.is_device)
        return group_run(&group->engines, call);
    group->engine_name = core_engine_names[CORE_ENGINE_CUDA_STAGED];

    struct core_edge *packed = calloc(2 * (size_t)group->size, sizeof *packed);
    if (!packed)
        return core_fail(CORE_ERR_MEMORY, "out of memory for the blocks of %d ranks", group->size);

    status = gpu_lane_take(send.is_device ? &buffers.send_memory : &buffers.recv_memory, &lane);
    if (status == CORE_OK) {
        status = run_on_copy(&group->engines, *call, &send, &recv, lane, packed);
        gpu_lane_give_back(lane);
    }
    free(packed);
    return status;
}
