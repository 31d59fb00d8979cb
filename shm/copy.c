#include "shm/copy.h"

#include "core/reduce/kernels.h"
#include "shm/cpu.h"

#ifdef __x86_64__
#include <emmintrin.h>
#endif

struct shm_copying shm_copying;

/* Zen 5's string move overwrites lines without fetching them, and yet keeps them in the caches. So
 * uncached stores only gain there once a result is well past its L3. */
void shm_copy_choose(void)
{
    bool is_zen_5 = shm_cpu() == SHM_CPU_ZEN_5;

    shm_copying.vectors = core_kernel_form_best()->copy;
    shm_copying.string_min_bytes = is_zen_5 ? 16 * CORE_KIB : SIZE_MAX;
    shm_copying.uncached_min_bytes = is_zen_5 ? 6 * SHM_UNCACHED_MIN_BYTES : SHM_UNCACHED_MIN_BYTES;
}

CORE_INLINE void copy_line_uncached(char *out, const char *in)
{
#ifdef __x86_64__
#pragma GCC unroll 4
    for (size_t at = 0; at < SHM_LINE_BYTES; at += sizeof(__m128i))
        _mm_stream_si128((__m128i *)(out + at), _mm_loadu_si128((const __m128i *)(in + at)));
#else
    memcpy(out, in, SHM_LINE_BYTES);
#endif
}

/* A release store does not order uncached ones. */
CORE_INLINE void finish_uncached(void)
{
#ifdef __x86_64__
    _mm_sfence();
#endif
}

static size_t bytes_before_a_line(const void *out, size_t bytes)
{
    return core_min(-(uintptr_t)out % SHM_LINE_BYTES, bytes);
}

void shm_copy_uncached(void *out, const void *in, size_t bytes)
{
    size_t at = bytes_before_a_line(out, bytes);

    shm_copy(out, in, at);
    for (; bytes - at >= SHM_LINE_BYTES; at += SHM_LINE_BYTES)
        copy_line_uncached((char *)out + at, (const char *)in + at);
    finish_uncached();
    shm_copy((char *)out + at, (const char *)in + at, bytes - at);
}

void shm_copy_claiming(char *out, const char *in, size_t bytes)
{
    enum { PIECE_BYTES = 8 * SHM_LINE_BYTES };

    for (size_t at = 0, claimed = 0; at < bytes; at += PIECE_BYTES) {
        for (; claimed < core_min(at + 2 * PIECE_BYTES, bytes); claimed += SHM_LINE_BYTES)
            shm_prefetch_for_writing(out + claimed);
        shm_copy(out + at, in + at, core_min(bytes - at, PIECE_BYTES));
    }
}

/* Its stores come in any order, but all before a later store, such as a flag's. */
void shm_copy_string(void *out, const void *in, size_t bytes)
{
#ifdef __x86_64__
    __asm__ volatile("rep movsb" : "+D"(out), "+S"(in), "+c"(bytes) : : "memory");
#else
    memcpy(out, in, bytes);
#endif
}

void shm_copy_and_refill(char *out, char *box, const char *next, size_t bytes)
{
    size_t at = bytes_before_a_line(out, bytes);

    shm_copy(out, box, at);
    shm_copy(box, next, at);
    for (; bytes - at >= SHM_LINE_BYTES; at += SHM_LINE_BYTES) {
        copy_line_uncached(out + at, box + at);
        memcpy(box + at, next + at, SHM_LINE_BYTES);
    }
    finish_uncached();
    shm_copy(out + at, box + at, bytes - at);
    shm_copy(box + at, next + at, bytes - at);
}
