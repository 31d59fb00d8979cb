/*
 * Describes a call with edges (core/edges.h). No rank knows another's blocks, so such a call is
 * never empty. Arguments that do not count on this rank are not looked at, nor is the type of no
 * elements.
 *
 * The edges of a call that `packs` have their sizes, and the places that they would have if their
 * types were dense.
 */
#pragma once

#include "shim/describe/call.h"
#include "shim/describe/side.h"

/* The peers of a side: `count` ranks from `first` on, or else its neighbours. */
struct shim_peers {
    int first, count;
    bool has_neighbours;
    const struct shim_neighbour *neighbours;
};

/* A side's edges, as they are found. */
struct shim_listing {
    struct core_edge *items;
    int count;
    size_t bytes;
    uintptr_t start, end; /* of its data, if that is dense */
    bool is_unordered;    /* so blocks may overlap */
};

void shim_edge_room_make(struct shim_comm *comm) PER_ABI(shim_edge_room_make);

/* For edges of one type, as they were described. */
bool shim_edges_overlap(struct core_edge_list list) PER_ABI(shim_edges_overlap);

/* As shim_describe_buffer, for a type that is not predefined. */
bool shim_describe_derived(MPI_Datatype type, MPI_Count count, bool may_be_uncommitted,
                           struct shim_layout *out_layout) PER_ABI(shim_describe_derived);

CORE_INLINE bool shim_describe_block(const struct shim_side *side, int block, MPI_Count count,
                                     bool may_be_uncommitted, struct shim_layout *out_layout)
{
    const struct shim_type *type = shim_type_entry(shim_side_type(side, block));

    if (CORE_UNLIKELY(type->bytes == 0)) {
        struct shim_layout derived = {0};
        /* One more, since a displacement goes by the extent. */
        bool valid = shim_describe_derived(shim_side_type(side, block), count + 1,
                                           may_be_uncommitted, &derived);

        *out_layout = (struct shim_layout)SHIM_LAYOUT_FIELDS(derived);
        return valid;
    }
    *out_layout = (struct shim_layout){type->bytes, type->dense_count > 1, NULL};
    return !pmpi.quirks.refuses_null_buffers || shim_side_address(side, block, type->bytes) != 0;
}

CORE_INLINE void shim_add_edge(struct shim_listing *listing, struct core_edge edge,
                               uintptr_t address)
{
    listing->items[listing->count++] = edge;
    listing->bytes += edge.bytes;
    listing->is_unordered |= address < listing->end;
    listing->start = core_min(listing->start, address);
    listing->end = core_max(listing->end, address + edge.bytes);
}

/* For elements of `unit_bytes` that lie back to back; if that is 0, for any. False if MPI would
 * reject the side. `layout` is the side's, where all blocks have one type. */
CORE_INLINE bool shim_list_blocks(struct shim_comm *comm, const struct shim_side *side,
                                  struct shim_peers peers, size_t unit_bytes,
                                  bool may_be_uncommitted, struct shim_listing *listing,
                                  struct shim_layout *layout, bool *packs)
{
    bool is_typed = side->blocks == CORE_BLOCKS_TYPED, knows_type = false;

    for (int i = 0; i < peers.count; i++) {
        int peer = peers.has_neighbours ? peers.neighbours[i].peer : peers.first + i;
        int block = peers.has_neighbours ? peers.neighbours[i].block : peer;
        MPI_Count count = shim_side_count(side, block);

        if (count < 0)
            return false;
        if (unit_bytes == 0 && count > 0 && !knows_type) {
            if (side->address == (uintptr_t)MPI_IN_PLACE ||
                !shim_describe_block(side, block, is_typed ? count : count * peers.count,
                                     may_be_uncommitted, layout))
                return false;
            if (is_typed)
                comm->edge_room->layouts[listing->items - comm->edge_room->items + block] = *layout;
            *packs |= !layout->dense;
            knows_type = !is_typed;
        }

        size_t element_bytes = unit_bytes ? unit_bytes : layout->element_bytes,
               bytes = (size_t)count * element_bytes;
        uintptr_t address = shim_side_address(side, block, (MPI_Aint)element_bytes);

        if (bytes > 0)
            shim_add_edge(
                listing,
                (struct core_edge){peer, block, (ptrdiff_t)(address - side->address), bytes},
                address);
        else if (peers.has_neighbours) /* it keeps the turns of that peer's other blocks */
            listing->items[listing->count++] = (struct core_edge){peer, block, 0, 0};
    }
    return true;
}

CORE_INLINE bool shim_list_edges(struct shim_comm *comm, const struct shim_side *side,
                                 struct shim_peers peers, bool may_be_uncommitted,
                                 struct shim_listing *listing, struct shim_layout *layout,
                                 bool *packs)
{
    if (peers.count == 0)
        return true;
    if (!shim_side_has_its_lists(side))
        return false;

    const struct shim_type *type = shim_type_entry(side->type);
    size_t unit_bytes = type->bytes;

    if (side->blocks == CORE_BLOCKS_TYPED ||
        CORE_UNLIKELY(type->dense_count <= 1 || unit_bytes == 0 || side->address == 0 ||
                      side->address == (uintptr_t)MPI_IN_PLACE))
        return shim_list_blocks(comm, side, peers, 0, may_be_uncommitted, listing, layout, packs);
    *layout = (struct shim_layout){unit_bytes, true, NULL};
    return shim_list_blocks(comm, side, peers, unit_bytes, false, listing, layout, packs);
}

/* `own` are the ranks that use this side, and `others` those at the far ends of its edges. */
CORE_INLINE struct shim_peers shim_peers_of(const struct shim_comm *comm,
                                            const struct shim_args *args, enum core_ranks own,
                                            enum core_ranks others)
{
    if (own == CORE_RANKS_ROOT && args->root != comm->group.rank)
        return (struct shim_peers){0};
    return others == CORE_RANKS_ROOT ? (struct shim_peers){args->root, 1, false, NULL}
                                     : (struct shim_peers){0, comm->group.size, false, NULL};
}

CORE_INLINE void shim_drop_own_edge(struct shim_listing *listing, int rank)
{
    int kept = 0;

    for (int i = 0; i < listing->count; i++)
        if (listing->items[i].peer != rank)
            listing->items[kept++] = listing->items[i];
    listing->count = kept;
}

/* False if MPI would reject the call. */
CORE_INLINE bool shim_find_peers(struct shim_comm *comm, const struct shim_args *args,
                                 struct shim_peers *out_to, struct shim_peers *out_from)
{
    const struct core_traits *traits = &core_traits[args->coll];

    if (!core_coll_has_neighbours(args->coll)) {
        *out_to = shim_peers_of(comm, args, traits->senders, traits->receivers);
        *out_from = shim_peers_of(comm, args, traits->receivers, traits->senders);
        return !core_coll_has_root(args->coll) || shim_is_root_valid(comm, args->root);
    }
    if (CORE_UNLIKELY(!comm->topology)) {
        if (!(comm->topology = shim_topology_make(args->comm)))
            return false;
        shim_edge_room_make(comm);
    }

    const struct shim_topology *topology = comm->topology;
    const struct shim_neighbours *from = &topology->recvs[shim_pairings[args->form][args->coll]];
    *out_to = (struct shim_peers){0, topology->sends.count, true, topology->sends.items};
    *out_from = (struct shim_peers){0, from->count, true, from->items};
    return true;
}

/* Whether the rank's blocks for itself stay where they are. In an all-to-all, its rooms also hold
 * the blocks that it sends. */
CORE_INLINE bool shim_edges_are_in_place(const struct shim_args *args, int rank)
{
    if (core_coll_has_neighbours(args->coll) ||
        (core_coll_has_root(args->coll) && args->root != rank))
        return false;
    return (core_coll_is_from_root(args->coll) ? args->recv : args->send) == MPI_IN_PLACE;
}

CORE_INLINE bool shim_edges_send_from_rooms(const struct shim_args *args)
{
    return !core_coll_has_root(args->coll) && shim_edges_are_in_place(args, 0);
}

CORE_INLINE enum shim_verdict shim_describe_edges(struct shim_comm *comm,
                                                  const struct shim_args *args,
                                                  struct shim_call *described)
{
    struct core_call *call = &described->call;
    struct shim_peers to, from;
    int rank = comm->group.rank;

    if (!shim_find_peers(comm, args, &to, &from))
        return SHIM_INVALID;
    if (CORE_UNLIKELY(!comm->edge_room))
        shim_edge_room_make(comm);

    struct shim_edge_room *room = comm->edge_room;
    struct shim_side send_side = shim_send_side(args), recv_side = shim_recv_side(args);
    struct shim_listing sends = {room->items, .start = UINTPTR_MAX},
                        recvs = {room->items + room->half_count, .start = UINTPTR_MAX};
    bool in_place = shim_edges_are_in_place(args, rank),
         from_root = core_coll_is_from_root(args->coll);
    bool is_alltoall = core_coll_sends_blocks(args->coll) && core_coll_receives_blocks(args->coll);
    /* Masters often leave themselves no room for their own block, and stock MPI passes over it. */
    bool skips_own =
        in_place || (!core_coll_has_neighbours(args->coll) && from.count > 0 &&
                     (!from_root || args->root == rank) && shim_side_has_its_lists(&recv_side) &&
                     shim_side_count(&recv_side, rank) == 0);
    bool skips_sends = in_place ? !from_root : skips_own && core_coll_is_to_root(args->coll);

    if (!skips_sends &&
        !shim_list_edges(comm, &send_side, to, false, &sends, &described->send, &described->packs))
        return SHIM_INVALID;
    if (!(skips_own && from_root) && !shim_list_edges(comm, &recv_side, from, !is_alltoall, &recvs,
                                                      &described->recv, &described->packs))
        return SHIM_INVALID;

    if (!core_coll_size_is_agreed(args->coll))
        call->bytes = core_max(sends.bytes, recvs.bytes);
    else if (args->root == rank)
        call->bytes = from_root ? sends.bytes : recvs.bytes;
    else
        call->bytes = (sends.bytes + recvs.bytes) * (size_t)comm->group.size;
    if (CORE_UNLIKELY(skips_own)) {
        shim_drop_own_edge(&sends, rank);
        shim_drop_own_edge(&recvs, rank);
        if (shim_edges_send_from_rooms(args)) {
            call->send = call->recv;
            sends.count = recvs.count;
            memcpy(sends.items, recvs.items, (size_t)recvs.count * sizeof *recvs.items);
        }
    }
    /* Packing looks for overlaps itself, but a call that packs can take no GPU route. */
    described->packs |= args->coll == CORE_GATHERV && recvs.is_unordered &&
                        (!comm->group.gpu.is_present ||
                         shim_edges_overlap((struct core_edge_list){recvs.items, recvs.count}));
    described->packs |= sends.start < recvs.end && recvs.start < sends.end;
    room->edges =
        (struct core_edges){{sends.items, sends.count}, {recvs.items, recvs.count}, false, false};
    call->edges = &room->edges;
    return SHIM_FIT;
}
