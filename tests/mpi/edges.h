/* Prepares one planned gather, scatter, uneven all-to-all or neighbourhood call, and what every
 * byte should be after it. */
#pragma once

#include "tests/mpi/move.h"

/* One buffer of the call, on this rank. */
struct side {
    int block_count; /* 0 if the rank does not use it */
    int peers[MAX_RANKS], counts[MAX_RANKS];
    struct layout layouts[MAX_RANKS];
    /* As MPI wants them. */
    int instances[MAX_RANKS], displacements[MAX_RANKS];
    MPI_Aint addresses[MAX_RANKS];
    MPI_Datatype types[MAX_RANKS];
    size_t origin; /* of the address that MPI is given, in `buffer` */
    struct buffer buffer;
};

static inline bool is_typed(enum coll coll)
{
    return coll == ALLTOALLW || coll == NEIGHBOR_ALLTOALLW;
}

static inline bool is_even(enum coll coll)
{
    return coll == GATHER || coll == SCATTER || coll == NEIGHBOR_ALLGATHER ||
           coll == NEIGHBOR_ALLTOALL;
}

static inline bool sends_one_block(enum coll coll)
{
    return coll == GATHER || coll == GATHERV || coll == NEIGHBOR_ALLGATHER ||
           coll == NEIGHBOR_ALLGATHERV;
}

static inline bool is_scatter(enum coll coll)
{
    return coll == SCATTER || coll == SCATTERV;
}

static inline bool is_gather(enum coll coll)
{
    return coll == GATHER || coll == GATHERV;
}

/* Of the elements that go from one rank to another. Some calls are dense, and some sparse. */
static inline int edge_count(const struct plan *plan, int from, int to, bool is_symmetric)
{
    uint64_t shape = mix(plan->seed, 4);

    if (is_even(plan->coll) || plan->tame)
        return plan->count;
    if (sends_one_block(plan->coll))
        to = 0;

    int pair = is_symmetric && from > to ? to * MAX_RANKS + from : from * MAX_RANKS + to;
    uint64_t random = mix(shape, (uint64_t)pair);
    if (draw(&random, 4) < (int)(shape % 4))
        return 0;
    return one_in(&random, 2) ? plan->count : draw(&random, (size_t)plan->count + 1);
}

static inline void find_neighbours(MPI_Comm comm, struct side *out, struct side *in)
{
    int kind, is_weighted, weights[MAX_RANKS];

    MPI_Topo_test(comm, &kind);
    if (kind == MPI_DIST_GRAPH) {
        MPI_Dist_graph_neighbors_count(comm, &in->block_count, &out->block_count, &is_weighted);
        MPI_Dist_graph_neighbors(comm, in->block_count, in->peers, weights, out->block_count,
                                 out->peers, weights);
        return;
    }
    if (kind == MPI_GRAPH) {
        MPI_Graph_neighbors_count(comm, rank_in(comm), &out->block_count);
        MPI_Graph_neighbors(comm, rank_in(comm), out->block_count, out->peers);
    } else {
        MPI_Cartdim_get(comm, &out->block_count);
        out->block_count *= 2;
        for (int block = 0; block < out->block_count; block += 2)
            MPI_Cart_shift(comm, block / 2, 1, &out->peers[block], &out->peers[block + 1]);
    }
    in->block_count = out->block_count;
    memcpy(in->peers, out->peers, sizeof in->peers);
}

static inline void find_peers(const struct plan *plan, struct side *out, struct side *in)
{
    struct side *single = is_gather(plan->coll) ? out : is_scatter(plan->coll) ? in : NULL;

    if (plan->coll >= NEIGHBOR_ALLGATHER) {
        find_neighbours(plan->comm, out, in);
        out->block_count = sends_one_block(plan->coll) ? 1 : out->block_count;
        out->peers[0] = sends_one_block(plan->coll) ? 0 : out->peers[0];
        return;
    }
    out->block_count = in->block_count =
        !single || rank_in(plan->comm) == plan->root ? size_of(plan->comm) : 0;
    for (int rank = 0; rank < size_of(plan->comm); rank++)
        out->peers[rank] = in->peers[rank] = rank;
    if (single) {
        single->block_count = 1;
        single->peers[0] = plan->root;
    }
}

/* Where there is a list, the blocks may lie in another order, with gaps, and before the address. */
static inline void lay_out(const struct plan *plan, struct side *side, bool has_list,
                           uint64_t *local)
{
    bool is_loose = has_list && !plan->tame && one_in(local, 2);
    int blocks = side->block_count, turn = is_loose ? draw(local, MAX_RANKS) : 0;
    size_t end = 0, starts[MAX_RANKS] = {0};

    for (int block = 0; block < blocks; block++) {
        int unit = has_list && !is_typed(plan->coll) ? 1 : side->counts[block];

        side->layouts[block] = block == 0 || is_typed(plan->coll)
                                   ? layout_new(plan, unit ? unit : 1, local)
                                   : *side->layouts;
        side->instances[block] = side->counts[block] / side->layouts[block].items;
        side->types[block] = side->layouts[block].handle;
    }
    for (int i = 0; i < blocks; i++) {
        int block = is_loose ? (blocks - i + turn) % blocks : i;
        size_t step = layout_step(plan, &side->layouts[block]);

        starts[block] = end + (is_loose ? (size_t)draw(local, 2) * step : 0);
        end = starts[block] + (size_t)side->instances[block] * step +
              (is_typed(plan->coll) ? plan->type->extent : 0);
    }
    side->origin = is_loose && blocks > 0 ? starts[draw(local, (size_t)blocks)] : 0;
    for (int block = 0; block < blocks; block++) {
        side->addresses[block] = (MPI_Aint)starts[block] - (MPI_Aint)side->origin;
        side->displacements[block] =
            (int)(side->addresses[block] /
                  (MPI_Aint)(is_typed(plan->coll) ? 1 : layout_step(plan, side->layouts)));
    }
    side->buffer = buffer_new(plan, end + plan->type->extent, local);
}

static inline void write_edge(const struct plan *plan, const struct side *side, char *data,
                              int block, int from, int to)
{
    if (side->peers[block] != MPI_PROC_NULL)
        write_block(plan, &side->layouts[block], data + side->origin + side->addresses[block], 0,
                    side->counts[block], from, sends_one_block(plan->coll) ? 0 : to);
}

static inline struct given given_for(const struct plan *plan, const struct side *side, bool is_used,
                                     bool in_place)
{
    void *rubbish = (void *)8;

    if (is_used && !in_place)
        return (struct given){side->buffer.data + side->origin,
                              side->block_count ? *side->instances : plan->count,
                              side->block_count ? *side->types : plan->type->handle,
                              side->instances,
                              side->displacements,
                              side->addresses,
                              side->types};
    if (plan->tame)
        return (struct given){in_place ? MPI_IN_PLACE : NULL, 0, MPI_DATATYPE_NULL};
    return (struct given){in_place ? MPI_IN_PLACE : rubbish,
                          -7,
                          MPI_DATATYPE_NULL,
                          rubbish,
                          rubbish,
                          rubbish,
                          rubbish};
}

static inline void call_owns_types(struct call *call, const struct side *side)
{
    for (int block = 0; block < side->block_count && (block == 0 || is_typed(call->plan.coll));
         block++)
        call_owns(call, &side->layouts[block]);
}

static inline void prepare_edges(struct call *call)
{
    const struct plan *plan = &call->plan;
    uint64_t local = plan_local_seed(plan);
    int rank = rank_in(plan->comm);
    enum coll coll = plan->coll;
    bool has_root = is_gather(coll) || is_scatter(coll), is_root = rank == plan->root;
    bool in_place = coll < NEIGHBOR_ALLGATHER && plan_in_place(plan, &local),
         is_symmetric = in_place && !has_root;
    struct side *out = allocate(sizeof *out), *in = allocate(sizeof *in);

    in_place = in_place && (is_root || !has_root);
    find_peers(plan, out, in);
    for (int block = 0; block < out->block_count; block++)
        out->counts[block] = edge_count(plan, rank, out->peers[block], is_symmetric);
    for (int block = 0; block < in->block_count; block++)
        in->counts[block] = edge_count(plan, in->peers[block], rank, is_symmetric);
    lay_out(plan, out, !is_even(coll) && !sends_one_block(coll), &local);
    lay_out(plan, in, !is_even(coll) && !is_scatter(coll), &local);

    for (int block = 0; block < out->block_count; block++)
        write_edge(plan, out, out->buffer.data, block, rank, out->peers[block]);
    memcpy(out->buffer.want, out->buffer.data, out->buffer.bytes);
    for (int block = 0; block < in->block_count && !(in_place && is_scatter(coll)); block++) {
        write_edge(plan, in, in->buffer.want, block, in->peers[block], rank);
        if (in_place && (is_symmetric || block == rank))
            write_edge(plan, in, in->buffer.data, block, rank, block);
    }

    call->send = out->buffer;
    call->recv = in->buffer;
    call->arguments.send =
        given_for(plan, out, is_root || !is_scatter(coll), in_place && !is_scatter(coll));
    call->arguments.recv =
        given_for(plan, in, is_root || !is_gather(coll), in_place && is_scatter(coll));
    call_owns_types(call, out);
    call_owns_types(call, in);
    call->memory[0] = out;
    call->memory[1] = in;
}
