/* One collective call, described once. The struct travels down the floors unchanged. */
#pragma once

#include "core/coll.h"
#include "core/edges.h"
#include "core/reduce/reduce.h"

/* Up to here, a rank that only sends, as a Bcast's root does, does not wait for its readers. */
enum { CORE_EAGER_BYTES = 4096 };

/* One rank's share of a buffer. */
struct core_block {
    ptrdiff_t offset_bytes;
    size_t bytes;
};

/*
 * Stands in for the buffers of a rank whose data is scattered, a chunk at a time. Other ranks see
 * no difference. `block` is the rank whose block holds the bytes, or 0 in a buffer of one block,
 * or that of an edge; `at` counts from the block's start. Where a function is NULL, the call's own
 * buffer serves.
 */
struct core_mover {
    void (*take)(const struct core_mover *mover, int block, size_t at, void *out, size_t bytes);
    void (*put)(const struct core_mover *mover, int block, size_t at, const void *in, size_t bytes);
    bool is_in_place; /* otherwise, input and output do not overlap */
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
 *   Scan, Exscan            the buffer        input         result             send == recv
 *   Reduce_scatter(_block)  the whole input   whole input   this rank's block  send == recv
 *   Allgather(v)            the whole result  own block     whole result       send == own block
 *   Alltoall                the whole input   all blocks    all blocks         send == recv
 *   any with `edges`        the larger side   its blocks    its rooms          see core/edges.h
 *
 * `coll` and `root` are equal on all ranks, and without `edges` so are `bytes`, the blocks' sizes
 * and the reduction; or core/ledger.h finds out. A reduction's `bytes` is not 0, but single blocks
 * may be empty. In an even Gather or Scatter, `bytes` counts the blocks of all ranks on every rank.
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
    const struct core_edges *edges;         /* if core_coll_has_edges */
    const struct core_reduction *reduction; /* NULL where data only moves */
    const struct core_mover *mover; /* usually NULL; only for an offer that `packs_in_chunks` */
};

static inline struct core_block core_call_block(const struct core_call *call, int rank)
{
    if (call->blocks)
        return call->blocks[rank];
    return (struct core_block){(ptrdiff_t)(call->block_bytes * (size_t)rank), call->block_bytes};
}

/* From the start of the first block to the end of the last; empty if they lie far apart. */
static inline struct core_block core_call_span(const struct core_call *call, int size)
{
    ptrdiff_t start = call->blocks ? PTRDIFF_MAX : 0,
              end = call->blocks ? PTRDIFF_MIN : (ptrdiff_t)call->bytes;

    for (int rank = 0; call->blocks && rank < size; rank++) {
        struct core_block block = call->blocks[rank];
        ptrdiff_t block_end = block.offset_bytes + (ptrdiff_t)block.bytes;

        start = block.bytes > 0 && block.offset_bytes < start ? block.offset_bytes : start;
        end = block.bytes > 0 && block_end > end ? block_end : end;
    }
    if (end < start || (size_t)(end - start) / 2 > call->bytes)
        return (struct core_block){0};
    return (struct core_block){start, (size_t)(end - start)};
}

CORE_INLINE bool core_call_sends(const struct core_call *call, int rank)
{
    return core_ranks_include(core_traits[call->coll].senders, rank == call->root);
}

CORE_INLINE bool core_call_receives(const struct core_call *call, int rank)
{
    return core_ranks_include(core_traits[call->coll].receivers, rank == call->root);
}
