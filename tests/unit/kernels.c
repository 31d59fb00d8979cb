/* The kernels: known answers, and the same bits from every form at every length and alignment. */
#include "core/reduce/kernels.h"
#include "core/reduce/half.h"
#include "shm/copy.h"
#include "tests/schedule/trial.h"
#include "tests/unit/unit.h"

#include <fenv.h>
#include <math.h>
#include <string.h>

enum { ROOM = 640 };

/* Random bytes, with many of the zeros, infinities and NaNs that tell forms apart. */
static void fill(unsigned char *out, uint64_t *seed)
{
    for (size_t at = 0; at < ROOM; at += 4) {
        static const uint32_t special[] = {0, 0, 0x80000000, 0x7ff00000, 0x7fc00001, 0xfff80002, 1};
        uint64_t noise = trial_random(seed);
        uint32_t word = noise & 1 ? special[noise / 2 % CORE_LENGTH(special)] : noise >> 32;

        memcpy(out + at, &word, 4);
    }
}

static void compare_with_one_by_one(const struct core_kernel_form *form, enum core_type type,
                                    enum core_op op, uint64_t *seed)
{
    size_t element_bytes = core_type_bytes[type];
    unsigned char left[ROOM], right[ROOM], expected[ROOM], out[ROOM + 1];

    for (size_t bytes = 0; bytes < 300; bytes += element_bytes) {
        fill(left, seed);
        fill(right, seed);
        memset(expected, 0x5a, sizeof expected);
        memset(out, 0x5a, sizeof out);
        for (size_t at = 0; at < bytes; at += element_bytes)
            core_kernels_portable.kernels[type][op](expected + at, left + at, right + at,
                                                    element_bytes, NULL);
        form->kernels[type][op](out + 1, left, right, bytes, NULL);
        assert_memory_equal(out + 1, expected, ROOM);
        form->kernels[type][op](right, left, right, bytes, NULL);
        assert_memory_equal(right, expected, bytes);
    }
}

static void check_copy(void (*copy)(void *, const void *, size_t), size_t min_bytes)
{
    unsigned char in[ROOM], out[ROOM], expected[ROOM];

    fill(in, &(uint64_t){3});
    for (size_t bytes = min_bytes; bytes < 400; bytes++) {
        size_t at = bytes * 7 % 64;

        memset(out, 0x5a, sizeof out);
        memset(expected, 0x5a, sizeof expected);
        memcpy(expected + at, in + 1, bytes);
        copy(out + at, in + 1, bytes);
        assert_memory_equal(out, expected, ROOM);
    }
}

static void check_form(const char *name)
{
    const struct core_kernel_form *const *form = core_kernel_forms;
    uint64_t seed = 1;

    while (*form && strcmp((*form)->name, name) != 0)
        form++;
    if (!*form || !(*form)->runs_here()) {
        print_message("# this CPU cannot run the %s form\n", name);
        skip();
        return;
    }
    for (enum core_type type = 0; type < CORE_TYPE_COUNT; type++)
        for (enum core_op op = 0; op < CORE_OP_COUNT; op++)
            if (core_kernels_portable.kernels[type][op])
                compare_with_one_by_one(*form, type, op, &seed);
    check_copy((*form)->copy, 64);
}

static void portable_form(void **state)
{
    (void)state;
    check_form("portable");
}

static void avx2_form_if_the_cpu_has_it(void **state)
{
    (void)state;
    check_form("avx2");
}

static void avx512_form_if_the_cpu_has_it(void **state)
{
    (void)state;
    check_form("avx512");
}

static void any_copy(void *out, const void *in, size_t bytes)
{
    shm_copy(out, in, bytes);
}

static void copies_of_every_length(void **state)
{
    (void)state;
    shm_copy_choose();
    check_copy(any_copy, 0);
    check_copy(shm_copy_uncached, 0);
    check_copy(shm_copy_string, 0);
}

#define GIVES(c_type, type, op, left, right, result)                                      \
    do {                                                                                  \
        c_type a = (left), b = (right), expected = (result), out;                         \
        core_reduce(core_reduction_find(CORE_##type, CORE_##op), &out, &a, &b, sizeof a); \
        assert_memory_equal(&out, &expected, sizeof out);                                 \
    } while (0)

static void known_answers(void **state)
{
    (void)state;
    GIVES(int8_t, INT8, SUM, 100, 100, -56);
    GIVES(uint16_t, UINT16, PROD, 65535, 65535, 1);
    GIVES(uint64_t, UINT64, MIN, 0, UINT64_MAX, 0);
    GIVES(int64_t, INT64, MIN, 0, -1, -1);
    GIVES(uint32_t, UINT32, MAX, 1, 0x80000000, 0x80000000);
    GIVES(int32_t, INT32, LAND, 2, 4, 1);
    GIVES(int32_t, INT32, LXOR, 2, 4, 0);
    GIVES(int64_t, INT64, LAND, 2, 4, 1);
    GIVES(int64_t, INT64, LOR, 0, -8, 1);
    GIVES(int64_t, INT64, LXOR, 0, 4, 1);
    GIVES(int16_t, INT16, LOR, 0, -8, 1);
    GIVES(double, DOUBLE, SUM, -0.0, -0.0, -0.0);
    GIVES(double, DOUBLE, SUM, 0x1p-1074, 0x1p-1074, 0x1p-1073);
    GIVES(uint64_t, DOUBLE, SUM, 0x7ff8000000000001, 0x7ff8000000000002, 0x7ff8000000000001);
    GIVES(uint64_t, DOUBLE, PROD, 0, 0x7ff8000000000002, 0x7ff8000000000002);
    GIVES(uint16_t, FLOAT16, SUM, 0x3c00, 0x4000, 0x4200);
    GIVES(uint16_t, FLOAT16, SUM, 0x7bff, 0x7bff, 0x7c00);
    GIVES(uint16_t, BFLOAT16, PROD, 0x4000, 0xc040, 0xc0c0);
    assert_null(core_reduction_find(CORE_DOUBLE, CORE_BAND));
    assert_null(core_reduction_find(CORE_DOUBLE_COMPLEX, CORE_MAX));
}

static void no_exception_from_unused_lanes(void **state)
{
    float left[40], right[40], out[40];

    (void)state;
    for (size_t count = 1; count < CORE_LENGTH(left); count++) {
        for (size_t i = 0; i < CORE_LENGTH(left); i++) {
            left[i] = i < count ? 1 : INFINITY;
            right[i] = i < count ? 2 : -INFINITY;
        }
        feclearexcept(FE_ALL_EXCEPT);
        core_reduce(core_reduction_find(CORE_FLOAT, CORE_SUM), out, left, right,
                    count * sizeof *out);
        assert_int_equal(fetestexcept(FE_ALL_EXCEPT), 0);
        assert_true(out[count - 1] == 3);
    }
}

/* Every finite value survives the trip, and every midpoint goes to its even neighbour. */
static void check_halves(float (*widen)(uint16_t), uint16_t (*narrow)(float), uint16_t infinity)
{
    for (uint16_t bits = 0; bits + 1 < infinity; bits++) {
        float low = widen(bits), middle = (float)(((double)low + widen(bits + 1)) / 2);

        assert_int_equal(narrow(low), bits);
        assert_int_equal(narrow(-low), bits | 0x8000);
        assert_int_equal(narrow(middle), bits + bits % 2);
        assert_int_equal(narrow(nextafterf(middle, 0)), bits);
        assert_int_equal(narrow(nextafterf(middle, INFINITY)), bits + 1);
    }
    assert_int_equal(narrow(INFINITY), infinity);
    assert_true(isinf(widen(infinity)) && isnan(widen(narrow(NAN))));
}

static void sixteen_bit_floats_round_to_nearest_even(void **state)
{
    (void)state;
    assert_true(core_float16_widen(1) == 0x1p-24F && core_float16_widen(0x7bff) == 65504);
    check_halves(core_float16_widen, core_float16_narrow, 0x7c00);
    check_halves(core_bfloat16_widen, core_bfloat16_narrow, 0x7f80);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(portable_form),
        cmocka_unit_test(avx2_form_if_the_cpu_has_it),
        cmocka_unit_test(avx512_form_if_the_cpu_has_it),
        cmocka_unit_test(copies_of_every_length),
        cmocka_unit_test(known_answers),
        cmocka_unit_test(no_exception_from_unused_lanes),
        cmocka_unit_test(sixteen_bit_floats_round_to_nearest_even),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
