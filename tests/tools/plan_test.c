/* When `pgshim ab` stops, on made-up times. */
#include "core/parse.h"
#include "tests/unit/unit.h"
#include "tools/ab/plan.h"

static enum ab_stop within(double budget_s, struct ab_progress progress)
{
    return ab_plan_next(&(struct ab_flags){.budget_s = budget_s}, &progress,
                        &(struct stats_result){0});
}

static void a_pair_starts_only_if_it_fits(void **state)
{
    struct ab_progress going = {.spent_s = 500, .longest_s = {60, 40}, .warm_up_s = 300};
    struct ab_progress warm = {.spent_s = 100, .warm_up_s = 100, .earlier_s = 1};
    struct ab_progress resumed = {.warm_ups_left = 1, .earlier_s = 100};

    (void)state;
    assert_int_equal(within(601, going), AB_GO_ON);
    assert_int_equal(within(599, going), AB_STOP_BUDGET);
    assert_int_equal(within(301, warm), AB_GO_ON);
    assert_int_equal(within(299, warm), AB_STOP_BUDGET);
    assert_int_equal(within(301, resumed), AB_GO_ON);
    assert_int_equal(within(299, resumed), AB_STOP_BUDGET);
    assert_int_equal(within(1, (struct ab_progress){.warm_ups_left = 1}), AB_GO_ON);
    assert_int_equal(within(1, (struct ab_progress){.earlier_pairs = 999, .pairs = 1}),
                     AB_STOP_LIMIT);
}

static enum ab_stop after(int runs, double change, double margin)
{
    return ab_plan_next(&(struct ab_flags){.precision = 0.01, .runs = 20},
                        &(struct ab_progress){.pairs = runs, .successes = {runs, runs}},
                        &(struct stats_result){.runs = runs, .change = {change, margin}});
}

static void only_the_width_ends_the_search(void **state)
{
    (void)state;
    assert_int_equal(after(5, 0, 0.009), AB_STOP_PRECISION);
    assert_int_equal(after(4, 0, 0.001), AB_GO_ON);
    assert_int_equal(after(19, -0.5, 0.011), AB_GO_ON);
    assert_int_equal(after(20, -0.5, 0.011), AB_STOP_RUNS);
}

static void times_are_read_as_people_and_slurm_write_them(void **state)
{
    static const struct {
        const char *text;
        double seconds;
    } good[] = {
        {"90", 90},        {"1.5h", 5400},       {"1h30m", 5400},      {" 1H 30 min 5s ", 5405},
        {"55:00", 3300},   {"1:30:00\r", 5400},  {"0-00:55:00", 3300}, {"1-12", 129600},
        {"1-0:30", 88200}, {"48:00:00", 172800}, {"500000 us", 0.5}};
    static const char *const bad[] = {"",        "1h30", "1 30m", "1:",    ":30",   "1::2",
                                      "1:2:3:4", "-5",   "1-",    "1:2-3", "1-2-3", "1-2:3:4:5",
                                      "1:30h",   "1e-3", "1: ",   "h"};
    double seconds;

    (void)state;
    for (size_t i = 0; i < CORE_LENGTH(good); i++) {
        assert_true(core_parse_seconds(good[i].text, &seconds));
        assert_true(seconds == good[i].seconds);
    }
    for (size_t i = 0; i < CORE_LENGTH(bad); i++)
        assert_false(core_parse_seconds(bad[i], &seconds));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pair_starts_only_if_it_fits),
        cmocka_unit_test(only_the_width_ends_the_search),
        cmocka_unit_test(times_are_read_as_people_and_slurm_write_them)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
