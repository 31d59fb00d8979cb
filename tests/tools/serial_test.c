#include "group/guards/serial.h"
#include "tests/unit/unit.h"

#include <float.h>
#include <math.h>

static struct group_mismatch mismatch;

/* Whether `result` passes for the inputs that follow it. */
#define PASSES(c_type, type, op, result, ...)                                                      \
    group_serial_check(core_reduction_find(type, op), (c_type[]){result}, (c_type[]){__VA_ARGS__}, \
                       sizeof(c_type), sizeof((c_type[]){__VA_ARGS__}) / sizeof(c_type),           \
                       &mismatch)

static void integers_are_exact(void **state)
{
    (void)state;
    assert_true(PASSES(int8_t, CORE_INT8, CORE_SUM, -56, 100, 100));
    assert_false(PASSES(int8_t, CORE_INT8, CORE_SUM, 127, 100, 100));
    assert_string_equal(mismatch.found, "127");
    assert_string_equal(mismatch.expected, "-56");
    assert_true(PASSES(uint64_t, CORE_UINT64, CORE_MIN, 0, UINT64_MAX, 0));
    assert_false(PASSES(uint64_t, CORE_UINT64, CORE_MIN, UINT64_MAX, UINT64_MAX, 0));
    assert_false(PASSES(int32_t, CORE_INT32, CORE_LAND, 2, 2, 2));
}

static void sums_have_a_bound(void **state)
{
    (void)state;
    assert_true(PASSES(double, CORE_DOUBLE, CORE_SUM, 0, 1e20, 1, -1e20));
    assert_true(PASSES(double, CORE_DOUBLE, CORE_SUM, 1, 1e20, 1, -1e20));
    assert_true(PASSES(double, CORE_DOUBLE, CORE_SUM, 2 + 4 * DBL_EPSILON, 1, 1));
    assert_false(PASSES(double, CORE_DOUBLE, CORE_SUM, 2 + 6 * DBL_EPSILON, 1, 1));
    assert_string_equal(mismatch.expected, "2 to within 8.9e-16");
    assert_true(PASSES(uint16_t, CORE_FLOAT16, CORE_SUM, 0x4200, 0x3c00, 0x4000)); /* 3 = 1 + 2 */
    assert_false(PASSES(uint16_t, CORE_FLOAT16, CORE_SUM, 0x4210, 0x3c00, 0x4000));
}

static void special_values(void **state)
{
    (void)state;
    assert_true(PASSES(double, CORE_DOUBLE, CORE_SUM, NAN, INFINITY, -INFINITY));
    assert_false(PASSES(double, CORE_DOUBLE, CORE_SUM, NAN, 1, 2));
    assert_false(PASSES(double, CORE_DOUBLE, CORE_SUM, 1, 1, NAN));
    assert_true(PASSES(float, CORE_FLOAT, CORE_SUM, INFINITY, FLT_MAX, FLT_MAX, -FLT_MAX));
    assert_true(PASSES(float, CORE_FLOAT, CORE_PROD, 0, 1e-30F, 1e-30F, 1e30F));
    assert_false(PASSES(float, CORE_FLOAT, CORE_PROD, 6.001F, 2, 3));
    assert_true(PASSES(double, CORE_DOUBLE, CORE_MAX, 1, 1, NAN));
    assert_false(PASSES(double, CORE_DOUBLE, CORE_MAX, 2 + 2 * DBL_EPSILON, 1, 2));
}

static void subnormals_as_zero(void **state)
{
    (void)state;
    assert_false(PASSES(double, CORE_DOUBLE, CORE_MAX, 0x1p-1070, 0x1p-1070, 0x1p-1060));
#ifdef __x86_64__
    unsigned modes = __builtin_ia32_stmxcsr();

    __builtin_ia32_ldmxcsr(modes | 0x8040);
    bool passes = PASSES(double, CORE_DOUBLE, CORE_MAX, 0x1p-1070, 0x1p-1070, 0x1p-1060);
    bool passes_normal = PASSES(double, CORE_DOUBLE, CORE_MAX, 1, 1, 2);

    __builtin_ia32_ldmxcsr(modes);
    assert_true(passes && !passes_normal);
#endif
}

static void ties_take_the_lowest_index(void **state)
{
    const struct core_reduction *maxloc = core_reduction_find(CORE_INT32_INT, CORE_MAXLOC);
    const int32_t pairs[][2] = {{5, 9}, {5, 4}, {-7, 0}};

    (void)state;
    assert_true(group_serial_check(maxloc, pairs[1], pairs, sizeof *pairs, 3, &mismatch));
    assert_false(group_serial_check(maxloc, pairs[0], pairs, sizeof *pairs, 3, &mismatch));
    assert_string_equal(mismatch.expected, "(5, 4)");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(integers_are_exact), cmocka_unit_test(sums_have_a_bound),
        cmocka_unit_test(special_values), cmocka_unit_test(subnormals_as_zero),
        cmocka_unit_test(ties_take_the_lowest_index)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
