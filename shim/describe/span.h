/* Where the elements of a call's buffer lie, counted from its address. */
#pragma once

#include "shim/args.h"

/* Elements in a row, in extents. */
struct shim_stretch {
    MPI_Aint first;
    MPI_Count count;
};

/* A rank's block of a result that has one for each. */
static inline struct shim_stretch shim_block_of(const struct shim_args *args, int rank)
{
    if (core_coll_is_displaced(args->coll))
        return (struct shim_stretch){shim_args_displacement(args, rank),
                                     shim_args_count(args, rank)};
    return (struct shim_stretch){rank * args->count, args->count};
}

/* The lowest and the highest start of an element, in bytes. */
struct shim_span {
    MPI_Aint low, high;
};

#define SHIM_SPAN_EMPTY ((struct shim_span){PTRDIFF_MAX, PTRDIFF_MIN})

/* The extent may be negative. */
static inline void shim_span_cover(struct shim_span *span, struct shim_stretch stretch,
                                   MPI_Aint extent)
{
    MPI_Aint ends[] = {stretch.first * extent,
                       (stretch.first + (MPI_Aint)stretch.count - 1) * extent};

    for (int end = 0; end < 2 && stretch.count > 0; end++) {
        span->low = ends[end] < span->low ? ends[end] : span->low;
        span->high = ends[end] > span->high ? ends[end] : span->high;
    }
}
