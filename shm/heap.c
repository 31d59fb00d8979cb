#include "shm/heap.h"

#include "core/wait.h"

#include <sched.h>

enum { WORD_BITS = 64, LOCK_SPINS = 256 };

size_t shm_heap_own_bytes(size_t bytes)
{
    size_t words = bytes / SHM_UNIT_BYTES / WORD_BITS + 1;

    return core_round_up(sizeof(struct shm_heap) + words * sizeof(uint64_t), SHM_UNIT_BYTES);
}

/* Not core_wait_step: MPI may run the program's callbacks, and these our collectives. */
void shm_heap_lock(const struct shm_segment *segment)
{
    atomic_bool *is_locked = &shm_heap_of(segment)->is_locked;

    for (unsigned spins = 0; atomic_exchange_explicit(is_locked, true, memory_order_acquire);)
        do {
            if (++spins < LOCK_SPINS)
                core_wait_relax();
            else
                sched_yield();
        } while (atomic_load_explicit(is_locked, memory_order_relaxed));
}

void shm_heap_unlock(const struct shm_segment *segment)
{
    atomic_store_explicit(&shm_heap_of(segment)->is_locked, false, memory_order_release);
}

/* The first unit in [from, end) that is taken, or free; or else `end`. */
static size_t find(const struct shm_heap *heap, size_t from, size_t end, bool taken)
{
    for (; from < end; from += WORD_BITS - from % WORD_BITS) {
        uint64_t word = heap->is_taken[from / WORD_BITS];

        word = (taken ? word : ~word) >> from % WORD_BITS;
        if (word != 0)
            return core_min(from + (size_t)__builtin_ctzll(word), end);
    }
    return end;
}

static void flip(struct shm_heap *heap, size_t from, size_t end)
{
    for (size_t count; from < end; from += count) {
        count = core_min(end - from, WORD_BITS - from % WORD_BITS);
        heap->is_taken[from / WORD_BITS] ^= UINT64_MAX >> (WORD_BITS - count) << from % WORD_BITS;
    }
}

int shm_heap_fail_at_cap(const struct shm_segment *segment, size_t bytes)
{
    return core_fail(CORE_ERR_MEMORY,
                     "%zu KiB more of shared memory do not fit this host's cap of %zu KiB; raise "
                     "PGSHIM_SHM_MAX",
                     core_div_up(bytes, CORE_KIB), segment->bytes / CORE_KIB);
}

/* By first fit. A block that `out_is_fresh` has yet to be reserved, and is never given back if that
 * fails. */
static int take(const struct shm_segment *segment, enum shm_use use, size_t bytes, char **out_block,
                bool *out_is_fresh)
{
    struct shm_heap *heap = shm_heap_of(segment);
    size_t units = core_div_up(bytes, SHM_UNIT_BYTES), end = segment->bytes / SHM_UNIT_BYTES;
    size_t at = core_max(heap->first_free, shm_heap_own_bytes(segment->bytes) / SHM_UNIT_BYTES);
    uint32_t *in_use = &heap->in_use[use == SHM_FOR_STOCK ? SHM_FOR_BUFFERS : use];

    if (use != SHM_FOR_STOCK && *in_use + units > end - end / 4)
        return shm_heap_fail_at_cap(segment, bytes);
    at = find(heap, at, end, false);
    heap->first_free = (uint32_t)at;
    for (size_t stop; at + units <= end && (stop = find(heap, at, at + units, true)) < at + units;)
        at = find(heap, stop, end, false);
    if (at + units > end)
        return shm_heap_fail_at_cap(segment, bytes);
    if ((*out_is_fresh = at + units > heap->reserved)) {
        int status = shm_segment_check_room(bytes);

        if (status != CORE_OK)
            return status;
        heap->reserved = (uint32_t)(at + units);
    }
    flip(heap, at, at + units);
    *in_use += (uint32_t)units;
    *out_block = segment->base + at * SHM_UNIT_BYTES;
    return CORE_OK;
}

/* Other ranks may want many buffers at the same moment, so their pages come after the lock. */
int shm_heap_take(const struct shm_segment *segment, enum shm_use use, size_t bytes,
                  char **out_block)
{
    bool is_fresh = false;

    if (use != SHM_FOR_LINES)
        shm_heap_lock(segment);

    int status = take(segment, use, bytes, out_block, &is_fresh);
    if (use != SHM_FOR_LINES)
        shm_heap_unlock(segment);
    return status == CORE_OK && is_fresh ? shm_segment_reserve(*out_block, bytes) : status;
}

void shm_heap_give(const struct shm_segment *segment, enum shm_use use, const void *block,
                   size_t bytes)
{
    struct shm_heap *heap = shm_heap_of(segment);
    size_t at = (size_t)((const char *)block - segment->base) / SHM_UNIT_BYTES;
    size_t units = core_div_up(bytes, SHM_UNIT_BYTES);

    shm_heap_lock(segment);
    flip(heap, at, at + units);
    heap->in_use[use] -= (uint32_t)units;
    heap->first_free = (uint32_t)core_min(heap->first_free, at);
    shm_heap_unlock(segment);
}
