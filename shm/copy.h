/* Copies to and from shared memory. libc's turn to `rep movsb` and its own cache policy by size. */
#pragma once

#include "core/util.h"

#include <stdatomic.h>
#include <string.h>

enum { SHM_LINE_BYTES = CORE_LINE_BYTES };

/* A smaller result is always written through the caches. */
#define SHM_UNCACHED_MIN_BYTES (8 * CORE_MIB)

/* What suits this CPU. It only chooses instructions, so ranks need not agree on it. */
struct shm_copying {
    void (*_Atomic vectors)(void *out, const void *in, size_t bytes);
    _Atomic size_t string_min_bytes;
    _Atomic size_t uncached_min_bytes; /* of a result that leaves the cache before it is read */
};

extern struct shm_copying shm_copying CORE_HIDDEN;

#define SHM_COPYING(field) atomic_load_explicit(&shm_copying.field, memory_order_relaxed)

/* Call before the first copy. */
void shm_copy_choose(void);

/* Writes straight to memory: the lines are neither fetched first nor kept. */
void shm_copy_uncached(void *out, const void *in, size_t bytes);

/* For lines that another core has read: takes them back ahead of the stores. */
void shm_copy_claiming(char *out, const char *in, size_t bytes);

/* With x86's string move, which may overwrite whole lines without fetching them. */
void shm_copy_string(void *out, const void *in, size_t bytes);

/* Copies `box` to `out`, uncached, and `next` to `box`. In one pass, the reads of `next` from
 * memory overlap those of `box` from another core. */
void shm_copy_and_refill(char *out, char *box, const char *next, size_t bytes);

#define SHM_COPY_ENDS(width)                                                             \
    (memcpy((char *)out + bytes - (width), (const char *)in + bytes - (width), (width)), \
     memcpy(out, in, (width)))

/* Short payloads go last bytes first: a flag's line, which a reader may be polling, is then taken
 * only once. */
CORE_INLINE void shm_copy(void *out, const void *in, size_t bytes)
{
    if (bytes == 8) {
        memcpy(out, in, 8);
    } else if (bytes > 2 * SHM_LINE_BYTES) {
        (bytes < SHM_COPYING(string_min_bytes) ? SHM_COPYING(vectors) : shm_copy_string)(out, in,
                                                                                         bytes);
    } else if (bytes >= 16) {
        for (; bytes > 32; bytes -= 16)
            memcpy((char *)out + bytes - 16, (const char *)in + bytes - 16, 16);
        SHM_COPY_ENDS(16);
    } else if (bytes > 8) {
        SHM_COPY_ENDS(8);
    } else if (bytes >= 4) {
        SHM_COPY_ENDS(4);
    } else if (bytes >= 2) {
        SHM_COPY_ENDS(2);
    } else if (bytes == 1) {
        *(char *)out = *(const char *)in;
    }
}

CORE_INLINE bool shm_outgrows_caches(size_t result_bytes)
{
    return CORE_UNLIKELY(result_bytes >= SHM_COPYING(uncached_min_bytes));
}

/* Copies a part of a result that has `result_bytes` in all. */
CORE_INLINE void shm_copy_result(void *out, const void *in, size_t bytes, size_t result_bytes)
{
    if (shm_outgrows_caches(result_bytes))
        shm_copy_uncached(out, in, bytes);
    else
        shm_copy(out, in, bytes);
}

CORE_INLINE void shm_prefetch_for_writing(const char *line)
{
#ifdef __x86_64__
    /* The built-in would need -mprfchw. CPUs that lack the instruction ignore it. */
    __asm__ volatile("prefetchw %0" : : "m"(*line));
#else
    __builtin_prefetch(line, 1);
#endif
}
