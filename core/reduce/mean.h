/*
 * The arithmetic of a mean over ranks: steps on either side of a sum, which keep that from
 * wrapping, overflowing or losing small values. Buffers may have any alignment.
 *
 * The wide form serves every type:
 *
 *   8- to 32-bit integers   one larger integer
 *   64-bit integers         their two halves, each in an integer of 64 bits
 *   16-bit floats           a float, scaled down; its extra bits keep that exact
 *   float and double        two: one for a large value, scaled down, and one for any other
 *
 * The marked form moves fewer bytes, for float and double: ranks mark their large values, take the
 * maximum of the marks, and scale down just those elements. In both forms, an element that is large
 * on no rank gives the plain sum, divided.
 */
#pragma once

#include "core/reduce/reduce.h"

enum core_mean_step {
    CORE_MEAN_WIDEN,   /* elements to the wide form */
    CORE_MEAN_NARROW,  /* its sums to means; integers round toward zero */
    CORE_MEAN_MARK,    /* elements to a byte each, which is 1 if they are large */
    CORE_MEAN_SHRINK,  /* elements and marks to the marked form */
    CORE_MEAN_RESTORE, /* its sums and the marks to means */
    CORE_MEAN_STEP_COUNT
};

/* Also a GPU kernel's one parameter. */
struct core_mean_job {
    const void *in;
    void *out;
    const uint8_t *marks;
    uint64_t count;
    double scale; /* core_mean_scale(ranks) */
    uint32_t ranks;
};

static inline bool core_mean_has_step(enum core_type type, enum core_mean_step step)
{
    return step <= CORE_MEAN_NARROW || type == CORE_FLOAT || type == CORE_DOUBLE;
}

/* The type in which the wide form is summed, and the size of one element's. */
enum core_type core_mean_word(enum core_type type);
size_t core_mean_wide_bytes(enum core_type type);

/* Of one element. */
size_t core_mean_in_bytes(enum core_type type, enum core_mean_step step);
size_t core_mean_out_bytes(enum core_type type, enum core_mean_step step);

/* The largest power of two that is at most 1 / ranks. A value is large if it exceeds this part of
 * its type's maximum. */
double core_mean_scale(int ranks);

void core_mean_run(enum core_type type, enum core_mean_step step, const struct core_mean_job *job);

/* Quick ways for float and double. Whether some input may be large; and the means of plain sums,
 * where `out` may be `in`. */
bool core_mean_has_large(enum core_type type, const struct core_mean_job *job);
void core_mean_divide(enum core_type type, const struct core_mean_job *job);
