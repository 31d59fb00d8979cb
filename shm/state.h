/* One rank's side of the engine, and its collectives. */
#pragma once

#include "core/engine.h"
#include "shm/exchange.h"
#include "shm/shm.h"
#include "shm/style.h"
#include "shm/tree.h"

#include <sys/types.h>

#define SHM_MIN_SLICE_BYTES 256

struct shm_state;

typedef int shm_collective_fn(struct shm_state *shm, const struct core_call *call);

/* How many letters (shm/letters.h) this rank has sent to a peer, and read of its. They wrap. */
struct shm_serials {
    uint16_t sent[CORE_COLL_COUNT], read[CORE_COLL_COUNT];
};

struct shm_state {
    struct core_engine engine;

    uint64_t calls;

    struct shm_ring ring;
    size_t single_min_bytes; /* equal on all ranks; SIZE_MAX once single copy has failed */
    pid_t pid;               /* 0 until single copy is first tried */
    uint64_t cookie;         /* by which peers know that the process id is this rank's */
    bool knows_peers;
    size_t streamed_bytes; /* since the last look at the distance between cores */
    struct shm_style style;
    size_t tree_max_bytes; /* the tree has a rank read several peers' whole buffers */
    bool owns_arena;
    struct shm_serials *serials; /* of each rank */
    struct shm_tree tree;        /* two ranks have none */
    struct shm_peer peers[];     /* and then the tree's nodes, and the serials */
};

/* For any number of ranks. */
shm_collective_fn shm_barrier, shm_allreduce, shm_reduce, shm_reduce_scatter;
shm_collective_fn shm_bcast, shm_allgather, shm_alltoall, shm_scan, shm_neighbours;
shm_collective_fn shm_edges_publish, shm_edges_read;

/* Nobody looks for a message from a Gather's root, or from a Scatter's other ranks. */
CORE_INLINE int shm_gather(struct shm_state *shm, const struct core_call *call)
{
    return (call->root == shm->ring.rank ? shm_edges_read : shm_edges_publish)(shm, call);
}

CORE_INLINE int shm_scatter(struct shm_state *shm, const struct core_call *call)
{
    return (call->root == shm->ring.rank ? shm_edges_publish : shm_edges_read)(shm, call);
}

CORE_INLINE int shm_alltoallv(struct shm_state *shm, const struct core_call *call)
{
    bool only_reads = call->edges->is_matched && call->edges->sends.count == 0;

    return (only_reads ? shm_edges_read : shm_edges_publish)(shm, call);
}

/* For two, where every message has one reader. */
shm_collective_fn shm_pair_barrier, shm_pair_allreduce, shm_pair_reduce, shm_pair_allgather;
shm_collective_fn shm_pair_reduce_scatter_block;

/* Of up to CORE_EAGER_BYTES, among more than two. */
shm_collective_fn shm_eager_reduce;

/* Collective. Runs a call that only moves data with copies straight between the processes. False on
 * all ranks if that is not possible, which leaves the inputs as they were; true also if a wait
 * failed. */
bool shm_single_run(struct shm_state *shm, const struct core_call *call);

/* `block_bytes` is what two ranks swap, and must be equal on all ranks. */
CORE_INLINE bool shm_ran_single(struct shm_state *shm, const struct core_call *call,
                                size_t block_bytes)
{
    return CORE_UNLIKELY(block_bytes >= shm->single_min_bytes) && shm_single_run(shm, call);
}

/* Every rank calls this after a step in which `bytes` flowed one way between two ranks, as in a
 * Bcast. */
void shm_stream_note(struct shm_state *shm, int writer, int reader, size_t bytes);

/* A stream's reader calls this for a call's first step. If it is behind the writer, the next
 * messages are there already, and fetching them now hides their misses. */
CORE_INLINE void shm_stream_read_ahead(const struct shm_ring *ring, int writer, uint64_t number)
{
    if (shm_flag_is(&shm_cell(ring, writer, number)->flag, number)) {
        const char *coming = (const char *)shm_cell(ring, writer, number + 4);

        __builtin_prefetch(coming);
        __builtin_prefetch(coming + SHM_LINE_BYTES);
    }
}

/* Bytes [at, at + bytes) of a block of the input, which starts at `offset_bytes` in `send`. They
 * last until the next are asked for. */
CORE_INLINE const char *shm_input(const struct shm_state *shm, const struct core_call *call,
                                  int block, size_t offset_bytes, size_t at, size_t bytes)
{
    if (CORE_LIKELY(!call->mover) || !call->mover->take)
        return (const char *)call->send + offset_bytes + at;
    call->mover->take(call->mover, block, at, shm->ring.kit->partial, bytes);
    return shm->ring.kit->partial;
}

/* The same of the result, in `recv`. */
CORE_INLINE void shm_output(const struct core_call *call, int block, ptrdiff_t offset_bytes,
                            size_t at, const char *data, size_t bytes)
{
    if (CORE_LIKELY(!call->mover) || !call->mover->put)
        shm_copy_result((char *)call->recv + offset_bytes + at, data, bytes, call->bytes);
    else
        call->mover->put(call->mover, block, at, data, bytes);
}

/* Whether the input is where it belongs in the result, at `offset_bytes`. */
CORE_INLINE bool shm_is_in_place(const struct core_call *call, ptrdiff_t offset_bytes)
{
    if (CORE_UNLIKELY(call->mover))
        return call->mover->is_in_place;
    return call->send == (char *)call->recv + offset_bytes;
}

/* Whether Allgather(v) or Alltoall must compare lengths in a round of its own, as it has no first
 * chunk, or none that goes the usual way. `block_bytes` is that of the largest block. */
CORE_INLINE bool shm_compares_apart(const struct shm_state *shm, const struct core_call *call,
                                    size_t block_bytes)
{
    return CORE_UNLIKELY(block_bytes == 0 || block_bytes >= shm->single_min_bytes ||
                         call->bytes >= SHM_UNCACHED_MIN_BYTES);
}

/* That round, as an empty exchange. */
int shm_compare_in_boxes(struct shm_ring *ring);

size_t shm_move_long(struct shm_state *shm, const struct core_call *call, size_t block_bytes,
                     size_t send_stride);

/* Begins an Alltoall, or an Allgather of two ranks, that is too large for the caches. Every block
 * has at least `block_bytes`, and a peer's input starts at `send_stride` times its rank. Returns
 * how much of each block is done; SIZE_MAX on failure. Its exchanges are those of the caller's
 * own loop, so each rank decides alone. */
CORE_INLINE size_t shm_move_if_long(struct shm_state *shm, const struct core_call *call,
                                    size_t block_bytes, size_t send_stride)
{
    if (!shm_outgrows_caches(call->bytes) || call->mover)
        return 0;
    return shm_move_long(shm, call, block_bytes, send_stride);
}

static inline size_t shm_largest_block(const struct shm_ring *ring, const struct core_call *call)
{
    size_t largest = call->blocks ? 0 : call->block_bytes;

    for (int rank = 0; call->blocks && rank < ring->size; rank++)
        largest = core_max(largest, call->blocks[rank].bytes);
    return largest;
}

/* Begins an exchange, and posts bytes [at, at + piece_bytes) of every peer's block of the input. */
CORE_INLINE void shm_post_blocks(struct shm_ring *ring, const struct core_call *call, size_t at,
                                 size_t piece_bytes)
{
    shm_exchange_begin(ring, piece_bytes);
    for (int distance = 1; distance < ring->size; distance++) {
        int peer = shm_peer(ring, distance);
        struct core_block block = core_call_block(call, peer);

        shm_post(ring, peer, (const char *)call->send + block.offset_bytes + at,
                 core_piece(block.bytes, at, piece_bytes));
    }
}
