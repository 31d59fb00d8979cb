/* Inputs at the ends of each type's range, and the check of their mean. */
#pragma once

#include <math.h>
#include <pg.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

static const struct mean_type {
    DATATYPE datatype;
    int bits, fraction_bits; /* of an integer, 0 */
    bool is_signed;
} mean_types[] = {
    {DT_INT8, 8, 0, true},      {DT_INT16, 16, 0, true},   {DT_INT32, 32, 0, true},
    {DT_INT64, 64, 0, true},    {DT_UINT8, 8, 0, false},   {DT_UINT16, 16, 0, false},
    {DT_UINT32, 32, 0, false},  {DT_UINT64, 64, 0, false}, {DT_FLOAT16, 16, 10, true},
    {DT_BFLOAT16, 16, 7, true}, {DT_FLOAT, 32, 23, true},  {DT_DOUBLE, 64, 52, true},
};

enum { MEAN_TYPE_COUNT = 12, MEAN_FLOAT = 10, MEAN_DOUBLE = 11 };

struct mean_case {
    const struct mean_type *type;
    size_t count;
    enum { EXTREMES, NO_LARGE_VALUE, LARGE_AT_THE_END } values; /* the last: on rank 1 and up */
};

/* An element's bits. */
static inline uint64_t mean_input(struct mean_case test, int rank, size_t index)
{
    const struct mean_type *type = test.type;
    uint64_t top = (uint64_t)1 << (type->bits - 1), sign = type->is_signed ? top : 0;
    uint64_t largest =
        ((top | (top - 1)) ^ sign) - (((uint64_t)1 << type->fraction_bits) & ~(uint64_t)1);
    uint64_t random = (index * 64 + (uint64_t)rank + 1) * 0x9e3779b97f4a7c15U;

    random = ((random ^ random >> 29) * 0xbf58476d1ce4e5b9U) >> (64 - type->bits);
    if (type->fraction_bits && (random & ~sign) > largest)
        random ^= top >> 1;
    if (test.values == LARGE_AT_THE_END && index == test.count - 1 && rank > 0)
        return largest;
    if (test.values != EXTREMES)
        return index % 3 == 0 ? 1 : random & ~(top >> 1);

    const uint64_t kinds[] = {largest,
                              1,
                              type->fraction_bits ? largest | sign : sign,
                              rank % 2 ? largest | sign : largest - (uint64_t)rank,
                              sign | (1 + (uint64_t)rank * 2),
                              rank == 0 ? largest : 3,
                              random};
    return kinds[index % 7];
}

static inline long double mean_real(const struct mean_type *type, uint64_t bits)
{
    int exponent_bits = type->bits - 1 - type->fraction_bits;
    int exponent = (int)(bits >> type->fraction_bits & ((1U << exponent_bits) - 1));
    uint64_t unit = (uint64_t)1 << type->fraction_bits;
    long double value = exponent == (1 << exponent_bits) - 1
                            ? NAN
                            : ldexpl((long double)((bits & (unit - 1)) | (exponent ? unit : 0)),
                                     (exponent ? exponent : 1) + 1 - (1 << (exponent_bits - 1)) -
                                         type->fraction_bits);

    return bits >> (type->bits - 1) ? -value : value;
}

static inline __int128 mean_integer(const struct mean_type *type, uint64_t bits)
{
    bool is_negative = type->is_signed && bits >> (type->bits - 1);

    return (__int128)bits - (is_negative ? (__int128)1 << type->bits : 0);
}

/* Integers are exact. A float may be off by the roundings of a sum in float or double, and by one
 * to its own type. */
static inline bool mean_is_right(struct mean_case test, int size, size_t index, const void *element)
{
    const struct mean_type *type = test.type;
    long double sum = 0, magnitude = 0;
    __int128 whole_sum = 0;
    uint64_t got = 0;

    memcpy(&got, element, (size_t)type->bits / 8);
    for (int rank = 0; rank < size; rank++) {
        uint64_t bits = mean_input(test, rank, index);
        long double value = type->fraction_bits ? mean_real(type, bits) : 0;

        whole_sum += mean_integer(type, bits);
        sum += value;
        magnitude += fabsl(value);
    }
    if (!type->fraction_bits)
        return mean_integer(type, got) == whole_sum / size;
    return fabsl(mean_real(type, got) - sum / size) <=
           ldexpl(magnitude, type->bits == 64 ? -53 : -24) +
               ldexpl(fabsl(sum / size), -type->fraction_bits - 1) + mean_real(type, 1) * 0.51L;
}

static inline void mean_fill(struct mean_case test, int rank, char *buffer)
{
    size_t bytes = (size_t)test.type->bits / 8;

    for (size_t index = 0; index < test.count; index++)
        memcpy(buffer + index * bytes, &(uint64_t){mean_input(test, rank, index)}, bytes);
}

/* `result` holds the elements from `first` on. Of many, it checks both ends and a sample. */
static inline bool mean_all_right(struct mean_case test, int size, size_t first, size_t count,
                                  const char *result)
{
    size_t bytes = (size_t)test.type->bits / 8;

    for (size_t at = 0; at < count; at += at < 100 || at + 200 > count ? 1 : 101)
        if (!mean_is_right(test, size, first + at, result + at * bytes))
            return false;
    return true;
}
