/* The kernels that take one element at a time. */
#include "core/reduce/half.h"
#include "core/reduce/kernels.h"

#include <float.h>
#include <string.h>

#define KERNEL(name, element_bytes, statement)                                      \
    static void name(void *out, const void *left, const void *right, size_t bytes,  \
                     const struct core_reduction *self)                             \
    {                                                                               \
        (void)self;                                                                 \
        for (size_t at = 0; at < bytes; at += (element_bytes)) {                    \
            const char *a = (const char *)left + at, *b = (const char *)right + at; \
            char *c = (char *)out + at;                                             \
                                                                                    \
            statement;                                                              \
        }                                                                           \
    }

#define LOAD(type, from) (*(type *)memcpy(&(type){0}, (from), sizeof(type)))
#define STORE(type, to, value) memcpy((to), &(type){value}, sizeof(type))
#define PICK(take_b, element_bytes) memmove(c, (take_b) ? b : a, (element_bytes))

/* x87 numbers fill 10 of their 16 bytes. The rest must not be whatever the stack held. */
static void store_long_double(char *to, long double value)
{
    memset(to, 0, sizeof value);
    memcpy(to, &value, LDBL_MANT_DIG == 64 ? 10 : sizeof value);
}

static void store_long_complex(char *to, long double _Complex value)
{
    store_long_double(to, __real__ value);
    store_long_double(to + sizeof(long double), __imag__ value);
}

#define LONG(from) LOAD(long double, from)
KERNEL(sum_long, sizeof(long double), store_long_double(c, LONG(a) + LONG(b)))
KERNEL(prod_long, sizeof(long double), store_long_double(c, LONG(a) * LONG(b)))
KERNEL(min_long, sizeof(long double), PICK(LONG(b) < LONG(a), sizeof(long double)))
KERNEL(max_long, sizeof(long double), PICK(LONG(b) > LONG(a), sizeof(long double)))

#define PRODUCT(type) (LOAD(type _Complex, a) * LOAD(type _Complex, b))
KERNEL(prod_float_complex, 2 * sizeof(float), STORE(float _Complex, c, PRODUCT(float)))
KERNEL(prod_double_complex, 2 * sizeof(double), STORE(double _Complex, c, PRODUCT(double)))
KERNEL(prod_long_complex, 2 * sizeof(long double), store_long_complex(c, PRODUCT(long double)))

/* A float has enough bits that rounding twice gives what rounding once would. As in the vector
 * kernels, a NaN on the left wins. */
#define WIDE(name, from) core_##name##_widen(LOAD(uint16_t, from))
#define HALF(name, op)                       \
    STORE(uint16_t, c,                       \
          core_##name##_narrow(WIDE(name, a) \
                                   op(__builtin_isnan(WIDE(name, a)) ? 0 : WIDE(name, b))))
#define HALF_KERNELS(name)                                        \
    KERNEL(sum_##name, 2, HALF(name, +))                          \
    KERNEL(prod_##name, 2, HALF(name, *))                         \
    KERNEL(min_##name, 2, PICK(WIDE(name, b) < WIDE(name, a), 2)) \
    KERNEL(max_##name, 2, PICK(WIDE(name, b) > WIDE(name, a), 2))
HALF_KERNELS(float16)
HALF_KERNELS(bfloat16)

/* Equal values go to the lower index. */
#define LOC_KERNEL(name, type, index_type, beats)                                              \
    KERNEL(name, sizeof(type) + sizeof(index_type),                                            \
           PICK(LOAD(type, b) beats LOAD(type, a) ||                                           \
                    (LOAD(type, b) == LOAD(type, a) &&                                         \
                     LOAD(index_type, b + sizeof(type)) < LOAD(index_type, a + sizeof(type))), \
                sizeof(type) + sizeof(index_type)))
#define PAIR_KERNELS(name, type, index_type)       \
    LOC_KERNEL(minloc_##name, type, index_type, <) \
    LOC_KERNEL(maxloc_##name, type, index_type, >)
PAIR_KERNELS(int16, int16_t, int32_t)
PAIR_KERNELS(int32, int32_t, int32_t)
PAIR_KERNELS(int64, int64_t, int32_t)
PAIR_KERNELS(float, float, int32_t)
PAIR_KERNELS(double, double, int32_t)
PAIR_KERNELS(long, long double, int32_t)
PAIR_KERNELS(two_floats, float, float)
PAIR_KERNELS(two_doubles, double, double)

#define REAL_ROW(name)                                                               \
    {                                                                                \
        [CORE_SUM] = sum_##name, [CORE_PROD] = prod_##name, [CORE_MIN] = min_##name, \
        [CORE_MAX] = max_##name                                                      \
    }
#define PAIR_ROW(name)                                               \
    {                                                                \
        [CORE_MINLOC] = minloc_##name, [CORE_MAXLOC] = maxloc_##name \
    }

core_kernel_table core_kernels_scalar = {
    [CORE_FLOAT16] = REAL_ROW(float16),
    [CORE_BFLOAT16] = REAL_ROW(bfloat16),
    [CORE_LONG_DOUBLE] = REAL_ROW(long),
    [CORE_FLOAT_COMPLEX] = {[CORE_PROD] = prod_float_complex},
    [CORE_DOUBLE_COMPLEX] = {[CORE_PROD] = prod_double_complex},
    [CORE_LONG_DOUBLE_COMPLEX] = {[CORE_SUM] = sum_long, [CORE_PROD] = prod_long_complex},
    [CORE_INT16_INT] = PAIR_ROW(int16),
    [CORE_INT32_INT] = PAIR_ROW(int32),
    [CORE_INT64_INT] = PAIR_ROW(int64),
    [CORE_FLOAT_INT] = PAIR_ROW(float),
    [CORE_DOUBLE_INT] = PAIR_ROW(double),
    [CORE_LONG_DOUBLE_INT] = PAIR_ROW(long),
    [CORE_FLOAT_FLOAT] = PAIR_ROW(two_floats),
    [CORE_DOUBLE_DOUBLE] = PAIR_ROW(two_doubles),
};
