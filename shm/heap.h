/*
 * Shares out a segment among the ranks that map it. Its state lies at the segment's start, begins
 * as zeros, and is guarded by one lock, which nobody holds while waiting for a peer. Pages that
 * have been reserved stay so, and a stale pointer can therefore always be read.
 */
#pragma once

#include "shm/segment.h"

#include <stdatomic.h>

enum { SHM_UNIT_BYTES = 1024, SHM_BUCKETS = 8 };

/* Neither lines nor buffers may take the last quarter, so each leaves room for the other. A rank's
 * first buffers may. */
enum shm_use { SHM_FOR_LINES, SHM_FOR_BUFFERS, SHM_USE_COUNT, SHM_FOR_STOCK = SHM_USE_COUNT };

/* Places and amounts are in units. */
struct shm_heap {
    atomic_bool is_locked;
    uint32_t first_free; /* none is before it */
    uint32_t reserved;   /* every free one before it has its page */
    uint32_t in_use[SHM_USE_COUNT];
    _Atomic int ended_count; /* of ranks; see shm/board/board.h */
    /* Of shm/lines.c. */
    int32_t refusal;
    uint64_t refusal_balance;
    uint32_t buckets[SHM_BUCKETS]; /* so few, that they come with the lock's line */
    uint64_t is_taken[];           /* a bit for each */
};

/* How much of a segment of `bytes` the state takes. */
size_t shm_heap_own_bytes(size_t bytes);

static inline struct shm_heap *shm_heap_of(const struct shm_segment *segment)
{
    return (struct shm_heap *)segment->base;
}

void shm_heap_lock(const struct shm_segment *segment);
void shm_heap_unlock(const struct shm_segment *segment);

/* For lines the caller holds the lock, and for buffers it does not. The contents are undefined.
 * CORE_ERR_MEMORY means PGSHIM_SHM_MAX. */
int shm_heap_take(const struct shm_segment *segment, enum shm_use use, size_t bytes,
                  char **out_block);

/* Without the lock. `block` may point anywhere into the first unit. */
void shm_heap_give(const struct shm_segment *segment, enum shm_use use, const void *block,
                   size_t bytes);

/* Fails with CORE_ERR_MEMORY, for want of `bytes` more. */
int shm_heap_fail_at_cap(const struct shm_segment *segment, size_t bytes);
