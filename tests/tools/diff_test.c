/* How `pgshim ab --diff` judges outputs. */
#include "tests/unit/unit.h"
#include "tools/diff/diff.h"
#include "tools/tools.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define RUNS(...) ((const char *[]){__VA_ARGS__, NULL})

static struct diff_rules rules;
static struct diff_result result;

static int set_rules(void **state)
{
    (void)state;
    rules = (struct diff_rules){{.relative = 1e-6, .spares_whole = true}, .any_order = true};
    return 0;
}

/* NULL, or the difference. */
static const char *judge(const char **stock, const char **pgshim)
{
    const char *paths[2][8];
    struct diff_files files[2] = {{paths[0], 0}, {paths[1], 0}};
    int fds[16], count = 0;

    for (int side = 0; side < 2; side++) {
        for (const char **text = side ? pgshim : stock; *text; text++, count++) {
            fds[count] = memfd_create("output", 0);
            assert_int_equal(write(fds[count], *text, strlen(*text)), strlen(*text));
            paths[side][files[side].count++] = tools_format("/proc/self/fd/%d", fds[count]);
        }
    }
    diff_compare(&rules, files[0], files[1], &result);
    while (count-- > 0)
        close(fds[count]);
    return result.difference;
}

static void assert_same(const char *stock, const char *pgshim)
{
    const char *difference = judge(RUNS(stock, stock), RUNS(pgshim));

    assert_string_equal(difference ? difference : "", "");
    assert_int_equal(result.uncompared_lines, 0);
}

static void assert_found(size_t line, const char *stock, const char *pgshim)
{
    assert_non_null(result.difference);
    assert_int_equal(result.line, line);
    assert_string_equal(result.stock ? result.stock : "", stock);
    assert_string_equal(result.pgshim ? result.pgshim : "", pgshim);
}

static void assert_differ(const char *stock, const char *pgshim)
{
    judge(RUNS(stock, stock), RUNS(pgshim));
    assert_found(1, stock, pgshim);
}

static void numbers_are_equal_however_written(void **state)
{
    (void)state;
    assert_same("e = 1.0D+00 2.5q-1 1.0-100 .5 -0.0", "e=1. 0.25 1E-100 +5d-1 0");
    assert_same("0.1234567+101-0.5000000E+00", "1.234567e100 -.5");
    assert_same("1.0-100.5", "1.0 -100.5");
    assert_same("NaN -Infinity +Inf nan(0x8000)", "-nan -inf INF NaNQ");
    assert_same("\xef\xbb\xbf a\t 1  \r\n\r\nb 2\r\n", "a 1\nb    2");
    assert_same("x 1.0000001 99.99999999", "x 1.0000002 100.0000000");
    assert_differ("1.0-100", "1.0-101");
    assert_differ("1.00001D0", "1.00002D0");
    assert_differ("1.5", "NaN");
    assert_differ("Inf", "-Inf");
    assert_differ("1e308", "inf");
    assert_differ("-1.5", "1.5");
    assert_differ("1e-20", "2e-20");
    assert_differ("100000000", "100000001");
    assert_differ("12345678901234567890", "12345678901234567000");
    assert_same("12345678901234567890", "+012345678901234567890");
    assert_non_null(judge(RUNS("sum 3e4567"), RUNS("sum 3e4568")));
    assert_differ("x 1.5", "x *****");
    assert_differ("info", "inf");
}

static void tolerances_add_up(void **state)
{
    (void)state;
    rules.tolerance = (struct diff_tolerance){.relative = 0.01, .absolute = 1e-9};
    assert_same("1000 1e-12 0", "1009 -3e-10 1e-9");
    assert_differ("1000", "1011");
    assert_differ("0", "2e-9");
}

static void the_first_difference_is_named(void **state)
{
    const char *stock = "a 1\r\n\r\nb 2.5\nc 3\nb 4.5\nend\n";

    (void)state;
    judge(RUNS(stock), RUNS(stock, "a 1\nb 2.5\nc 4\nb 4.6\nend", "a 1\nb 2.6\nc 3\nb 4.5\nend"));
    assert_found(3, "2.5", "2.6");
    assert_int_equal(result.run, 2);
    judge(RUNS(stock), RUNS("a 1\nc 3\nb 4.5\nend"));
    assert_found(3, "b 2.5", "");
    judge(RUNS(stock), RUNS("a 1\nb 2.5\nc 3\nb 4.5\nend\nWarning: lost atoms"));
    assert_found(6, "", "Warning: lost atoms");
    judge(RUNS(stock), RUNS(""));
    assert_found(1, "a 1", "");
}

static void what_varies_with_stock_is_listed_and_not_blamed(void **state)
{
    const char **stock = RUNS("in /tmp/qwe\nE 1.5 cpu 0.31\nok", "in /tmp/rty\nE 1.5 cpu 0.32\nok");

    (void)state;
    assert_null(judge(stock, RUNS("in /tmp/uio\nE 1.5 cpu 0.2\nok")));
    assert_int_equal(result.uncompared_lines, 2);
    assert_string_equal(result.examples[0].text, "in /tmp/qwe");
    assert_string_equal(result.examples[1].text, "E 1.5 cpu *");
    judge(stock, RUNS("in /tmp/uio\nE 1.6 cpu 0.2\nok"));
    assert_string_equal(result.doubts[0].pgshim, "1.6");
    judge(stock, RUNS("in /tmp/uio\nE 1.5 cpu NaN\nok"));
    assert_found(2, "0.31", "NaN");
    assert_non_null(judge(stock, RUNS("in /tmp/uio\nE 1.5 cpu 0.2\nok\nerror")));
    judge(RUNS("1 4.0001\n5 0.1", "1 4.0001\n5 0.2"), RUNS("1 4.0002\n5 0.3"));
    assert_found(1, "4.0001", "4.0002");
}

/* Beside a timing that varies, with so many runs of each side, and the stock warm-up. */
static void judge_runs(int runs, const char *stock, const char *pgshim)
{
    const char *texts[2][8] = {{0}};

    for (int i = 0; i <= runs; i++) {
        texts[0][i] = tools_format("%s wall 1.%d cpu 2.%d", stock, i, i);
        texts[1][i] = i < runs ? tools_format("%s wall 1.9 cpu 2.9", pgshim) : NULL;
    }
    judge(texts[0], texts[1]);
}

static void assert_doubted(const char *stock, const char *pgshim)
{
    assert_null(result.difference);
    assert_true(result.doubt_count > 0);
    assert_string_equal(result.doubts[0].stock, stock);
    assert_string_equal(result.doubts[0].pgshim, pgshim);
}

static void a_short_number_is_doubtful_until_enough_runs_differ(void **state)
{
    static const char *const cases[][4] = {
        {"T max 350.2 min 290.1", "T max 9999 min 290.1", "350.2", "9999"},
        {"Nlocal: 864 ave 871 max 857 min", "Nlocal: 864 ave 871 max 7 min", "857", "7"},
        {"l = 0 s = 0.5", "l = 7 s = 0.5", "0", "7"},
        {"[10:11:12] errors found: 0", "[10:11:12] errors found: 4711", "0", "4711"},
        {"its 85", "its 9999", "85", "9999"},
        {"31.0% CPU use", "33.5% CPU use", "31.0", "33.5"}};

    (void)state;
    for (size_t i = 0; i < CORE_LENGTH(cases); i++) {
        judge_runs(1, cases[i][0], cases[i][1]);
        assert_doubted(cases[i][2], cases[i][3]);
        judge_runs(DIFF_SURE_RUNS - 1, cases[i][0], cases[i][1]);
        assert_found(1, cases[i][2], cases[i][3]);
        /* Where nothing varies, nothing agrees by chance. */
        judge(RUNS(cases[i][0], cases[i][0]), RUNS(cases[i][1]));
        assert_found(1, cases[i][2], cases[i][3]);
    }
    judge(RUNS("85 1", "85 2", "85 3", "85 4", "85 5"), RUNS("85 1", "99 2", "85 3"));
    assert_doubted("85", "99");
    judge(RUNS("E 1.23456 0.1 0.1", "E 1.23456 0.2 0.2"), RUNS("E 1.23456 0 0", "E 1.33456 0 0"));
    assert_found(1, "1.23456", "1.33456");
}

static void a_short_timing_is_never_more_than_doubtful(void **state)
{
    (void)state;
    judge_runs(5, "Total wall time: 0:00:41", "Total wall time: 0:00:39");
    assert_doubted("41", "39");
    judge_runs(5, "took 0.02 seconds", "took 0.01 seconds");
    assert_doubted("0.02", "0.01");
    judge(RUNS("1 0.1\n2 0.2", "1 0.2\n2 0.2", "1 0.1\n2 0.2", "1 0.1\n2 0.2", "1 0.1\n2 0.2"),
          RUNS("1 0.1\n2 0.1"));
    assert_doubted("0.2", "0.1");
    assert_int_equal(result.uncompared_lines, 1);
    judge(RUNS("Sat Jan 2 23:59:57", "Sat Jan 2 23:59:58"), RUNS("Sun Jan 3 00:00:01"));
    assert_null(result.difference);
}

static void a_number_that_varies_must_stay_near(void **state)
{
    const char **energy = RUNS("E 1.23451", "E 1.23459");

    (void)state;
    assert_null(judge(energy, RUNS("E 1.23489")));
    assert_int_equal(result.doubt_count, 0);
    judge(energy, RUNS("E 1.9"));
    assert_doubted("1.23451", "1.9");
    judge(RUNS("E 1.23451", "E 1.23459", "E 1.23452", "E 1.23457", "E 1.23453"), RUNS("E 1.9"));
    assert_found(1, "1.23451", "1.9");
    judge(energy, RUNS("E inf"));
    assert_found(1, "1.23451", "inf");
    judge(energy, RUNS("E 1e30"));
    assert_found(1, "1.23451", "1e30");
    judge(RUNS("r 4.1e-16", "r 3.8e-16"), RUNS("r 3.7e+02"));
    assert_found(1, "4.1e-16", "3.7e+02");
    assert_null(judge(RUNS("r 1.5", "r nan"), RUNS("r inf")));
}

enum { RANKS = 7, STEPS = 5, LINES = RANKS * STEPS };

/* Lines that start with a time, in a random order, with sums that tie within the tolerance. */
static const char *interleaved(unsigned short *seed, int wrong_line)
{
    char *text = tools_alloc(LINES, 80), *end = text;
    int order[LINES] = {0};

    for (int i = 0; i < LINES; i++) {
        int other = (int)(nrand48(seed) % (i + 1));

        order[i] = order[other];
        order[other] = i;
    }
    for (int i = 0; i < LINES; i++)
        end += sprintf(end, "[%.4f] sum %.12f on rank %d at step %d\n", erand48(seed),
                       1 + order[i] % 3 + 1e-9 * erand48(seed) + (order[i] == wrong_line ? 0.5 : 0),
                       order[i] % RANKS, order[i] / RANKS);
    return text;
}

static void ranks_may_print_in_any_order(void **state)
{
    unsigned short seed[3] = {1, 2, 3};

    (void)state;
    for (int trial = 0; trial < 200; trial++) {
        const char **stock = RUNS(interleaved(seed, -1), interleaved(seed, -1));

        assert_null(judge(stock, RUNS(interleaved(seed, -1), interleaved(seed, -1))));
        assert_non_null(
            judge(stock, RUNS(interleaved(seed, -1), interleaved(seed, trial % LINES))));
        assert_int_equal((strtod(result.pgshim, NULL) - strtod(result.stock, NULL)) * 100 + 0.5,
                         50);
    }
}

static void a_file_keeps_its_order_unless_stock_does_not(void **state)
{
    (void)state;
    assert_same("1\n2\n3", "2\n1\n3");
    assert_int_equal(result.moved_lines, 2);
    rules.any_order = false;
    judge(RUNS("1\n2\n3", "1\n2\n3"), RUNS("2\n1\n3"));
    assert_found(1, "1", "2");
    assert_null(judge(RUNS("1\n2\n3", "3\n2\n1"), RUNS("2\n1\n3")));
    assert_int_equal(result.uncompared_lines, 0);
}

static void binary_files_go_by_bytes(void **state)
{
    (void)state;
    assert_null(judge(RUNS("\1\2 1.0", "\1\2 1.0"), RUNS("\1\2 1.0")));
    assert_true(result.is_binary && !result.obstacle);
    assert_non_null(strstr(judge(RUNS("\1\2 1.0"), RUNS("\1\2 1.00")), "byte 7 is the end"));
    assert_null(judge(RUNS("\1\2a", "\1\2b"), RUNS("\1\2c")));
    assert_non_null(result.obstacle);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(numbers_are_equal_however_written, set_rules),
        cmocka_unit_test_setup(tolerances_add_up, set_rules),
        cmocka_unit_test_setup(the_first_difference_is_named, set_rules),
        cmocka_unit_test_setup(what_varies_with_stock_is_listed_and_not_blamed, set_rules),
        cmocka_unit_test_setup(a_short_number_is_doubtful_until_enough_runs_differ, set_rules),
        cmocka_unit_test_setup(a_short_timing_is_never_more_than_doubtful, set_rules),
        cmocka_unit_test_setup(a_number_that_varies_must_stay_near, set_rules),
        cmocka_unit_test_setup(ranks_may_print_in_any_order, set_rules),
        cmocka_unit_test_setup(a_file_keeps_its_order_unless_stock_does_not, set_rules),
        cmocka_unit_test_setup(binary_files_go_by_bytes, set_rules)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
