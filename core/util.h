/* Small helpers that every floor uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define CORE_LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define CORE_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define CORE_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
/* Where dead branches stay, forced inlining copies every collective into each entry point. */
#if defined __OPTIMIZE__ && !defined __SANITIZE_ADDRESS__
#define CORE_INLINE static inline __attribute__((always_inline))
#else
#define CORE_INLINE static inline
#endif
#define CORE_PRINTF(format_index) __attribute__((format(printf, format_index, format_index + 1)))
/* On the declaration of a variable: lets other files reach it without a load from the GOT. */
#define CORE_HIDDEN __attribute__((visibility("hidden")))

#define CORE_LINE_BYTES 64 /* of a cache */

#define CORE_KIB ((size_t)1 << 10)
#define CORE_MIB ((size_t)1 << 20)
#define CORE_GIB ((size_t)1 << 30)

static inline size_t core_min(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline size_t core_max(size_t a, size_t b)
{
    return a > b ? a : b;
}

static inline size_t core_div_up(size_t value, size_t unit)
{
    return (value + unit - 1) / unit;
}

static inline size_t core_round_up(size_t value, size_t unit)
{
    return core_div_up(value, unit) * unit;
}

/* How much of `bytes` falls into a piece that starts at `at`. */
CORE_INLINE size_t core_piece(size_t bytes, size_t at, size_t piece_bytes)
{
    return at < bytes ? core_min(bytes - at, piece_bytes) : 0;
}

/* A new key from a key and a word, in which every bit depends on all of theirs. */
static inline uint64_t core_mix(uint64_t key, uint64_t word)
{
    key += (word + 1) * 0x9e3779b97f4a7c15U;
    key = (key ^ key >> 30) * 0xbf58476d1ce4e5b9U;
    key = (key ^ key >> 27) * 0x94d049bb133111ebU;
    return key ^ key >> 31;
}

/* FNV-1a. Pass 0, or an earlier result to go on from it. Not for secrets. */
static inline uint64_t core_hash(uint64_t hash, const void *data, size_t bytes)
{
    hash ^= 0xcbf29ce484222325U;
    for (size_t i = 0; i < bytes; i++)
        hash = (hash ^ ((const unsigned char *)data)[i]) * 0x100000001b3U;
    return hash;
}
