#include "tests/tools/tables.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define HEAD "pgshim-routes 1\n"

static bool is_stock(const struct group_routes *table, size_t hosts, size_t width,
                     enum core_coll coll, size_t bytes)
{
    struct group_routes *rules;

    assert_int_equal(group_routes_select(table, hosts, width, &rules), CORE_OK);
    bool stock = rules && group_routes_say_stock(rules, coll, bytes);

    free(rules);
    return stock;
}

static void first_match_decides(void **state)
{
    struct group_routes *table = parse(HEAD "bcast 4 * 0 * pgshim\n* 2-8 16- 1K 2K stock\n");

    (void)state;
    assert_true(is_stock(table, 2, 16, CORE_BCAST, 1024));
    assert_true(is_stock(table, 8, 500, CORE_BCAST, 2047));
    assert_true(is_stock(table, 4, 16, CORE_REDUCE, 1024));
    assert_false(is_stock(table, 4, 16, CORE_BCAST, 1024));
    assert_false(is_stock(table, 2, 16, CORE_BCAST, 1023));
    assert_false(is_stock(table, 2, 16, CORE_BCAST, 2048));
    assert_false(is_stock(table, 9, 16, CORE_BCAST, 1024));
    assert_false(is_stock(table, 2, 15, CORE_BCAST, 1024));
    free(table);
}

static void digest_follows_meaning(void **state)
{
    static const char *const others[] = {HEAD,
                                         HEAD "reduce 1 2 0 8K stock",
                                         HEAD "bcast 1-2 2 0 8K stock",
                                         HEAD "bcast 1 3 0 8K stock",
                                         HEAD "bcast 1 2 1 8K stock",
                                         HEAD "bcast 1 2 0 9K stock",
                                         HEAD "bcast 1 2 0 8K pgshim"};
    uint64_t clean = digest_of(HEAD "bcast 1 2 0 8K stock\n");

    (void)state;
    assert_int_equal(clean, digest_of("#\r\rPGSHIM-routes,1,,\r\"BCAST\";1-1;2;*;8192;MPI#x"));
    for (size_t i = 0; i < CORE_LENGTH(others); i++)
        assert_int_not_equal(clean, digest_of(others[i]));
}

static void errors_name_line_and_cause(void **state)
{
    (void)state;
    assert_refused("# nothing\n", "file is empty");
    assert_refused("{\"format\": 1}", "line 1: not a route table");
    assert_refused("\r\npgshim-routes 3\r\n", "line 2: format 3 is from a newer pgshim");
    assert_refused(HEAD "bcast 1 2 0", "truncated");
    assert_refused(HEAD "bcast 1 2 0 8 KiB stock", "this has more");
    assert_refused(HEAD "\nigather 1 2 0 * stock", "line 3: \"igather\" is not a collective");
    assert_refused(HEAD "bcast 8-2 2 0 * stock", "\"8-2\" is not a number of hosts");
    assert_refused(HEAD "bcast 1 0 0 * stock", "\"0\" is not a number of ranks");
    assert_refused(HEAD "bcast 1 2 8.192 * stock", "\"8.192\" is not a size");
    assert_refused(HEAD "bcast 1 2 8K 4K stock", "\"4K\" is not a size above");
    assert_refused(HEAD "bcast 1 2 0 * sto", "\"sto\" is not a route");
}

static void only_agreed_sizes_have_rules(void **state)
{
    static const char *const unsized[] = {
        "alltoallv",         "alltoallw",          "gatherv",
        "scatterv",          "neighbor_allgather", "neighbor_allgatherv",
        "neighbor_alltoall", "neighbor_alltoallv", "neighbor_alltoallw"};
    char text[128], cause[128];

    (void)state;
    for (size_t i = 0; i < CORE_LENGTH(unsized); i++) {
        snprintf(cause, sizeof cause,
                 "line 2: no size is known to all ranks of %s, so its rule must go from 0 to *",
                 unsized[i]);
        snprintf(text, sizeof text, HEAD "%s * * 0 8K stock", unsized[i]);
        assert_refused(text, cause);
        snprintf(text, sizeof text, HEAD "%s * * 8K * pgshim", unsized[i]);
        assert_refused(text, cause);
        snprintf(text, sizeof text, HEAD "%s * * 0 * stock", unsized[i]);
        digest_of(text);
    }
    digest_of(HEAD "gather * * 0 8K stock\nscatter * * 8K * stock\n"
                   "scan * * 1K 8K stock\nexscan * * 1K 8K stock\n* * * 1K 8K stock\n");
}

/* Its rule starts at 1 byte, but the other ranks may have data. */
static void an_empty_rank_goes_with_the_others(void **state)
{
    struct group_routes *table = parse(HEAD "* * * 1 * stock\n");

    (void)state;
    assert_true(is_stock(table, 1, 2, CORE_ALLTOALLV, 0));
    assert_true(is_stock(table, 1, 2, CORE_ALLTOALLV, 4096));
    free(table);
}

static void rules_have_a_limit(void **state)
{
    (void)state;
    assert_limit(HEAD, "* * * 0 * stock\n", GROUP_ROUTES_MAX_RULES, "the limit is 4096 rules");
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(first_match_decides),
                                       cmocka_unit_test(digest_follows_meaning),
                                       cmocka_unit_test(errors_name_line_and_cause),
                                       cmocka_unit_test(only_agreed_sizes_have_rules),
                                       cmocka_unit_test(an_empty_rank_goes_with_the_others),
                                       cmocka_unit_test(rules_have_a_limit)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
