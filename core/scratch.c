#include "core/scratch.h"

#include "core/status.h"

#include <stdatomic.h>
#include <sys/mman.h>

#define KEEP_MAX_BYTES (64 * CORE_MIB)
#define HUGE_PAGE_BYTES (2 * CORE_MIB)

struct core_buffer {
    size_t bytes;
    _Alignas(CORE_LINE_BYTES) char data[];
};

static struct core_buffer *_Atomic kept[CORE_SCRATCH_USE_COUNT];

char *core_scratch_take_large(struct core_scratch *scratch, size_t bytes)
{
    struct core_buffer *buffer = scratch->large = atomic_exchange(&kept[scratch->use], NULL);

    if (!buffer || buffer->bytes < bytes)
        free(buffer);
    else if (scratch->use > CORE_SCRATCH_PLAN_COPIES || buffer->bytes / 2 <= bytes)
        return buffer->data;
    else
        core_scratch_keep_large(scratch);
    buffer = scratch->large =
        aligned_alloc(CORE_LINE_BYTES, core_round_up(sizeof *buffer + bytes, CORE_LINE_BYTES));
    if (!buffer) {
        core_error_set("out of memory for a copy of %zu bytes", bytes);
        return NULL;
    }
    buffer->bytes = bytes;

    size_t skip_bytes = -(uintptr_t)buffer->data % HUGE_PAGE_BYTES;
    if (scratch->use < CORE_SCRATCH_LEFT && bytes >= skip_bytes + HUGE_PAGE_BYTES)
        (void)madvise(buffer->data + skip_bytes,
                      (bytes - skip_bytes) / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES, MADV_HUGEPAGE);
    return buffer->data;
}

/* The larger of two stays. Freed, it would be cut up for small requests that live long, and the
 * next large call would grow the heap again. */
void core_scratch_keep_large(struct core_scratch *scratch)
{
    struct core_buffer *spare = scratch->large;
    size_t bytes = spare->bytes;

    if (bytes <= KEEP_MAX_BYTES && (spare = atomic_exchange(&kept[scratch->use], spare)) &&
        spare->bytes > bytes)
        spare = atomic_exchange(&kept[scratch->use], spare);
    free(spare);
}
