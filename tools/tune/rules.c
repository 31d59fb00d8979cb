#include "tools/tune/rules.h"

#include "bench/point.h"
#include "core/format.h"
#include "tools/tools.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Stock wins by more than this, and than the spread of its own times. */
#define LEAST_WIN 0.03

#define RULE_FORMAT "%-22s %-6s %-11s %-9s %-9s %s"

/* Over those points, by their geometric mean. A fallback was stock MPI on both sides, which says
 * nothing about our engines. */
static bool stock_wins(const struct sweep_point *points, size_t count)
{
    double log_lead = 0;

    for (const struct sweep_point *at = points; at < points + count; at++)
        if (strcmp(at->engine, "mpi") != 0)
            log_lead += log(at->pgshim_us / (at->stock_us * (1 + fmax(LEAST_WIN, at->spread))));
    return log_lead > 0;
}

/* Half-way between two sizes, as the table counts bytes: the benchmark gives one rank's block. */
static const char *boundary(const struct sweep_point *below, const struct sweep_point *above)
{
    struct bench_point point = {.coll = below->coll,
                                .bytes = (size_t)ceil(sqrt(below->bytes * above->bytes))};

    return tools_format("%s", core_size_word(bench_call_bytes(&point, (int)below->ranks)).text);
}

static int in_order(const void *left, const void *right)
{
    const struct sweep_point *a = left, *b = right;

    if (a->coll != b->coll)
        return (int)a->coll - (int)b->coll;
    return (a->bytes > b->bytes) - (a->bytes < b->bytes);
}

void tune_rules_sort(struct sweep *sweep)
{
    qsort(sweep->points, sweep->count, sizeof *sweep->points, in_order);
}

/* A rule covers a run of sizes with one winner, or all sizes if ranks do not know each other's. */
static bool share_a_rule(const struct sweep_point *a, const struct sweep_point *b)
{
    return a->coll == b->coll &&
           (!core_coll_size_is_agreed(a->coll) || stock_wins(a, 1) == stock_wins(b, 1));
}

void tune_rules_write(FILE *file, const struct sweep *sweep)
{
    const struct sweep_point *start = sweep->points, *end = start + sweep->count;

    for (const struct sweep_point *first = start, *next = start; first < end; first = next) {
        double lowest = INFINITY, highest = 0;
        enum core_coll coll = first->coll;

        for (; next < end && share_a_rule(first, next); next++) {
            lowest = fmin(lowest, next->stock_us / next->pgshim_us);
            highest = fmax(highest, next->stock_us / next->pgshim_us);
        }
        bool stock = stock_wins(first, (size_t)(next - first));

        fprintf(file, RULE_FORMAT "%s # %s: %.2fx to %.2fx\n", core_coll_names[coll],
                page_number(first->hosts, PAGE_COUNT),
                page_number(first->ranks_per_host, PAGE_COUNT),
                first > start && first[-1].coll == coll ? boundary(first - 1, first) : "0",
                next < end && next->coll == coll ? boundary(next - 1, next) : "*",
                stock ? "stock" : "pgshim", stock ? " " : "", page_plain(first->engine), lowest,
                highest);
    }
}

void tune_rules_write_titles(FILE *file)
{
    fprintf(file, RULE_FORMAT "\n", "# collective", "hosts", "ranks/host", "from", "below",
            "route");
}

size_t tune_rules_count_stock_wins(const struct sweep *sweep)
{
    size_t wins = 0;

    for (size_t i = 0; i < sweep->count; i++)
        wins += stock_wins(&sweep->points[i], 1);
    return wins;
}
