#include "shm/lines.h"

#include "shm/copy.h"

static struct shm_lines *lines_at(const struct shm_segment *segment, uint32_t unit)
{
    return (struct shm_lines *)(segment->base + (size_t)unit * SHM_UNIT_BYTES);
}

static void clear(struct shm_lines *lines, uint64_t key, int size)
{
    for (int rank = 0; rank < size; rank++) {
        struct shm_region *region = shm_lines_region(lines, size, rank);

        atomic_store_explicit(&region->finished, shm_first_number(key), memory_order_relaxed);
        atomic_store_explicit(&region->paged_until, 0, memory_order_relaxed);
        atomic_store_explicit(&region->spilt_until, 0, memory_order_relaxed);
        atomic_store_explicit(&region->history.calls, 0, memory_order_relaxed);
        atomic_store_explicit(&region->history.failure, CORE_OK, memory_order_relaxed);
    }
}

struct shm_shape shm_lines_shape(int rank, int size)
{
    return (struct shm_shape){shm_lines_bytes(size),
                              sizeof(struct shm_lines) + (size_t)rank * shm_region_bytes(size) +
                                  offsetof(struct shm_region, history),
                              clear};
}

static int make(const struct shm_segment *segment, uint64_t key, int size, struct shm_shape shape,
                uint32_t *out_unit)
{
    char *block;
    int status = shm_heap_take(segment, SHM_FOR_LINES, shape.bytes, &block);

    if (status != CORE_OK)
        return status;
    *(struct shm_lines *)block =
        (struct shm_lines){.key = key, .absent_count = size, .unfinished_count = size};
    shape.clear((struct shm_lines *)block, key, size);
    *out_unit = (uint32_t)((size_t)(block - segment->base) / SHM_UNIT_BYTES);
    return CORE_OK;
}

static int repeat_refusal(const struct shm_segment *segment, size_t bytes)
{
    int status = shm_heap_of(segment)->refusal;

    if (status == CORE_ERR_MEMORY)
        return shm_heap_fail_at_cap(segment, bytes);
    return core_fail(status, "another rank has found /dev/shm too full; make room there");
}

int shm_lines_join(const struct shm_segment *segment, uint64_t key, int rank, int size,
                   struct shm_shape shape, struct shm_lines **out_lines)
{
    struct shm_heap *heap = shm_heap_of(segment);
    uint32_t *link = &heap->buckets[key % SHM_BUCKETS];
    int status = CORE_OK;

    shm_heap_lock(segment);
    for (struct shm_lines *lines; *link != 0; link = &lines->next) {
        lines = lines_at(segment, *link);
        /* What this rank touches next, if they are the ones. */
        shm_prefetch_for_writing((const char *)lines);
        shm_prefetch_for_writing((const char *)lines + shape.own_offset);
        if (lines->key == key)
            break;
    }
    if (*link == 0)
        status = heap->refusal_balance != 0 ? repeat_refusal(segment, shape.bytes)
                                            : make(segment, key, size, shape, link);
    if (status == CORE_OK) {
        struct shm_lines *lines = *out_lines = lines_at(segment, *link);

        if (--lines->absent_count == 0)
            *link = lines->next;
    } else {
        heap->refusal = status;
        heap->refusal_balance +=
            core_mix(key, (uint64_t)rank) - core_mix(key, (uint64_t)((rank + 1) % size));
    }
    shm_heap_unlock(segment);
    return status;
}

void shm_lines_leave(const struct shm_segment *segment, struct shm_lines *lines, size_t bytes)
{
    if (atomic_fetch_sub_explicit(&lines->unfinished_count, 1, memory_order_acq_rel) > 1)
        return;
    atomic_store_explicit(&lines->key, ~lines->key, memory_order_release);
    /* Else ranks have disagreed. The place gives the courier's tag, so it must not serve again. */
    if (lines->spilt_count == 0)
        shm_heap_give(segment, SHM_FOR_LINES, lines, bytes);
}

/* If the lines go meanwhile, any answer is right, since every rank has then left. */
uint64_t shm_lines_finished(const struct shm_lines *lines, uint64_t key, int size, uint64_t wanted)
{
    uint64_t least = UINT64_MAX;

    if (atomic_load_explicit(&lines->key, memory_order_acquire) != key)
        return UINT64_MAX;
    for (int rank = 0; rank < size && least >= wanted; rank++)
        least = core_min(least, atomic_load_explicit(&shm_lines_region(lines, size, rank)->finished,
                                                     memory_order_acquire));
    return least;
}
