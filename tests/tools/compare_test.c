/* The verdicts of `pgshim ab`, on fixed times. */
#include "tests/unit/unit.h"
#include "tools/compare.h"

#include <string.h>

enum { RUNS = 5 };

/* The mean is 10 s. Against the same scatter, the margin of a difference is 0.3355 s. */
static const double stock_seconds[RUNS] = {10.1, 9.8, 10.0, 10.2, 9.9};

/* Each pgshim run takes `extra_s` longer than a stock one. */
static struct comparison comparison_of(size_t runs, double extra_s)
{
    struct job *stock = tools_alloc(runs, sizeof *stock), *ours = tools_alloc(runs, sizeof *ours);

    for (size_t i = 0; i < runs; i++) {
        stock[i].wall_seconds = stock_seconds[i];
        ours[runs - 1 - i].wall_seconds = stock_seconds[i] + extra_s;
    }
    return (struct comparison){.sides = {{"stock", stock, runs}, {"pgshim", ours, runs}}};
}

static void assert_verdict(size_t runs, double extra_s, const char *word, const char *sentence)
{
    struct comparison comparison = comparison_of(runs, extra_s);
    struct page_table table = compare_table(&comparison);
    json_t *rows = page_table_json(&table);
    const char *found = json_string_value(json_object_get(json_array_get(rows, 0), "verdict"));

    assert_string_equal(found ? found : "", word);
    assert_string_equal(compare_verdict(&comparison), sentence);
    json_decref(rows);
}

static void a_narrow_interval_around_nothing_is_a_bound(void **state)
{
    (void)state;
    assert_verdict(RUNS, 1e-9, "noise",
                   "No difference larger than 3.4%: wall time changed by +0.0% (-3.4% to +3.4%, "
                   "with 99% confidence).");
    assert_verdict(RUNS, -0.15, "noise",
                   "No difference larger than 4.9%: wall time changed by -1.5% (-4.9% to +1.9%, "
                   "with 99% confidence).");
}

static void a_wider_one_asks_for_more_runs(void **state)
{
    (void)state;
    assert_verdict(RUNS, 0.32, "noise",
                   "Cannot tell yet: wall time changed by +3.2% (-0.2% to +6.6%, with 99% "
                   "confidence). About 3 more runs of each side would show a difference, or rule "
                   "out one of 5%.");
}

static void the_user_says_what_matters(void **state)
{
    struct comparison comparison = comparison_of(RUNS, -0.35);

    (void)state;
    comparison.matters = 0.1;
    assert_non_null(strstr(compare_verdict(&comparison), "less than the 10% that matters"));
    comparison = comparison_of(RUNS, -0.3);
    comparison.matters = 0.01;
    assert_non_null(strstr(compare_verdict(&comparison),
                           "About 130 more runs of each side would show a difference, or rule out "
                           "one of 1%; about 4 would do if it is as large as it seems."));
}

static void a_change_beyond_it_has_its_direction(void **state)
{
    (void)state;
    assert_verdict(RUNS, -0.35, "faster",
                   "pgshim is faster: wall time changed by -3.5% (-6.9% to -0.1%, with 99% "
                   "confidence).");
    assert_verdict(RUNS, 0.35, "slower",
                   "pgshim is slower: wall time changed by +3.5% (+0.1% to +6.9%, with 99% "
                   "confidence).");
}

static void one_run_decides_nothing(void **state)
{
    (void)state;
    assert_verdict(1, -5.05, "",
                   "Wall time changed by -50.0%, but a single run cannot tell that from noise.");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_narrow_interval_around_nothing_is_a_bound),
        cmocka_unit_test(a_wider_one_asks_for_more_runs),
        cmocka_unit_test(the_user_says_what_matters),
        cmocka_unit_test(a_change_beyond_it_has_its_direction),
        cmocka_unit_test(one_run_decides_nothing)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
