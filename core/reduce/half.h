/* float16 and bfloat16, as their 16 bits. Narrowing rounds to nearest, ties to even. */
#pragma once

#include <stdint.h>

union core_float_bits {
    float value;
    uint32_t bits;
};

static inline float core_bfloat16_widen(uint16_t half)
{
    return (union core_float_bits){.bits = (uint32_t)half << 16}.value;
}

/* value / 2^shift, rounded. */
static inline uint32_t core_half_round(uint32_t value, unsigned shift)
{
    return (value + (1U << (shift - 1)) - 1 + ((value >> shift) & 1)) >> shift;
}

static inline uint16_t core_bfloat16_narrow(float value)
{
    uint32_t bits = (union core_float_bits){.value = value}.bits;

    if ((bits & 0x7fffffff) > 0x7f800000)
        return (uint16_t)(bits >> 16 | 0x40);
    return (uint16_t)core_half_round(bits, 16);
}

static inline float core_float16_widen(uint16_t half)
{
    uint32_t magnitude = half & 0x7fffU;
    union core_float_bits wide = {.bits = (magnitude << 13) + ((127U - 15) << 23)};

    if (magnitude >= 0x7c00)
        wide.bits |= 0x7f800000;
    else if (magnitude < 0x400)
        wide.value = (float)magnitude * 0x1p-24F;
    wide.bits |= (half & 0x8000U) << 16;
    return wide.value;
}

static inline uint16_t core_float16_narrow(float value)
{
    uint32_t bits = (union core_float_bits){.value = value}.bits;
    uint32_t magnitude = bits & 0x7fffffff, exponent = magnitude >> 23, half = 0;

    if (magnitude > 0x7f800000)
        half = 0x7e00 | (magnitude >> 13 & 0x3ff);
    else if (exponent > 127 + 15)
        half = 0x7c00;
    else if (exponent >= 127 - 14)
        half = core_half_round(magnitude - ((127U - 15) << 23), 13);
    else if (exponent >= 127 - 25)
        half = core_half_round((magnitude & 0x7fffff) | 0x800000, 126 - exponent);
    return (uint16_t)((bits >> 16 & 0x8000) | half);
}
