#include "group/device/edges.h"

#include "group/lengths.h"

#include <stdlib.h>

/* A neighbourhood may have a few more edges than there are ranks. */
enum { SPARE_EDGES = 64 };

/* A rank's edges that are not empty: the blocks, and then the rooms. A leader has those of all its
 * members, one after another. */
struct group_lists {
    int send_count, recv_count;
    struct core_edge items[];
};

struct span {
    uintptr_t start, end; /* both 0 if it is empty */
};

static struct span span_of(const void *buffer, struct core_edge_list list)
{
    struct span span = {UINTPTR_MAX, 0};

    for (const struct core_edge *edge = list.items; edge < list.items + list.count; edge++)
        if (edge->bytes > 0) {
            uintptr_t start = (uintptr_t)core_edge_at(buffer, edge);

            span =
                (struct span){core_min(span.start, start), core_max(span.end, start + edge->bytes)};
        }
    return span.end > 0 ? span : (struct span){0};
}

void group_edges_find_buffers(const struct core_call *call, struct group_buffers *out_buffers)
{
    *out_buffers =
        (struct group_buffers){.send = (void *)span_of(call->send, call->edges->sends).start,
                               .recv = (void *)span_of(call->recv, call->edges->recvs).start};
    out_buffers->send_is_device = gpu_memory_find(out_buffers->send, &out_buffers->send_memory);
    out_buffers->recv_is_device = gpu_memory_find(out_buffers->recv, &out_buffers->recv_memory);
}

static bool has_large(struct core_edge_list list)
{
    for (int i = 0; i < list.count; i++)
        if (list.items[i].bytes >= core_settings.gpu_min_bytes)
            return true;
    return false;
}

bool group_edges_have_large(const struct core_call *call)
{
    return has_large(call->edges->sends);
}

static size_t most_edges(const struct group *group)
{
    return 2 * (size_t)group->size + SPARE_EDGES;
}

static bool side_fits(struct span span, bool is_device, const struct gpu_memory *memory,
                      const struct gpu_lane *lane)
{
    return span.end == 0 ||
           (is_device && gpu_memory_holds(memory, span.start, span.end - span.start) &&
            (!lane || gpu_lane_serves(lane, memory)));
}

bool group_edges_fit(const struct group *group, const struct core_call *call,
                     const struct group_buffers *buffers)
{
    const struct group_device *device = group->device;
    const struct gpu_lane *lane = device ? device->work.lane : NULL;
    const struct core_edges *edges = call->edges;

    return (size_t)edges->sends.count + (size_t)edges->recvs.count <= most_edges(group) &&
           (!device || !device->is_shared || group_has_edges(group)) &&
           side_fits(span_of(call->send, edges->sends), buffers->send_is_device,
                     &buffers->send_memory, lane) &&
           side_fits(span_of(call->recv, edges->recvs), buffers->recv_is_device,
                     &buffers->recv_memory, lane) &&
           (!lane || gpu_lane_is_alive(lane));
}

bool group_edges_overlap(const struct core_call *call)
{
    struct span send = span_of(call->send, call->edges->sends),
                recv = span_of(call->recv, call->edges->recvs);

    return send.start < recv.end && recv.start < send.end;
}

static size_t lists_bytes(size_t edge_count)
{
    return sizeof(struct group_lists) + edge_count * sizeof(struct core_edge);
}

static struct group_lists *lists_of(const struct group *group, int member)
{
    return (void *)((char *)group->device->lists + (size_t)member * lists_bytes(most_edges(group)));
}

static void point_at_lists(const struct group *group, int index)
{
    const struct group_lists *lists = lists_of(group, index);
    struct group_member *member = &group->device->work.members[index];

    member->sends = (struct core_edge_list){lists->items, lists->send_count};
    member->recvs = (struct core_edge_list){lists->items + lists->send_count, lists->recv_count};
}

/* Offsets count from `start`; if that is 0, the blocks lie back to back. Returns the count. */
static int list_side(const void *buffer, struct core_edge_list list, uintptr_t start,
                     struct core_edge *out)
{
    size_t bytes = 0;
    int count = 0;

    for (const struct core_edge *edge = list.items; edge < list.items + list.count; edge++)
        if (edge->bytes > 0) {
            size_t offset = start ? (uintptr_t)core_edge_at(buffer, edge) - start : bytes;

            out[count++] = (struct core_edge){edge->peer, 0, (ptrdiff_t)offset, edge->bytes};
            bytes += edge->bytes;
        }
    return count;
}

/* Joins blocks that touch. */
static void copy_side(struct gpu_lane *lane, const void *buffer, struct core_edge_list list,
                      char *packed, bool packs)
{
    for (int i = 0; i < list.count;) {
        char *place = core_edge_at(buffer, &list.items[i]);
        size_t bytes = 0;

        for (; i < list.count && core_edge_at(buffer, &list.items[i]) == place + bytes; i++)
            bytes += list.items[i].bytes;
        gpu_lane_copy(lane, packs ? packed : place, packs ? place : packed, bytes);
        packed += bytes;
    }
}

int group_edges_list(struct group *group, const struct core_call *call, bool bounces)
{
    struct group_device *device = group->device;
    const struct core_edges *edges = call->edges;
    uintptr_t send = bounces ? 0 : span_of(call->send, edges->sends).start,
              recv = bounces ? 0 : span_of(call->recv, edges->recvs).start;
    struct core_call own = {call->coll, call->root, (void *)send, (void *)recv, .bytes = 0};

    if (!device->lists && !(device->lists = calloc(core_max((size_t)device->work.member_count, 1),
                                                   lists_bytes(most_edges(group)))))
        return core_fail(CORE_ERR_MEMORY, "out of memory for the blocks of %d ranks", group->size);

    struct group_lists *lists = device->lists;
    lists->send_count = list_side(call->send, edges->sends, send, lists->items);
    lists->recv_count = list_side(call->recv, edges->recvs, recv, lists->items + lists->send_count);
    point_at_lists(group, 0);
    if (bounces) {
        size_t sent_bytes = core_edge_list_bytes(edges->sends);
        int status =
            gpu_buffer_reserve(&device->bounce, sent_bytes + core_edge_list_bytes(edges->recvs));

        if (status != CORE_OK)
            return status;
        own.send = device->bounce.data;
        own.recv = device->bounce.data + sent_bytes;
        copy_side(device->work.lane, call->send, edges->sends, device->bounce.data, true);
    }
    group_work_set_call(&device->work, &own);
    return bounces ? gpu_lane_wait(device->work.lane) : CORE_OK;
}

void group_edges_drain(const struct group *group, const struct core_call *call)
{
    const struct group_work *work = &group->device->work;

    copy_side(work->lane, call->recv, call->edges->recvs, work->call.recv, false);
}

/* The same for a block and for a room of its length, and for nothing else. */
static uint64_t digest_side(struct core_edge_list list, int rank, bool sends)
{
    uint64_t digest = 0, turn = 0;

    for (int i = 0; i < list.count; i++) {
        uint64_t own = (uint64_t)rank, peer = (uint64_t)list.items[i].peer;

        turn = i > 0 && list.items[i - 1].peer == list.items[i].peer ? turn + 1 : 0;
        if (list.items[i].bytes > 0)
            digest ^=
                core_mix(core_mix(core_mix(1, sends ? own << 32 | peer : peer << 32 | own), turn),
                         list.items[i].bytes);
    }
    return digest;
}

static int send_lists_to_leaders(struct group *group)
{
    const struct group_work *work = &group->device->work;
    struct group_lists *own = group->device->lists;
    struct core_edge items[GPU_KERNEL_BUFFERS];
    struct core_edges edges = {{items, 0}, {items, 0}, .is_matched = true};
    size_t room_bytes = lists_bytes(most_edges(group));

    if (work->member_count == 0)
        items[edges.sends.count++] =
            core_edge_of(work->members[0].rank, own,
                         lists_bytes((size_t)own->send_count + (size_t)own->recv_count));
    for (int i = 1; i < work->member_count; i++)
        items[edges.recvs.count++] =
            core_edge_of(work->members[i].rank, lists_of(group, i), room_bytes);

    int status = group_run_edges(
        group, &(struct core_call){.coll = CORE_ALLTOALLV, .bytes = room_bytes, .edges = &edges});
    for (int i = 1; i < work->member_count; i++)
        point_at_lists(group, i);
    return status;
}

int group_edges_share(struct group *group, const struct core_call *call, bool *out_match)
{
    uint64_t digest = digest_side(call->edges->sends, group->rank, true) ^
                      digest_side(call->edges->recvs, group->rank, false);
    int status = group_xor(group, &digest);

    *out_match = status == CORE_OK && digest == 0;
    return *out_match && group->device->is_shared ? send_lists_to_leaders(group) : status;
}
