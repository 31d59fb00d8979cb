/* Checks the blocks of a gather, a scatter or an all-to-all, and describes them as edges. */
#include "pg/api.h"

#include <stdlib.h>

/* The addresses of a block or a room. */
struct span {
    uintptr_t start, end;
    int peer;
    bool is_room;
};

/* One of the call's two buffers. */
struct side {
    const char *name;
    const void *buffer;
    enum core_blocks blocks;
    struct api_lists lists;
    struct core_edge *edges;
    int count;
};

static int lay_out(const pg_group *group, const struct api_call *call, struct side *side)
{
    size_t element_bytes = core_type_bytes[call->type], offset = 0;
    bool is_uneven = side->blocks == CORE_BLOCKS_UNEVEN;

    if (is_uneven && !side->lists.counts)
        return core_fail(CORE_ERR_ARGUMENT, "the list of counts for %s is NULL", side->name);
    side->count = side->blocks == CORE_BLOCKS_ONE ? 1 : group->size;
    for (int i = 0; i < side->count; i++) {
        size_t count = is_uneven ? side->lists.counts[i] : call->count;
        int peer = side->blocks == CORE_BLOCKS_ONE ? call->core.root : i;
        int status = api_count_check(group, count);

        if (status != CORE_OK)
            return status;
        if (is_uneven && side->lists.offsets)
            offset = count > 0 ? side->lists.offsets[i] : 0;
        if (count > 0 && !side->buffer)
            return core_fail(CORE_ERR_ARGUMENT, "%s is NULL, but a count is %zu", side->name,
                             count);
        if (offset > API_MAX_COUNT)
            return core_fail(CORE_ERR_ARGUMENT, "an offset of %zu in %s is over the limit of %zu",
                             offset, side->name, API_MAX_COUNT);
        side->edges[i] =
            (struct core_edge){peer, i, (ptrdiff_t)(offset * element_bytes), count * element_bytes};
        offset += count;
    }
    return CORE_OK;
}

/* NULL if the side has none for that peer. */
static struct core_edge *edge_of(const struct side *side, int peer)
{
    struct core_edge *edge = &side->edges[side->count > 1 ? peer : 0];

    return side->count > 0 && edge->peer == peer ? edge : NULL;
}

static bool is_in_place(const struct side *sends, const struct side *recvs, int peer)
{
    const struct core_edge *block = edge_of(sends, peer), *room = edge_of(recvs, peer);

    return block && room && block->bytes == room->bytes &&
           core_edge_at(sends->buffer, block) == core_edge_at(recvs->buffer, room);
}

static struct span span_of(const struct side *side, int index, bool is_room)
{
    const struct core_edge *edge = &side->edges[index];
    uintptr_t start = (uintptr_t)core_edge_at(side->buffer, edge);

    return (struct span){start, start + edge->bytes, edge->peer, is_room};
}

static int by_start(const void *left, const void *right)
{
    uintptr_t a = ((const struct span *)left)->start, b = ((const struct span *)right)->start;

    return (a > b) - (a < b);
}

/* Blocks may overlap each other, since they are only read. */
static int check_apart(const struct side *sends, const struct side *recvs, struct span *spans)
{
    struct span block = {0}, room = {0}; /* those that reach furthest so far */
    size_t count = 0;

    for (int i = 0; i < sends->count; i++)
        if (sends->edges[i].bytes > 0 && !is_in_place(sends, recvs, sends->edges[i].peer))
            spans[count++] = span_of(sends, i, false);
    for (int i = 0; i < recvs->count; i++)
        if (recvs->edges[i].bytes > 0)
            spans[count++] = span_of(recvs, i, true);
    qsort(spans, count, sizeof *spans, by_start);
    for (const struct span *span = spans; span < spans + count; span++) {
        if (span->is_room && span->start < room.end)
            return core_fail(CORE_ERR_ARGUMENT, "the blocks of ranks %d and %d overlap in recvbuf",
                             room.peer, span->peer);
        if (span->start < (span->is_room ? block.end : room.end))
            return core_fail(CORE_ERR_ARGUMENT,
                             "sendbuf and recvbuf overlap; for a call in place, pass the same "
                             "pointer, and the same counts and offsets");
        if (span->is_room)
            room = *span;
        else if (span->end > block.end)
            block = *span;
    }
    return CORE_OK;
}

/* In place, a root's one block or room is its own part of the large buffer. */
static int pair_own(const pg_group *group, const struct api_call *call, const struct side *sends,
                    const struct side *recvs)
{
    struct core_edge *block = edge_of(sends, group->rank), *room = edge_of(recvs, group->rank);
    size_t element_bytes = core_type_bytes[call->type];

    if (!block || !room)
        return CORE_OK;
    if (block->bytes != room->bytes)
        return core_fail(CORE_ERR_ARGUMENT,
                         "rank %d sends itself %zu elements, but has room for %zu", group->rank,
                         block->bytes / element_bytes, room->bytes / element_bytes);
    if (sends->buffer == recvs->buffer && sends->blocks == CORE_BLOCKS_ONE)
        block->offset_bytes = room->offset_bytes;
    else if (sends->buffer == recvs->buffer && recvs->blocks == CORE_BLOCKS_ONE)
        room->offset_bytes = block->offset_bytes;
    return CORE_OK;
}

static void describe(const pg_group *group, const struct side *sends, const struct side *recvs,
                     struct api_call *call)
{
    struct core_call *core = &call->core;
    size_t block_bytes = call->count * core_type_bytes[call->type];

    call->edges = (struct core_edges){
        {sends->edges, sends->count}, {recvs->edges, recvs->count}, .is_exact = true};
    core->send = sends->buffer;
    core->recv = (void *)recvs->buffer;
    core->bytes = core_coll_is_uneven(core->coll)
                      ? core_max(core_edge_list_bytes(call->edges.sends),
                                 core_edge_list_bytes(call->edges.recvs))
                      : block_bytes * (size_t)group->size;
    /* An empty Alltoall would be skipped, and a rank with another count left to wait. */
    if (core->coll == CORE_ALLTOALL && core->bytes == 0)
        core->coll = CORE_ALLTOALLV;
    if (core_coll_has_edges(core->coll))
        core->edges = &call->edges;
    else
        core->block_bytes = block_bytes;
    if (is_in_place(sends, recvs, group->rank))
        edge_of(sends, group->rank)->bytes = edge_of(recvs, group->rank)->bytes = 0;
}

int api_edges_check(const pg_group *group, const struct api_arguments *arguments,
                    struct api_call *call)
{
    const struct core_traits *traits = &core_traits[arguments->coll];
    size_t most = 2 * (size_t)group->size;
    struct core_edge *edges = malloc(most * (sizeof *edges + sizeof(struct span)));

    if (!edges)
        return core_fail(CORE_ERR_MEMORY, "out of memory for the blocks of %d ranks", group->size);

    /* A side that this rank has no part in may be rubbish. */
    bool is_sender = core_call_sends(&call->core, group->rank);
    bool is_receiver = core_call_receives(&call->core, group->rank);
    struct side sends = {"sendbuf", is_sender ? arguments->send : NULL, traits->send,
                         arguments->sends, .edges = edges};
    struct side recvs = {"recvbuf", is_receiver ? arguments->recv : NULL, traits->recv,
                         arguments->recvs, .edges = edges + group->size};
    int status = is_sender ? lay_out(group, call, &sends) : CORE_OK;

    if (status == CORE_OK && is_receiver)
        status = lay_out(group, call, &recvs);
    if (status == CORE_OK)
        status = pair_own(group, call, &sends, &recvs);
    if (status == CORE_OK)
        status = check_apart(&sends, &recvs, (struct span *)(edges + most));
    if (status != CORE_OK) {
        free(edges);
        return status;
    }
    call->edge_memory = edges;
    describe(group, &sends, &recvs, call);
    return CORE_OK;
}
