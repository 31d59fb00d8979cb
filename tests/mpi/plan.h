/* One collective call to make and check, and the guarded buffers that it uses. */
#pragma once

#include "tests/mpi/reference.h"

enum coll {
    ALLREDUCE,
    REDUCE,
    REDUCE_SCATTER,
    REDUCE_SCATTER_BLOCK,
    BCAST,
    ALLGATHER,
    ALLGATHERV,
    ALLTOALL,
    BARRIER,
    NINE_COUNT, /* those that are served between hosts too */
    SCAN = NINE_COUNT,
    EXSCAN,
    ALLTOALLV,
    ALLTOALLW,
    GATHER,
    GATHERV,
    SCATTER,
    SCATTERV,
    COLL_COUNT, /* those that need no topology */
    NEIGHBOR_ALLGATHER = COLL_COUNT,
    NEIGHBOR_ALLGATHERV,
    NEIGHBOR_ALLTOALL,
    NEIGHBOR_ALLTOALLV,
    NEIGHBOR_ALLTOALLW,
    ALL_COLL_COUNT
};

static const char *const coll_names[ALL_COLL_COUNT] = {"allreduce",
                                                       "reduce",
                                                       "reduce_scatter",
                                                       "reduce_scatter_block",
                                                       "bcast",
                                                       "allgather",
                                                       "allgatherv",
                                                       "alltoall",
                                                       "barrier",
                                                       "scan",
                                                       "exscan",
                                                       "alltoallv",
                                                       "alltoallw",
                                                       "gather",
                                                       "gatherv",
                                                       "scatter",
                                                       "scatterv",
                                                       "neighbor_allgather",
                                                       "neighbor_allgatherv",
                                                       "neighbor_alltoall",
                                                       "neighbor_alltoallv",
                                                       "neighbor_alltoallw"};

#define MAX_RANKS 120

/* Equal on all ranks. What may differ (alignment, layout, in place) each draws from `seed`. */
struct plan {
    MPI_Comm comm;
    enum coll coll;
    const struct type *type;
    enum op op;
    int count; /* of a block, or of the buffer where there are no blocks */
    int root;
    uint64_t seed;
    bool tame;  /* only what stock MPIs get right too */
    bool rough; /* a sum of reals that rounds, and so depends on the order */
    bool user;  /* a reduction with an op of the test's own, in place of `op` */
    int round;  /* changes the data, and nothing else */
};

static inline bool is_scan(enum coll coll)
{
    return coll == SCAN || coll == EXSCAN;
}

static inline bool reduces(enum coll coll)
{
    return coll < BCAST || is_scan(coll);
}

static inline bool has_blocks(enum coll coll)
{
    return coll != ALLREDUCE && coll != REDUCE && coll != BCAST && !is_scan(coll);
}

/* How many ranks' inputs make this rank's result in a reduction; 0 if it gets none. */
static inline int plan_operands(const struct plan *plan)
{
    int rank = rank_in(plan->comm);

    if (is_scan(plan->coll))
        return rank + (plan->coll == SCAN);
    return plan->coll != REDUCE || rank == plan->root ? size_of(plan->comm) : 0;
}

/* Fills in the count of each rank, and returns their sum. Uneven ones may be 0, but not all. */
static inline size_t plan_counts(const struct plan *plan, int *counts)
{
    uint64_t random = mix(plan->seed, 1);
    bool uneven = (plan->coll == REDUCE_SCATTER || plan->coll == ALLGATHERV) && !one_in(&random, 5);
    int size = size_of(plan->comm), full = draw(&random, (size_t)size);
    size_t total = 0;

    for (int rank = 0; rank < size; rank++) {
        counts[rank] = plan->count;
        if (uneven && rank != full)
            counts[rank] = one_in(&random, 4) ? 0 : draw(&random, (size_t)plan->count + 1);
        total += (size_t)counts[rank];
    }
    return total;
}

static inline uint64_t plan_data_seed(const struct plan *plan)
{
    return plan->seed + scramble((uint64_t)plan->round);
}

/* The seed of this rank's own choices. */
static inline uint64_t plan_local_seed(const struct plan *plan)
{
    return mix(mix(plan->seed, 2), (uint64_t)world_rank);
}

/* The standard asks for all ranks or none, but real programs mix. */
static inline bool plan_in_place(const struct plan *plan, uint64_t *local)
{
    uint64_t how = mix(plan->seed, 3) % 6;

    if (plan->tame && (plan->coll == REDUCE || plan->coll == REDUCE_SCATTER))
        return false;
    if (how == 0 && !plan->tame && plan->coll != ALLTOALL && plan->coll != ALLGATHERV &&
        plan->coll < ALLTOALLV)
        return one_in(local, 2);
    return how == 1 || how == 2;
}

#define FILLER 0x5a
#define MARGIN_BYTES 128

/* `data`, and what it should hold after the call, with margins around both. */
struct buffer {
    char *data, *want;
    char *memory;
    size_t bytes;
};

static inline struct buffer buffer_new(const struct plan *plan, size_t bytes, uint64_t *local)
{
    size_t span = core_round_up(bytes + 3 * MARGIN_BYTES, 64);
    size_t skew = plan->tame || one_in(local, 2) ? 0 : (size_t)draw(local, 64);
    char *memory = malloc(2 * span);

    REQUIRE(memory);
    memset(memory, FILLER, 2 * span);
    return (struct buffer){memory + MARGIN_BYTES + skew, memory + span + MARGIN_BYTES + skew,
                           memory, bytes};
}

/* Requires `data` to equal `want`, margins included. */
static inline void buffer_check(const struct buffer *buffer, const char *name)
{
    ptrdiff_t at = -MARGIN_BYTES;

    if (buffer->memory &&
        memcmp(buffer->data + at, buffer->want + at, buffer->bytes + 2 * MARGIN_BYTES) != 0) {
        while (buffer->data[at] == buffer->want[at])
            at++;
        REQUIRE_THAT(false, "byte %td of %zu in the %s buffer is %#x, not %#x", at, buffer->bytes,
                     name, (uint8_t)buffer->data[at], (uint8_t)buffer->want[at]);
    }
}
