/*
 * The arguments of a gather, a scatter, an uneven all-to-all or a neighbourhood call on ints, for
 * tests that bring memory of their own. Define LARGE_COUNT to call the `_c` forms.
 */
#pragma once

#include "core/coll.h"
#include "tests/mpi/nine.h"

struct exchange {
    enum core_coll coll;
    MPI_Comm comm; /* may be an intercommunicator */
    int root;
    int count; /* of an even block; uneven ones differ from it by multiples of 8 */
    bool in_place;
    bool has_gaps;  /* after each int; where blocks have their own types, only in every other one */
    MPI_Aint pitch; /* between uneven blocks, in elements; negative on odd ranks */
    int salt;
};

/* A side that does not count on this rank has no blocks, and rubbish for arguments. */
struct side {
    int blocks;
    bool is_in_place;
    char *buffer;
    MPI_Aint low, high; /* of its data, in bytes from `buffer`, as are `addresses` */
    int peers[MOST_RANKS], strides[MOST_RANKS];
    count_type counts[MOST_RANKS];
    offset_type displacements[MOST_RANKS];
    MPI_Aint addresses[MOST_RANKS];
    MPI_Datatype types[MOST_RANKS];
};

static inline int free_type(MPI_Comm comm, int key, void *type, void *extra)
{
    (void)comm, (void)key, (void)extra;
    return MPI_Type_free(type);
}

/* An int with room for another behind it. MPI_Finalize frees it. */
static inline MPI_Datatype spaced_int(void)
{
    static MPI_Datatype type;

    if (!type) {
        int key;

        MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &type);
        MPI_Type_commit(&type);
        MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, free_type, &key, NULL);
        MPI_Comm_set_attr(MPI_COMM_SELF, key, &type);
        MPI_Comm_free_keyval(&key);
    }
    return type;
}

/* Each rank sends to all above it, and the last to the first. */
static inline MPI_Comm staircase_over(MPI_Comm comm)
{
    int rank = rank_in(comm), last = size_of(comm) - 1, weights[MOST_RANKS] = {0};
    int sources[MOST_RANKS] = {last}, targets[MOST_RANKS] = {0};

    for (int i = 0; i < rank; i++)
        sources[i] = rank - 1 - i;
    for (int i = 0; i < last - rank; i++)
        targets[i] = rank + 1 + i;
    MPI_Dist_graph_create_adjacent(comm, rank ? rank : 1, sources, weights,
                                   rank < last ? last - rank : 1, targets, weights, MPI_INFO_NULL,
                                   0, &comm);
    return comm;
}

static inline void find_peers(const struct exchange *self, struct side *send, struct side *recv)
{
    bool from_root = core_coll_is_from_root(self->coll);
    struct side *roots = from_root ? send : recv, *others = from_root ? recv : send;
    int is_inter, is_weighted, weights[MOST_RANKS];

    if (core_coll_has_neighbours(self->coll)) {
        MPI_Dist_graph_neighbors_count(self->comm, &recv->blocks, &send->blocks, &is_weighted);
        MPI_Dist_graph_neighbors(self->comm, recv->blocks, recv->peers, weights, send->blocks,
                                 send->peers, weights);
        send->blocks = core_coll_sends_blocks(self->coll) ? send->blocks : 1;
        return;
    }
    MPI_Comm_test_inter(self->comm, &is_inter);
    (is_inter ? MPI_Comm_remote_size : MPI_Comm_size)(self->comm, &roots->blocks);
    REQUIRE(roots->blocks <= MOST_RANKS);
    others->blocks = roots->blocks;
    for (int peer = 0; peer < roots->blocks; peer++)
        roots->peers[peer] = others->peers[peer] = peer;
    others->is_in_place = self->in_place;
    if (core_coll_has_root(self->coll)) {
        if (self->root != (is_inter ? MPI_ROOT : rank_in(self->comm)))
            roots->blocks = others->is_in_place = 0;
        others->blocks = self->root != MPI_ROOT && self->root != MPI_PROC_NULL;
        others->peers[0] = self->root;
    }
    others->blocks = others->is_in_place ? 0 : others->blocks;
}

static inline int count_between(const struct exchange *self, int from, int to)
{
    if (!core_coll_is_uneven(self->coll))
        return self->count;
    to = core_coll_sends_blocks(self->coll) ? to : 0;
    return from + to == 3 ? 0 : self->count + 8 * ((self->in_place ? 1 : 2) * from + to);
}

static inline void place_blocks(const struct exchange *self, bool is_send, struct side *side)
{
    enum core_blocks kind = is_send ? core_traits[self->coll].send : core_traits[self->coll].recv;
    int rank = rank_in(self->comm);

    side->buffer = side->is_in_place ? MPI_IN_PLACE : (void *)8;
    for (int block = 0; block < MOST_RANKS; block++) {
        side->counts[block] = side->displacements[block] = -7;
        side->types[block] = MPI_DATATYPE_NULL;
    }
    for (int block = 0; block < side->blocks; block++) {
        int peer = side->peers[block];
        int count = count_between(self, is_send ? rank : peer, is_send ? peer : rank);
        int stride = 1 + (self->has_gaps && (kind != CORE_BLOCKS_TYPED || (block + is_send) % 2));
        MPI_Aint place = kind < CORE_BLOCKS_UNEVEN
                             ? (MPI_Aint)block * count
                             : (rank % 2 ? -1 : 1) * (block + 1) * self->pitch;
        MPI_Aint at = place * (kind == CORE_BLOCKS_TYPED ? 2 : stride) * (MPI_Aint)sizeof(int),
                 end = at + (MPI_Aint)sizeof(int) * count * stride;

        side->strides[block] = stride;
        side->counts[block] = count;
        side->displacements[block] = (offset_type)(kind == CORE_BLOCKS_TYPED ? at : place);
        side->addresses[block] = at;
        side->types[block] = stride > 1 ? spaced_int() : MPI_INT;
        side->low = block == 0 || at < side->low ? at : side->low;
        side->high = block == 0 || end > side->high ? end : side->high;
    }
}

/* The caller then gives each side that has blocks its `buffer`. */
static inline void find_sides(const struct exchange *self, struct side *out_send,
                              struct side *out_recv)
{
    *out_send = *out_recv = (struct side){0};
    find_peers(self, out_send, out_recv);
    place_blocks(self, true, out_send);
    place_blocks(self, false, out_recv);
}

static inline int value_between(const struct exchange *self, int from, int to, int index)
{
    to = core_coll_sends_blocks(self->coll) ? to : 0;
    return ((index + self->salt) * MOST_RANKS + from) * MOST_RANKS + to;
}

/* `data` is the block's first int. */
static inline void write_between(const struct exchange *self, const struct side *side, int block,
                                 int from, int to, void *data)
{
    for (int i = 0; i < count_between(self, from, to); i++)
        ((int *)data)[i * side->strides[block]] = value_between(self, from, to, i);
}

/* Whether this rank's input for a peer starts out in the room for that peer. */
static inline bool starts_in_room(const struct exchange *self, const struct side *send, int peer)
{
    return send->is_in_place && (!core_coll_has_root(self->coll) || peer == self->root);
}

static inline int call_exchange(const struct exchange *self, const struct side *s,
                                const struct side *r)
{
    switch (self->coll) {
    case CORE_ALLTOALLV:
    case CORE_NEIGHBOR_ALLTOALLV:
        return (self->coll == CORE_ALLTOALLV ? FORM(MPI_Alltoallv) : FORM(MPI_Neighbor_alltoallv))(
            s->buffer, s->counts, s->displacements, *s->types, r->buffer, r->counts,
            r->displacements, *r->types, self->comm);
    case CORE_ALLTOALLW:
        return FORM(MPI_Alltoallw)(s->buffer, s->counts, s->displacements, s->types, r->buffer,
                                   r->counts, r->displacements, r->types, self->comm);
    case CORE_NEIGHBOR_ALLTOALLW:
        return FORM(MPI_Neighbor_alltoallw)(s->buffer, s->counts, s->addresses, s->types, r->buffer,
                                            r->counts, r->addresses, r->types, self->comm);
    case CORE_GATHER:
    case CORE_SCATTER:
        return (self->coll == CORE_GATHER ? FORM(MPI_Gather) : FORM(MPI_Scatter))(
            s->buffer, *s->counts, *s->types, r->buffer, *r->counts, *r->types, self->root,
            self->comm);
    case CORE_GATHERV:
        return FORM(MPI_Gatherv)(s->buffer, *s->counts, *s->types, r->buffer, r->counts,
                                 r->displacements, *r->types, self->root, self->comm);
    case CORE_SCATTERV:
        return FORM(MPI_Scatterv)(s->buffer, s->counts, s->displacements, *s->types, r->buffer,
                                  *r->counts, *r->types, self->root, self->comm);
    case CORE_NEIGHBOR_ALLGATHERV:
        return FORM(MPI_Neighbor_allgatherv)(s->buffer, *s->counts, *s->types, r->buffer, r->counts,
                                             r->displacements, *r->types, self->comm);
    default:
        return (self->coll == CORE_NEIGHBOR_ALLGATHER ? FORM(MPI_Neighbor_allgather)
                                                      : FORM(MPI_Neighbor_alltoall))(
            s->buffer, *s->counts, *s->types, r->buffer, *r->counts, *r->types, self->comm);
    }
}
