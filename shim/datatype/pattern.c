#include "shim/datatype/pattern.h"

#include "core/reduce/kernels.h"

#include <string.h>

/* Small items are copied a part at a time, across a batch that stays in the cache meanwhile. That
 * makes the inner loop long, and its length of run constant. */
enum { SMALL_ITEM_BYTES = 128, MIN_BATCH_ITEMS = 4, MAX_BATCH_ITEMS = 64 };

/* From about here memcpy uses `rep movsb`, which some alignments slow tenfold on AMD. */
enum { LONG_RUN_BYTES = 2048 };

/* One copy's place in the dense bytes, and its direction. */
struct cursor {
    char *dense;
    bool packs;
};

CORE_INLINE uintptr_t displace(uintptr_t address, size_t count, ptrdiff_t stride)
{
    return address + count * (uintptr_t)stride;
}

/* For `width` <= `bytes` <= 2 * `width`, or with a `width` of 0 for any. */
CORE_INLINE void copy_ends(char *out, const char *in, size_t bytes, size_t width)
{
    if (!width && bytes >= LONG_RUN_BYTES)
        core_kernel_form_best()->copy(out, in, bytes);
    else
        memcpy(out, in, width ? width : bytes);
    if (width && !(__builtin_constant_p(bytes) && bytes == width))
        memcpy(out + bytes - width, in + bytes - width, width);
}

/* Runs COPY(bytes, width) with a constant width that suits, since memcpy is slow to start. */
#define BY_LENGTH(COPY, bytes) \
    do {                       \
        if ((bytes) == 8)      \
            COPY(8, 8);        \
        else if ((bytes) == 4) \
            COPY(4, 4);        \
        else if ((bytes) > 64) \
            COPY(bytes, 0);    \
        else if ((bytes) > 32) \
            COPY(bytes, 32);   \
        else if ((bytes) > 16) \
            COPY(bytes, 16);   \
        else if ((bytes) > 8)  \
            COPY(bytes, 8);    \
        else if ((bytes) > 4)  \
            COPY(bytes, 4);    \
        else if ((bytes) > 1)  \
            COPY(bytes, 2);    \
        else                   \
            COPY(1, 1);        \
    } while (0)

CORE_INLINE void copy_run_as(bool packs, char *dense, uintptr_t address, size_t bytes, size_t width)
{
    copy_ends(packs ? dense : (char *)address, packs ? (char *)address : dense, bytes, width);
}

CORE_INLINE void copy_run(bool packs, char *dense, uintptr_t address, size_t bytes)
{
#define RUN(bytes, width) copy_run_as(packs, dense, address, bytes, width)
    BY_LENGTH(RUN, bytes);
}

struct rows {
    uintptr_t address;
    ptrdiff_t stride;
};

CORE_INLINE void copy_rows_as(struct rows out, struct rows in, size_t count, size_t bytes,
                              size_t width)
{
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++)
        copy_ends((char *)displace(out.address, i, out.stride),
                  (const char *)displace(in.address, i, in.stride), bytes, width);
}

static void copy_rows(bool packs, struct rows dense, struct rows spread, size_t count, size_t bytes)
{
    struct rows out = packs ? dense : spread, in = packs ? spread : dense;

#define ROWS(bytes, width) copy_rows_as(out, in, count, bytes, width)
    BY_LENGTH(ROWS, bytes);
}

static size_t part_start(const struct shim_pattern *pattern, size_t part)
{
    return part > 0 ? pattern->parts[part - 1].end : 0;
}

/* NULL for a run. */
static const struct shim_pattern *part_pattern(const struct shim_pattern *pattern, size_t part)
{
    return pattern->inner && pattern->inner[part].count > 0 ? &pattern->inner[part] : NULL;
}

/* `count` whole items of the pattern, at the two strides. */
static void copy_across(const struct shim_pattern *pattern, bool packs, struct rows dense,
                        struct rows spread, size_t count)
{
    for (size_t part = 0; part < core_max(pattern->part_count, 1); part++) {
        const struct shim_pattern *inner = part_pattern(pattern, part);
        size_t start = part_start(pattern, part);
        size_t end = pattern->parts ? pattern->parts[part].end : pattern->item_bytes;
        struct rows to = {dense.address + start, dense.stride}, from = spread;

        from.address += pattern->parts ? (uintptr_t)pattern->parts[part].offset : 0;
        if (!inner) {
            copy_rows(packs, to, from, count, end - start);
            continue;
        }
        from.address += (uintptr_t)inner->offset;
        for (size_t item = 0; item < inner->count; item++) {
            copy_across(inner, packs, to, from, count);
            to.address += inner->item_bytes;
            from.address += (uintptr_t)inner->stride;
        }
    }
}

CORE_INLINE void copy_even_parts_as(bool packs, char *dense, uintptr_t address,
                                    const struct shim_part *parts, size_t count, size_t bytes,
                                    size_t width)
{
    for (size_t i = 0; i < count; i++)
        copy_run_as(packs, dense + i * bytes, address + (uintptr_t)parts[i].offset, bytes, width);
}

/* The whole parts from `first` to before `last`, which are all runs. */
CORE_INLINE void copy_parts(const struct shim_pattern *pattern, bool packs, char *dense,
                            uintptr_t address, size_t first, size_t last)
{
    const struct shim_part *parts = pattern->parts;
    size_t part_bytes = pattern->part_bytes, start = part_start(pattern, first);

    if (part_bytes > 0) {
#define PARTS(bytes, width) \
    copy_even_parts_as(packs, dense, address, parts + first, last - first, bytes, width)
        BY_LENGTH(PARTS, part_bytes);
        return;
    }
    for (size_t part = first; part < last; part++) {
        size_t bytes = parts[part].end - start;

        copy_run(packs, dense, address + (uintptr_t)parts[part].offset, bytes);
        dense += bytes;
        start += bytes;
    }
}

/* The part that holds byte `at` of an item, or else the number of parts. */
static size_t find_part(const struct shim_pattern *pattern, size_t at)
{
    size_t low = 0, high = pattern->part_count;

    if (at == 0 || at == pattern->item_bytes)
        return at == 0 ? low : high;
    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (pattern->parts[middle].end <= at)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void copy_range(const struct shim_pattern *pattern, struct cursor *cursor, uintptr_t address,
                       size_t at, size_t bytes);

static void copy_run_or_range(const struct shim_pattern *pattern, struct cursor *cursor,
                              uintptr_t address, size_t at, size_t bytes)
{
    if (pattern) {
        copy_range(pattern, cursor, address, at, bytes);
        return;
    }
    copy_run(cursor->packs, cursor->dense, address + at, bytes);
    cursor->dense += bytes;
}

/* Bytes [at, end) of the item at `address`. */
static void copy_item(const struct shim_pattern *pattern, struct cursor *cursor, uintptr_t address,
                      size_t at, size_t end)
{
    if (!pattern->parts) {
        copy_run_or_range(pattern->inner, cursor, address, at, end - at);
        return;
    }
    for (size_t part = find_part(pattern, at), cut = find_part(pattern, end); at < end;) {
        size_t start = part_start(pattern, part);

        if (pattern->inner || at > start || part == cut) {
            copy_run_or_range(part_pattern(pattern, part), cursor,
                              address + (uintptr_t)pattern->parts[part].offset, at - start,
                              core_min(pattern->parts[part].end, end) - at);
            part++;
        } else {
            if (cursor->packs)
                copy_parts(pattern, true, cursor->dense, address, part, cut);
            else
                copy_parts(pattern, false, cursor->dense, address, part, cut);
            part = cut;
            cursor->dense += part_start(pattern, part) - start;
        }
        at = part_start(pattern, part);
    }
}

/* Some of `count` whole items; returns how many. */
static size_t copy_items(const struct shim_pattern *pattern, struct cursor *cursor,
                         uintptr_t address, size_t count)
{
    struct rows dense = {(uintptr_t)cursor->dense, (ptrdiff_t)pattern->item_bytes};
    struct rows spread = {address, pattern->stride};

    if (!pattern->parts && !pattern->inner) {
        copy_rows(cursor->packs, dense, spread, count, pattern->item_bytes);
    } else if (pattern->item_bytes <= SMALL_ITEM_BYTES && count >= MIN_BATCH_ITEMS) {
        count = core_min(count, MAX_BATCH_ITEMS);
        copy_across(pattern, cursor->packs, dense, spread, count);
    } else {
        copy_item(pattern, cursor, address, 0, pattern->item_bytes);
        return 1;
    }
    cursor->dense += count * pattern->item_bytes;
    return count;
}

static void copy_range(const struct shim_pattern *pattern, struct cursor *cursor, uintptr_t address,
                       size_t at, size_t bytes)
{
    size_t item_bytes = pattern->item_bytes, item = 0, last = pattern->count, end = 0;

    address += (uintptr_t)pattern->offset;
    if (bytes < shim_pattern_bytes(pattern)) {
        item = at / item_bytes;
        last = (at + bytes) / item_bytes;
        end = (at + bytes) % item_bytes;
        at %= item_bytes;
    }
    if (at > 0 && item < last) {
        copy_item(pattern, cursor, displace(address, item++, pattern->stride), at, item_bytes);
        at = 0;
    }
    while (item < last)
        item += copy_items(pattern, cursor, displace(address, item, pattern->stride), last - item);
    if (at < end)
        copy_item(pattern, cursor, displace(address, last, pattern->stride), at, end);
}

void shim_pattern_pack(const struct shim_pattern *pattern, uintptr_t address, size_t at, void *out,
                       size_t bytes)
{
    copy_range(pattern, &(struct cursor){out, true}, address, at, bytes);
}

void shim_pattern_unpack(const struct shim_pattern *pattern, uintptr_t address, size_t at,
                         const void *in, size_t bytes)
{
    copy_range(pattern, &(struct cursor){(char *)in, false}, address, at, bytes);
}
