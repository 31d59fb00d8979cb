/* The intervals of `pgshim ab`: against the tables, and by seeded simulation. */
#include "tests/unit/unit.h"
#include "tools/stats.h"

#include <math.h>
#include <stdlib.h>

enum { TRIALS = 10000, MAX_BATCHES = 1000 };

static struct stats_sample sample_of(const double *values, size_t count)
{
    struct stats_sample sample = {0};

    while (count-- > 0)
        stats_add(&sample, *values++);
    return sample;
}

static struct stats_result compare_two(struct stats_sample before, struct stats_sample after)
{
    return stats_compare(&(struct stats_batch){{before, after}}, 1, false);
}

static void margins_are_those_of_the_tables(void **state)
{
    struct stats_sample few = sample_of((double[]){1, 2, 3, 4, 5}, 5), many = {0};
    struct stats_result result = compare_two(few, few);

    (void)state;
    assert_true(fabs(result.sides[0].value - 3) < 1e-12);
    assert_true(fabs(result.sides[0].margin - 4.604 * sqrt(2.5 / 5)) < 1e-3);
    assert_true(fabs(result.change.margin - 3.355 / 3) < 1e-3);
    for (int i = 0; i < 21; i++)
        stats_add(&many, i);
    assert_true(fabs(compare_two(few, many).sides[1].margin - 2.845 * sqrt(38.5 / 21)) < 2e-3);
}

static void one_run_has_no_margin(void **state)
{
    struct stats_sample one = sample_of((double[]){1}, 1), two = sample_of((double[]){3, 3}, 2);

    (void)state;
    assert_true(compare_two(one, two).change.value == 2);
    assert_true(isnan(compare_two(one, two).change.margin));
    assert_true(compare_two(two, two).change.margin == 0);
}

/* Runs with normal scatter, in batches whose speeds differ by up to a factor of two. */
struct experiment {
    double change, scatter;
    struct stats_batch batches[MAX_BATCHES];
    size_t count;
    double speed;
};

static unsigned short seed[3];

static int sow(void **state)
{
    (void)state;
    seed[0] = 1, seed[1] = 2, seed[2] = 3;
    return 0;
}

static void new_batch(struct experiment *experiment)
{
    assert_true(experiment->count < MAX_BATCHES);
    experiment->batches[experiment->count++] = (struct stats_batch){0};
    experiment->speed = 1 + erand48(seed);
}

static void run(struct experiment *experiment, int before, int after)
{
    for (int i = 0; i < before + after; i++) {
        double normal = sqrt(-2 * log(1 - erand48(seed))) * cos(2 * M_PI * erand48(seed));

        stats_add(&experiment->batches[experiment->count - 1].sides[i >= before],
                  experiment->speed *
                      (1 + (i >= before) * experiment->change + experiment->scatter * normal));
    }
}

static struct stats_result result_of(const struct experiment *experiment, bool is_sequential)
{
    return stats_compare(experiment->batches, experiment->count, is_sequential);
}

/* In how many trials a difference shows. `runs` has those of each side in each batch. */
static int differences_found(double change, const int (*runs)[2], size_t batches)
{
    struct experiment experiment = {.change = change, .scatter = 0.02};
    int found = 0;

    for (int trial = 0; trial < TRIALS; trial++) {
        for (experiment.count = 0; experiment.count < batches;) {
            new_batch(&experiment);
            run(&experiment, runs[experiment.count - 1][0], runs[experiment.count - 1][1]);
        }
        struct stats_estimate gap = result_of(&experiment, false).change;

        found += fabs(gap.value) > gap.margin;
    }
    return found;
}

static void equal_runs_are_noise_and_others_are_not(void **state)
{
    (void)state;
    assert_in_range(differences_found(0, (const int[][2]){{5, 5}}, 1), 30, 120);
    assert_in_range(differences_found(-0.1, (const int[][2]){{5, 5}}, 1), 9900, TRIALS);
}

static void a_shift_between_batches_neither_fakes_nor_hides(void **state)
{
    static const int lopsided[][2] = {{6, 2}, {1, 5}, {3, 0}, {2, 2}};
    static const int pairs[][2] = {{1, 1}, {1, 1}, {1, 1}, {1, 1}, {1, 1}, {1, 1}, {1, 1}, {1, 1}};

    (void)state;
    assert_in_range(differences_found(0, lopsided, CORE_LENGTH(lopsided)), 30, 130);
    assert_in_range(differences_found(0, pairs, CORE_LENGTH(pairs)), 30, 130);
    assert_in_range(differences_found(-0.08, lopsided, CORE_LENGTH(lopsided)), 9900, TRIALS);
    assert_in_range(differences_found(-0.08, pairs, CORE_LENGTH(pairs)), 9900, TRIALS);
}

static int false_alarms(double margin, int pairs_a_batch)
{
    struct experiment experiment = {.scatter = 0.01};
    int alarms = 0;

    for (int trial = 0; trial < TRIALS; trial++) {
        struct stats_result result = {0};

        experiment.count = 0;
        for (int pair = 0; !stats_is_narrow(&result, margin); pair++) {
            if (pair % pairs_a_batch == 0)
                new_batch(&experiment);
            run(&experiment, 1, 1);
            result = result_of(&experiment, true);
        }
        alarms += fabs(result.change.value) > result.change.margin;
    }
    return alarms;
}

/* One in a hundred is 100, give or take 10. With no allowance for stopping, it is up to 190. */
static void stopping_keeps_the_confidence(void **state)
{
    (void)state;
    assert_in_range(false_alarms(0.007, 1000), 50, 120);
    assert_in_range(false_alarms(0.011, 1000), 20, 120);
    assert_in_range(false_alarms(0.010, 4), 20, 120);
    assert_in_range(false_alarms(0.011, 1), 10, 120);
}

/* After five pairs that cannot tell, a second batch has `factor` times the runs that were advised.
 * Returns the percentage that can tell then. */
static int known_after(double change, double scatter, double factor, bool to_confirm)
{
    struct experiment experiment = {.change = change, .scatter = scatter};
    int known = 0;

    for (int trial = 0; trial < 1000;) {
        experiment.count = 0;
        new_batch(&experiment);
        run(&experiment, 5, 5);
        struct stats_result result = result_of(&experiment, false);
        double to_know = stats_runs_to_know(&result, 0.05);
        double advice = to_confirm ? fmin(to_know, stats_runs_to_confirm(&result)) : to_know;

        if (stats_find(result.change, 0.05) != STATS_UNKNOWN)
            continue;
        new_batch(&experiment);
        run(&experiment, (int)ceil(factor * advice), (int)ceil(factor * advice));
        known += stats_find(result_of(&experiment, false).change, 0.05) != STATS_UNKNOWN;
        trial++;
    }
    return known / 10;
}

/* Half of what matters is the change that is hardest to place. */
static void the_advised_runs_are_enough_and_not_far_too_many(void **state)
{
    (void)state;
    assert_in_range(known_after(0, 0.04, 1, false), 88, 98);
    assert_in_range(known_after(0, 0.08, 1, false), 85, 96);
    assert_in_range(known_after(0.025, 0.04, 1, false), 78, 92);
    assert_in_range(known_after(0, 0.08, 0.5, false), 40, 70);
    assert_in_range(known_after(0.025, 0.04, 0.5, false), 40, 65);
    assert_in_range(known_after(-0.15, 0.08, 1, true), 75, 98);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(margins_are_those_of_the_tables),
        cmocka_unit_test(one_run_has_no_margin),
        cmocka_unit_test_setup(equal_runs_are_noise_and_others_are_not, sow),
        cmocka_unit_test_setup(a_shift_between_batches_neither_fakes_nor_hides, sow),
        cmocka_unit_test_setup(stopping_keeps_the_confidence, sow),
        cmocka_unit_test_setup(the_advised_runs_are_enough_and_not_far_too_many, sow)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
