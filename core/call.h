/* One collective call, described once. The struct travels down the floors unchanged. */
#pragma once

#include "core/reduce/reduce.h"

enum core_coll {
    CORE_ALLREDUCE,
    CORE_BCAST,
    CORE_BARRIER,
    CORE_REDUCE_SCATTER,
    CORE_REDUCE_SCATTER_BLOCK,
    CORE_ALLGATHER,
    CORE_REDUCE,
    CORE_ALLGATHERV,
    CORE_ALLTOALL,
    CORE_COLL_COUNT
};

#define CORE_COLL_BIT(coll) (1U << (coll))
#define CORE_COLL_ALL (CORE_COLL_BIT(CORE_COLL_COUNT) - 1)

/* The MPI name in lower case, without "MPI_". Ends with NULL. */
extern const char *const core_coll_names[CORE_COLL_COUNT + 1];

/* Up to here, a Bcast's root and a Reduce's other ranks do not wait for their readers. */
enum { CORE_EAGER_BYTES = 4096 };

/* One rank's share of a buffer. */
struct core_block {
    ptrdiff_t offset_bytes;
    size_t bytes;
};

/*
 * Buffers are dense bytes of any alignment; the caller packs anything else. `send` always points at
 * the input, and overlaps `recv` only as the last column says. Any rank may be in place alone.
 *
 *   collective              bytes             send          recv               in place
 *   Barrier                 0                 -             -                  -
 *   Bcast                   the buffer        = recv        the buffer         always
 *   Allreduce               the buffer        input         result             send == recv
 *   Reduce                  the buffer        input         result, root only  send == recv
 *   Reduce_scatter(_block)  the whole input   whole input   this rank's block  send == recv
 *   Allgather(v)            the whole result  own block     whole result       send == own block
 *   Alltoall                the whole input   all blocks    all blocks         send == recv
 *
 * `coll`, `root`, `bytes`, the blocks' sizes and the reduction are equal on all ranks, or
 * core/ledger.h finds out. A reduction's `bytes` is not 0, but single blocks may be empty.
 */
struct core_call {
    enum core_coll coll;
    int root;
    const void *send;
    void *recv;
    size_t bytes;
    size_t block_bytes; /* of each rank, where `blocks` is NULL */
    /* Reduce_scatter: back to back in `send`. Allgatherv: anywhere around `recv`, and not at the
     * same offsets on all ranks. */
    const struct core_block *blocks;
    const struct core_reduction *reduction; /* NULL where data only moves */
};

static inline struct core_block core_call_block(const struct core_call *call, int rank)
{
    if (call->blocks)
        return call->blocks[rank];
    return (struct core_block){(ptrdiff_t)(call->block_bytes * (size_t)rank), call->block_bytes};
}

/* Runs the call for a group of one rank. */
void core_call_run_alone(const struct core_call *call);

static inline bool core_coll_has_root(enum core_coll coll)
{
    return coll == CORE_BCAST || coll == CORE_REDUCE;
}

static inline bool core_coll_scatters(enum core_coll coll)
{
    return coll == CORE_REDUCE_SCATTER || coll == CORE_REDUCE_SCATTER_BLOCK;
}

static inline bool core_coll_gathers(enum core_coll coll)
{
    return coll == CORE_ALLGATHER || coll == CORE_ALLGATHERV;
}

static inline bool core_coll_swaps_blocks(enum core_coll coll)
{
    return core_coll_gathers(coll) || coll == CORE_ALLTOALL;
}

static inline bool core_coll_reduces(enum core_coll coll)
{
    return coll == CORE_ALLREDUCE || coll == CORE_REDUCE || coll == CORE_REDUCE_SCATTER ||
           coll == CORE_REDUCE_SCATTER_BLOCK;
}
