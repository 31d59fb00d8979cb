/* The arguments of any collective, in one shape, and a planned call that has them ready. */
#pragma once

#include "tests/mpi/plan.h"

/* Those of one buffer. A reduction or a Bcast has its count and type on the receiving side. */
struct given {
    void *buffer;
    int count;
    MPI_Datatype type;
    const int *counts, *displacements;
    const MPI_Aint *addresses;
    const MPI_Datatype *types;
};

struct arguments {
    enum coll coll;
    struct given send, recv;
    MPI_Op op;
    int root;
    MPI_Comm comm;
};

/* clang-format off */
#define ONE_OF(side) side.buffer, side.count, side.type
#define UNEVEN_OF(side) side.buffer, side.counts, side.displacements, side.type
#define TYPED_OF(side, places) side.buffer, side.counts, side.places, side.types

/* Returns CALL(blocking name, non-blocking name, arguments before the communicator), for any
 * collective but Barrier. `s` and `r` are the two sides of `a`. */
#define RETURN_CALL(CALL, a, s, r) \
    switch (a->coll) { \
    case ALLREDUCE: return CALL(Allreduce, Iallreduce, s.buffer, ONE_OF(r), a->op); \
    case REDUCE: return CALL(Reduce, Ireduce, s.buffer, ONE_OF(r), a->op, a->root); \
    case REDUCE_SCATTER: \
        return CALL(Reduce_scatter, Ireduce_scatter, s.buffer, r.buffer, r.counts, r.type, a->op); \
    case REDUCE_SCATTER_BLOCK: \
        return CALL(Reduce_scatter_block, Ireduce_scatter_block, s.buffer, ONE_OF(r), a->op); \
    case SCAN: return CALL(Scan, Iscan, s.buffer, ONE_OF(r), a->op); \
    case EXSCAN: return CALL(Exscan, Iexscan, s.buffer, ONE_OF(r), a->op); \
    case BCAST: return CALL(Bcast, Ibcast, ONE_OF(r), a->root); \
    case ALLGATHER: return CALL(Allgather, Iallgather, ONE_OF(s), ONE_OF(r)); \
    case ALLGATHERV: return CALL(Allgatherv, Iallgatherv, ONE_OF(s), UNEVEN_OF(r)); \
    case ALLTOALL: return CALL(Alltoall, Ialltoall, ONE_OF(s), ONE_OF(r)); \
    case ALLTOALLV: return CALL(Alltoallv, Ialltoallv, UNEVEN_OF(s), UNEVEN_OF(r)); \
    case ALLTOALLW: \
        return CALL(Alltoallw, Ialltoallw, TYPED_OF(s, displacements), TYPED_OF(r, displacements)); \
    case GATHER: return CALL(Gather, Igather, ONE_OF(s), ONE_OF(r), a->root); \
    case GATHERV: return CALL(Gatherv, Igatherv, ONE_OF(s), UNEVEN_OF(r), a->root); \
    case SCATTER: return CALL(Scatter, Iscatter, ONE_OF(s), ONE_OF(r), a->root); \
    case SCATTERV: return CALL(Scatterv, Iscatterv, UNEVEN_OF(s), ONE_OF(r), a->root); \
    case NEIGHBOR_ALLGATHER: \
        return CALL(Neighbor_allgather, Ineighbor_allgather, ONE_OF(s), ONE_OF(r)); \
    case NEIGHBOR_ALLGATHERV: \
        return CALL(Neighbor_allgatherv, Ineighbor_allgatherv, ONE_OF(s), UNEVEN_OF(r)); \
    case NEIGHBOR_ALLTOALL: \
        return CALL(Neighbor_alltoall, Ineighbor_alltoall, ONE_OF(s), ONE_OF(r)); \
    case NEIGHBOR_ALLTOALLV: \
        return CALL(Neighbor_alltoallv, Ineighbor_alltoallv, UNEVEN_OF(s), UNEVEN_OF(r)); \
    default: \
        return CALL(Neighbor_alltoallw, Ineighbor_alltoallw, TYPED_OF(s, addresses), \
                    TYPED_OF(r, addresses)); \
    }
/* clang-format on */

static inline int call_blocking(const struct arguments *a)
{
#define BLOCKING_CALL(name, iname, ...) MPI_##name(__VA_ARGS__, a->comm)
    if (a->coll == BARRIER)
        return MPI_Barrier(a->comm);
    RETURN_CALL(BLOCKING_CALL, a, a->send, a->recv)
}

struct call {
    struct plan plan;
    struct arguments arguments;
    struct buffer send, recv;
    /* The elements of a reduction's result, and the first one's place in the whole. */
    size_t result_count, result_start;
    int counts[MAX_RANKS], displacements[MAX_RANKS];
    /* What ends with the call. */
    void *memory[3];
    int type_count;
    MPI_Datatype types[2 * MAX_RANKS];
    MPI_Op user_op;
};
