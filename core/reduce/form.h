/*
 * The body of one form of the vector kernels. The including file defines FORM (the variable),
 * FORM_NAME, VECTOR_BYTES, TARGET (function attributes) and runs_here().
 *
 * A buffer's tail runs the same expression on vectors of one lane. So no lane is ever unused, which
 * keeps floating-point traps quiet, and an element's bits do not depend on its position.
 */
#include "core/reduce/kernels.h"

#include <string.h>

#define AS_MASK(value) ((__typeof__(a == b))(value))
#define AS_VALUE(mask) ((__typeof__(a))(mask))
/* Not -mask: GCC 12 for AArch64 makes -1 of that in a vector of one 64-bit lane. */
#define AS_TRUTH(mask) (AS_VALUE(mask) & 1)
#define SELECT(mask, yes, no) AS_VALUE((AS_MASK(yes) & (mask)) | (AS_MASK(no) & ~(mask)))
/* Of two NaNs the CPU keeps the first operand's payload, and the compiler may swap operands. */
#define UNLESS_NAN AS_VALUE(AS_MASK(b) & (a == a))

#define LOOP(type, step_bytes, expression)                     \
    for (; bytes - at >= (step_bytes); at += (step_bytes)) {   \
        type __attribute__((vector_size(step_bytes))) a, b, c; \
                                                               \
        memcpy(&a, (const char *)left + at, sizeof a);         \
        memcpy(&b, (const char *)right + at, sizeof b);        \
        c = (expression);                                      \
        memcpy((char *)out + at, &c, sizeof c);                \
    }

#define KERNEL(name, type, expression)                                                    \
    TARGET static void name(void *out, const void *left, const void *right, size_t bytes, \
                            const struct core_reduction *self)                            \
    {                                                                                     \
        size_t at = 0;                                                                    \
                                                                                          \
        (void)self;                                                                       \
        LOOP(type, VECTOR_BYTES, expression)                                              \
        LOOP(type, sizeof(type), expression)                                              \
    }

#define ORDER_KERNELS(name, type)                 \
    KERNEL(min_##name, type, SELECT(b < a, b, a)) \
    KERNEL(max_##name, type, SELECT(b > a, b, a))

/* Signed integers share the unsigned arithmetic, which wraps. */
#define INTEGER_KERNELS(bits)                                          \
    KERNEL(sum_##bits, uint##bits##_t, (a + b))                        \
    KERNEL(prod_##bits, uint##bits##_t, (a * b))                       \
    KERNEL(land_##bits, uint##bits##_t, AS_TRUTH((a != 0) & (b != 0))) \
    KERNEL(lor_##bits, uint##bits##_t, AS_TRUTH((a | b) != 0))         \
    KERNEL(lxor_##bits, uint##bits##_t, AS_TRUTH((a != 0) ^ (b != 0))) \
    KERNEL(band_##bits, uint##bits##_t, (a & b))                       \
    KERNEL(bor_##bits, uint##bits##_t, (a | b))                        \
    KERNEL(bxor_##bits, uint##bits##_t, (a ^ b))                       \
    ORDER_KERNELS(int##bits, int##bits##_t)                            \
    ORDER_KERNELS(uint##bits, uint##bits##_t)

#define REAL_KERNELS(type)                      \
    KERNEL(sum_##type, type, (a + UNLESS_NAN))  \
    KERNEL(prod_##type, type, (a * UNLESS_NAN)) \
    ORDER_KERNELS(type, type)

/* NOLINTBEGIN(misc-redundant-expression): a == a tests for NaN */
INTEGER_KERNELS(8)
INTEGER_KERNELS(16)
INTEGER_KERNELS(32)
INTEGER_KERNELS(64)
REAL_KERNELS(float)
REAL_KERNELS(double)
/* NOLINTEND(misc-redundant-expression) */

/* One cache line at a time, and the last line from the end. */
TARGET static void copy(void *out, const void *in, size_t bytes)
{
    typedef char vector __attribute__((vector_size(VECTOR_BYTES), aligned(1), may_alias));

    for (size_t next = 0, at = 0; next < bytes; next += 64, at = core_min(next, bytes - 64)) {
#pragma GCC unroll 4
        for (size_t part = 0; part < 64; part += VECTOR_BYTES)
            *(vector *)((char *)out + at + part) = *(const vector *)((const char *)in + at + part);
    }
}

#define INTEGER_ROW(name, bits)                                                        \
    {                                                                                  \
        [CORE_SUM] = sum_##bits, [CORE_PROD] = prod_##bits, [CORE_MIN] = min_##name,   \
        [CORE_MAX] = max_##name, [CORE_LAND] = land_##bits, [CORE_LOR] = lor_##bits,   \
        [CORE_LXOR] = lxor_##bits, [CORE_BAND] = band_##bits, [CORE_BOR] = bor_##bits, \
        [CORE_BXOR] = bxor_##bits                                                      \
    }
#define REAL_ROW(type)                                                               \
    {                                                                                \
        [CORE_SUM] = sum_##type, [CORE_PROD] = prod_##type, [CORE_MIN] = min_##type, \
        [CORE_MAX] = max_##type                                                      \
    }

const struct core_kernel_form FORM = {
    .name = FORM_NAME,
    .runs_here = runs_here,
    .copy = copy,
    .kernels =
        {
            [CORE_INT8] = INTEGER_ROW(int8, 8),
            [CORE_INT16] = INTEGER_ROW(int16, 16),
            [CORE_INT32] = INTEGER_ROW(int32, 32),
            [CORE_INT64] = INTEGER_ROW(int64, 64),
            [CORE_UINT8] = INTEGER_ROW(uint8, 8),
            [CORE_UINT16] = INTEGER_ROW(uint16, 16),
            [CORE_UINT32] = INTEGER_ROW(uint32, 32),
            [CORE_UINT64] = INTEGER_ROW(uint64, 64),
            [CORE_FLOAT] = REAL_ROW(float),
            [CORE_DOUBLE] = REAL_ROW(double),
            [CORE_FLOAT_COMPLEX] = {[CORE_SUM] = sum_float},
            [CORE_DOUBLE_COMPLEX] = {[CORE_SUM] = sum_double},
        },
};
