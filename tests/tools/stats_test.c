#include "tests/unit/unit.h"
#include "tools/stats.h"

#include <math.h>
#include <stdlib.h>

static struct stats_sample sample_of(const double *values, size_t count)
{
    struct stats_sample sample = {0};

    while (count-- > 0)
        stats_add(&sample, *values++);
    return sample;
}

static void margins_are_those_of_the_tables(void **state)
{
    struct stats_sample few = sample_of((double[]){1, 2, 3, 4, 5}, 5), many = {0};

    (void)state;
    assert_true(fabs(stats_mean(&few).value - 3) < 1e-12);
    assert_true(fabs(stats_mean(&few).margin - 4.604 * sqrt(2.5 / 5)) < 1e-3);
    assert_true(fabs(stats_difference(&few, &few).margin - 3.355) < 1e-3);
    for (int i = 0; i < 21; i++)
        stats_add(&many, i);
    assert_true(fabs(stats_mean(&many).margin - 2.845 * sqrt(38.5 / 21)) < 2e-3);
}

static void one_run_has_no_margin(void **state)
{
    struct stats_sample one = sample_of((double[]){1}, 1), two = sample_of((double[]){3, 3}, 2);

    (void)state;
    assert_true(stats_difference(&one, &two).value == 2);
    assert_true(isnan(stats_difference(&one, &two).margin));
    assert_true(stats_difference(&two, &two).margin == 0);
}

/* Of 10000 comparisons of 5 runs, whose times scatter by about 2%. */
static int differences_found(double ratio)
{
    unsigned short seed[3] = {1, 2, 3};
    int found = 0;

    for (int trial = 0; trial < 10000; trial++) {
        struct stats_sample sides[2] = {0};

        for (int run = 0; run < 10; run++)
            stats_add(&sides[run % 2], (run % 2 ? ratio : 1) +
                                           0.04 * (erand48(seed) + erand48(seed) + erand48(seed)));
        struct stats_estimate gap = stats_difference(&sides[0], &sides[1]);

        found += fabs(gap.value) > gap.margin;
    }
    return found;
}

static void equal_runs_are_noise_and_others_are_not(void **state)
{
    (void)state;
    assert_in_range(differences_found(1), 30, 120);
    assert_in_range(differences_found(0.9), 9900, 10000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(margins_are_those_of_the_tables),
                                       cmocka_unit_test(one_run_has_no_margin),
                                       cmocka_unit_test(equal_runs_are_noise_and_others_are_not)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
