/*
 * A block is packed a chunk at a time, straight into the engine's buffers or out of them. It is
 * packed whole, in scratch memory, only if its type is not decoded, if it is sent from among the
 * rooms, or if the engine must see dense bytes. So are a Gatherv's rooms if they overlap: they are
 * then filled in rank order, as by Open MPI.
 */
#include "shim/pack/edges.h"

#include "core/scratch.h"

#include <string.h>

/* An edge's block. */
struct piece {
    uintptr_t address;
    MPI_Count count;
    MPI_Datatype type;
    struct shim_layout layout;
    bool is_whole;
    /* Where the engine finds it: at `address`, or in a copy. */
    struct shim_pattern pattern;
    uintptr_t origin;
    size_t filled_bytes; /* of a room that is whole */
};

struct pieces {
    struct piece *items;
    struct core_edge *edges;
    int count;
    uintptr_t start, end; /* of the data that is not whole */
};

struct mover {
    struct core_mover base;
    struct pieces sends, recvs;
};

static void take(const struct core_mover *base, int block, size_t at, void *out, size_t bytes)
{
    const struct piece *piece = &((const struct mover *)base)->sends.items[block];

    shim_pattern_pack(&piece->pattern, piece->origin, at, out, bytes);
}

static void put(const struct core_mover *base, int block, size_t at, const void *in, size_t bytes)
{
    struct piece *piece = &((const struct mover *)base)->recvs.items[block];

    shim_pattern_unpack(&piece->pattern, piece->origin, at, in, bytes);
    piece->filled_bytes = at + bytes;
}

static void cover(struct pieces *pieces, const struct piece *piece, size_t bytes)
{
    const struct shim_decoded *decoded = piece->layout.decoded;
    uintptr_t start = piece->address, end = start + bytes;

    if (decoded) {
        MPI_Aint reach = (MPI_Aint)(piece->count - 1) * decoded->extent;

        start += (uintptr_t)(decoded->true_lower + (reach < 0 ? reach : 0));
        end = start + (uintptr_t)(decoded->true_extent + labs(reach));
    }
    pieces->start = core_min(pieces->start, start);
    pieces->end = core_max(pieces->end, end);
}

/* `layouts` are by block if the side is typed, and else there is one. */
static void find_pieces(struct pieces *pieces, const struct shim_side *side,
                        const struct shim_layout *layouts, bool all_are_whole)
{
    bool is_typed = side->blocks == CORE_BLOCKS_TYPED;

    for (int i = 0; i < pieces->count; i++) {
        struct core_edge *edge = &pieces->edges[i];
        struct piece *piece = &pieces->items[i];
        int block = edge->block;

        edge->block = i;
        piece->is_whole = false;
        piece->pattern = shim_pattern_run(0, edge->bytes);
        piece->origin = 0;
        if (edge->bytes == 0)
            continue;
        piece->count = shim_side_count(side, block);
        piece->type = shim_side_type(side, block);
        piece->layout = layouts[is_typed ? block : 0];
        piece->address = shim_side_address(side, block,
                                           is_typed || piece->layout.dense
                                               ? (MPI_Aint)piece->layout.element_bytes
                                               : shim_extent_of(piece->type, piece->layout));
        piece->filled_bytes = 0;
        piece->origin = piece->address;
        if (piece->layout.decoded)
            piece->pattern = shim_layout_pattern(piece->layout, piece->count);
        piece->is_whole = (!piece->layout.dense && !piece->layout.decoded) ||
                          (all_are_whole && !shim_pattern_is_run(&piece->pattern));
        if (!piece->is_whole)
            cover(pieces, piece, edge->bytes);
    }
}

static int compare_offsets(const void *first, const void *second)
{
    const struct core_edge *a = first, *b = second;

    return (a->offset_bytes > b->offset_bytes) - (a->offset_bytes < b->offset_bytes);
}

/* For edges of one type, as they were described. */
static bool overlap(struct core_edge_list list)
{
    size_t bytes = (size_t)list.count * sizeof *list.items;
    struct core_scratch scratch;
    struct core_edge *sorted =
        memcpy(shim_scratch(&scratch, CORE_SCRATCH_PACKED, bytes), list.items, bytes);
    bool some_do = false;

    qsort(sorted, (size_t)list.count, sizeof *sorted, compare_offsets);
    for (int i = 1; i < list.count; i++)
        some_do |=
            sorted[i].offset_bytes < sorted[i - 1].offset_bytes + (ptrdiff_t)sorted[i - 1].bytes;
    core_scratch_give_back(&scratch);
    return some_do;
}

static void make_whole(struct pieces *pieces)
{
    for (int i = 0; i < pieces->count; i++)
        pieces->items[i].is_whole = pieces->edges[i].bytes > 0;
}

static size_t whole_bytes(const struct pieces *pieces)
{
    size_t bytes = 0;

    for (int i = 0; i < pieces->count; i++)
        bytes += pieces->items[i].is_whole ? pieces->edges[i].bytes : 0;
    return bytes;
}

/* Gives the edges their addresses. Returns whether the engine can do without the mover. A room that
 * is whole needs it too, to learn how much has come. */
static bool place(struct pieces *pieces, char **copies, bool are_rooms)
{
    bool is_plain = true;

    for (int i = 0; i < pieces->count; i++) {
        struct piece *piece = &pieces->items[i];

        if (piece->is_whole) {
            if (!are_rooms)
                shim_pack((void *)piece->address, piece->count, piece->type, piece->layout,
                          *copies);
            piece->pattern = shim_pattern_run(0, pieces->edges[i].bytes);
            piece->origin = (uintptr_t)*copies;
            *copies += pieces->edges[i].bytes;
        }
        pieces->edges[i].offset_bytes =
            (ptrdiff_t)(piece->origin + (uintptr_t)piece->pattern.offset);
        is_plain =
            is_plain && shim_pattern_is_run(&piece->pattern) && !(are_rooms && piece->is_whole);
    }
    return is_plain;
}

static void unpack_rooms(const struct pieces *rooms, bool are_full)
{
    for (int i = 0; i < rooms->count; i++) {
        const struct piece *piece = &rooms->items[i];

        if (piece->is_whole)
            shim_unpack_start((void *)piece->origin,
                              are_full ? rooms->edges[i].bytes : piece->filled_bytes,
                              (void *)piece->address, piece->type, piece->layout);
    }
}

static int run(struct group *group, struct core_call call, struct mover *mover, bool has_mover)
{
    struct core_scratch scratch;
    char *copies = shim_scratch(&scratch, CORE_SCRATCH_PACKED,
                                whole_bytes(&mover->sends) + whole_bytes(&mover->recvs));

    mover->base.take = place(&mover->sends, &copies, false) ? NULL : take;
    mover->base.put = place(&mover->recvs, &copies, true) ? NULL : put;
    call.send = call.recv = NULL;
    call.mover = has_mover && (mover->base.take || mover->base.put) ? &mover->base : NULL;

    /* The guard that takes no mover also refuses a block that does not fill its room. */
    int status = group_run(group, &call);
    if (status == CORE_OK || (status == CORE_ERR_TRUNCATED && has_mover))
        unpack_rooms(&mover->recvs, !has_mover);
    core_scratch_give_back(&scratch);
    return status;
}

int shim_run_packed_edges(struct shim_comm *comm, const struct shim_args *args,
                          const struct shim_call *described)
{
    struct shim_edge_room *room = comm->edge_room;
    int send_count = room->edges.sends.count, recv_count = room->edges.recvs.count;
    bool is_typed = core_traits[args->coll].recv == CORE_BLOCKS_TYPED,
         in_place = shim_edges_send_from_rooms(args);
    bool has_mover = group_packs_in_chunks(&comm->group, args->coll);
    struct shim_side recv_side = shim_recv_side(args),
                     send_side = in_place ? recv_side : shim_send_side(args);
    const struct shim_layout *recv_layouts =
        is_typed ? room->layouts + room->half_count : &described->recv;
    const struct shim_layout *send_layouts = is_typed ? room->layouts : &described->send;
    struct core_scratch scratch;
    struct piece *pieces = shim_scratch(&scratch, CORE_SCRATCH_PIECES,
                                        (size_t)(send_count + recv_count) * sizeof *pieces);
    struct mover mover = {
        .sends = {pieces, room->items, send_count, UINTPTR_MAX, 0},
        .recvs = {pieces + send_count, room->items + room->half_count, recv_count, UINTPTR_MAX, 0}};

    find_pieces(&mover.sends, &send_side, in_place ? recv_layouts : send_layouts, !has_mover);
    find_pieces(&mover.recvs, &recv_side, recv_layouts, !has_mover);
    if (!in_place && mover.sends.start < mover.recvs.end && mover.recvs.start < mover.sends.end)
        make_whole(&mover.sends);
    if (args->coll == CORE_GATHERV && overlap(room->edges.recvs))
        make_whole(&mover.recvs);

    int status = run(&comm->group, described->call, &mover, has_mover);
    core_scratch_give_back(&scratch);
    return status;
}
