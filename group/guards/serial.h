/*
 * The serial reference of PGSHIM_VERIFY: one element at a time, sharing no code with the kernels.
 *
 * Integers, minima and maxima must be exact. With P ranks and the type's epsilon e, a sum may be
 * off by P * e * (the sum of the magnitudes), and a product by P * e * its magnitude (4 times that
 * if complex); either also by P times the smallest normal number, as programs may flush to zero.
 * Where the order decides more than rounding, any value passes: partial results that may overflow
 * or underflow, and a NaN in a minimum or maximum.
 */
#pragma once

#include "core/reduce/reduce.h"

struct group_mismatch {
    char found[96], expected[160];
};

static inline bool group_type_is_integer(enum core_type type)
{
    return type <= CORE_UINT64 || (type >= CORE_INT16_INT && type <= CORE_INT64_INT);
}

/* Whether `result` is a right reduction of `ranks` inputs, which lie `stride_bytes` apart. The
 * type and the op are predefined. May raise floating-point exceptions. */
bool group_serial_check(const struct core_reduction *reduction, const void *result,
                        const void *inputs, size_t stride_bytes, int ranks,
                        struct group_mismatch *out_mismatch);

/* The same of bytes [start, end) of a result, as a status. `inputs` is at `start`. It leaves the
 * floating-point flags alone. */
int group_serial_check_all(const struct core_reduction *reduction, const char *result,
                           const char *inputs, size_t stride_bytes, int ranks, size_t start,
                           size_t end);

/* Likewise, of a block that has come from a rank. */
int group_serial_check_moved(const char *block, const char *sent, int from, size_t start,
                             size_t end);
