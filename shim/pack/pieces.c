#include "shim/pack/pieces.h"

#include "shim/describe/edges.h"

static void take(const struct core_mover *base, int block, size_t at, void *out, size_t bytes)
{
    const struct shim_piece *piece = &((const struct shim_packer *)base)->sends.items[block];

    shim_pattern_pack(&piece->pattern, piece->origin, at, out, bytes);
}

static void put(const struct core_mover *base, int block, size_t at, const void *in, size_t bytes)
{
    struct shim_piece *piece = &((const struct shim_packer *)base)->recvs.items[block];

    shim_pattern_unpack(&piece->pattern, piece->origin, at, in, bytes);
    piece->filled_bytes = at + bytes;
}

static void cover(struct shim_pieces *pieces, const struct shim_piece *piece, size_t bytes)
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
static void find_pieces(struct shim_pieces *pieces, const struct shim_side *side,
                        const struct shim_layout *layouts, bool all_are_whole)
{
    bool is_typed = side->blocks == CORE_BLOCKS_TYPED;

    pieces->start = UINTPTR_MAX;
    pieces->end = 0;
    for (int i = 0; i < pieces->count; i++) {
        struct core_edge *edge = &pieces->edges[i];
        struct shim_piece *piece = &pieces->items[i];
        int block = edge->block;

        edge->block = i;
        piece->is_whole = false;
        piece->pattern = shim_pattern_run(0, edge->bytes);
        piece->origin = 0;
        if (edge->bytes == 0)
            continue;
        piece->count = shim_side_count(side, block);
        piece->type = shim_side_type(side, block);
        piece->layout = (struct shim_layout)SHIM_LAYOUT_FIELDS(layouts[is_typed ? block : 0]);
        piece->address = shim_side_address(side, block,
                                           is_typed || piece->layout.dense
                                               ? (MPI_Aint)piece->layout.element_bytes
                                               : shim_extent_of(piece->type, piece->layout));
        piece->origin = piece->address;
        if (piece->layout.decoded)
            piece->pattern = shim_layout_pattern(piece->layout, piece->count);
        piece->is_whole = (!piece->layout.dense && !piece->layout.decoded) ||
                          (all_are_whole && !shim_pattern_is_run(&piece->pattern));
        if (!piece->is_whole)
            cover(pieces, piece, edge->bytes);
    }
}

static void make_whole(struct shim_pieces *pieces)
{
    for (int i = 0; i < pieces->count; i++)
        pieces->items[i].is_whole = pieces->edges[i].bytes > 0;
}

static size_t whole_bytes(const struct shim_pieces *pieces)
{
    size_t bytes = 0;

    for (int i = 0; i < pieces->count; i++)
        bytes += pieces->items[i].is_whole ? pieces->edges[i].bytes : 0;
    return bytes;
}

/* Gives the edges their addresses. Returns whether the engine can do without the mover. A room that
 * is whole needs it too, to learn how much has come. */
static bool place(struct shim_pieces *pieces, char **copies, bool are_rooms)
{
    bool is_plain = true;

    for (int i = 0; i < pieces->count; i++) {
        struct shim_piece *piece = &pieces->items[i];

        if (piece->is_whole) {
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

size_t shim_packer_find(struct shim_packer *packer, const struct shim_comm *comm,
                        const struct shim_args *args, const struct shim_call *described)
{
    const struct shim_edge_room *room = comm->edge_room;
    bool is_typed = core_traits[args->coll].recv == CORE_BLOCKS_TYPED,
         in_place = args->coll == CORE_BCAST || shim_edges_send_from_rooms(args);
    struct shim_side recv_side = shim_recv_side(args),
                     send_side = in_place ? recv_side : shim_send_side(args);
    const struct shim_layout *recv_layouts =
        is_typed ? room->layouts + room->half_count : &described->recv;
    const struct shim_layout *send_layouts = is_typed ? room->layouts : &described->send;
    struct shim_pieces *sends = &packer->sends, *recvs = &packer->recvs;

    find_pieces(sends, &send_side, in_place ? recv_layouts : send_layouts, !packer->has_mover);
    find_pieces(recvs, &recv_side, recv_layouts, !packer->has_mover);
    if (!in_place && sends->start < recvs->end && recvs->start < sends->end)
        make_whole(sends);
    if (args->coll == CORE_GATHERV &&
        shim_edges_overlap((struct core_edge_list){recvs->edges, recvs->count}))
        make_whole(recvs);
    return whole_bytes(sends) + whole_bytes(recvs);
}

void shim_packer_place(struct shim_packer *packer, char *copies, struct core_call *call)
{
    packer->base.take = place(&packer->sends, &copies, false) ? NULL : take;
    packer->base.put = place(&packer->recvs, &copies, true) ? NULL : put;
    call->send = call->recv = NULL;
    call->mover =
        packer->has_mover && (packer->base.take || packer->base.put) ? &packer->base : NULL;
}

void shim_packer_pack(struct shim_packer *packer)
{
    for (int i = 0; i < packer->recvs.count; i++)
        packer->recvs.items[i].filled_bytes = 0;
    for (int i = 0; i < packer->sends.count; i++) {
        const struct shim_piece *piece = &packer->sends.items[i];

        if (piece->is_whole)
            shim_pack((void *)piece->address, piece->count, piece->type, piece->layout,
                      (void *)piece->origin);
    }
}

/* The guard that takes no mover also refuses a block that does not fill its room. */
void shim_packer_unpack(const struct shim_packer *packer, int status)
{
    const struct shim_pieces *rooms = &packer->recvs;

    if (status != CORE_OK && !(status == CORE_ERR_TRUNCATED && packer->has_mover))
        return;
    for (int i = 0; i < rooms->count; i++) {
        const struct shim_piece *piece = &rooms->items[i];

        if (piece->is_whole)
            shim_unpack_start((void *)piece->origin,
                              packer->has_mover ? piece->filled_bytes : rooms->edges[i].bytes,
                              (void *)piece->address, piece->type, piece->layout);
    }
}
