/*
 * Where a datatype's bytes lie. Unlike MPI_Pack, a pattern can copy any range of them, so a call
 * can move in pieces that are the same on all ranks, whatever their types. Free of mpi.h.
 */
#pragma once

#include "core/util.h"

struct shim_part {
    ptrdiff_t offset; /* from the item's address */
    size_t end;       /* the item's bytes up to the end of this part */
};

/*
 * `count` items, from `offset` on and `stride` apart; all zero if there are no bytes. An item is:
 *
 *                no `inner`                `inner`
 *   no `parts`   one run of bytes          that pattern
 *   `parts`      a run for each part       a pattern for each part, or a run where that is zero
 */
struct shim_pattern {
    ptrdiff_t offset, stride;
    size_t count, item_bytes;
    const struct shim_part *parts;
    size_t part_count;
    size_t part_bytes; /* of each part, if all are runs of one length; else 0 */
    const struct shim_pattern *inner;
};

/* By field: GCC builds an initialiser on the stack and copies it with loads that stall. */
static inline struct shim_pattern shim_pattern_run(ptrdiff_t offset, size_t bytes)
{
    struct shim_pattern run;

    run.offset = offset;
    run.stride = 0;
    run.count = bytes > 0;
    run.item_bytes = bytes;
    run.parts = NULL;
    run.part_count = run.part_bytes = 0;
    run.inner = NULL;
    return run;
}

static inline size_t shim_pattern_bytes(const struct shim_pattern *pattern)
{
    return pattern->count * pattern->item_bytes;
}

static inline bool shim_pattern_is_run(const struct shim_pattern *pattern)
{
    return pattern->count <= 1 && !pattern->parts && !pattern->inner;
}

/* `count` of the pattern, `stride` apart. The result may point at it. */
static inline struct shim_pattern shim_pattern_repeat(const struct shim_pattern *pattern,
                                                      size_t count, ptrdiff_t stride)
{
    struct shim_pattern result = *pattern;

    if (count == 0 || pattern->count == 0)
        return (struct shim_pattern){0};
    if (count == 1)
        return result;
    if (shim_pattern_is_run(pattern) && stride == (ptrdiff_t)pattern->item_bytes)
        return shim_pattern_run(pattern->offset, count * pattern->item_bytes);
    if (pattern->count == 1)
        result.stride = stride;
    else if (stride != (ptrdiff_t)pattern->count * pattern->stride)
        return (struct shim_pattern){.stride = stride,
                                     .count = count,
                                     .item_bytes = shim_pattern_bytes(pattern),
                                     .inner = pattern};
    result.count *= count;
    return result;
}

/* Bytes [at, at + bytes) of the pattern at `address`, which is a number since it may be MPI_BOTTOM.
 */
void shim_pattern_pack(const struct shim_pattern *pattern, uintptr_t address, size_t at, void *out,
                       size_t bytes);
void shim_pattern_unpack(const struct shim_pattern *pattern, uintptr_t address, size_t at,
                         const void *in, size_t bytes);
