/* pgshim tune: runs pgshim-bench through the user's launcher, and writes the route table. */
#include "bench/point.h"
#include "core/format.h"
#include "core/settings.h"
#include "core/text.h"
#include "group/routes.h"
#include "tools/benchmark.h"
#include "tools/child.h"
#include "tools/install.h"
#include "tools/sweep.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Stock wins by more than this, and than the spread of its own times. */
#define LEAST_WIN 0.03

#define RULE_FORMAT "%-22s %-6s %-11s %-9s %-9s %s"

struct tune {
    struct benchmark benchmark;
    /* The table that is there already, if any. */
    char *old_text;
    struct group_routes *old_table;
};

static void read_old_table(struct tune *tune)
{
    tools_require_writable(tune->benchmark.output);
    if (access(tune->benchmark.output, F_OK) != 0)
        return;
    tune->old_text = tools_read(tune->benchmark.output);
    if (*tune->old_text &&
        group_routes_parse(tune->benchmark.output, tools_format("%s", tune->old_text),
                           &tune->old_table) != CORE_OK)
        tools_die("will not overwrite %s", core_error_text());
}

static struct sweep measure(const struct tune *tune)
{
    char **argv = benchmark_command(&tune->benchmark);
    // clang-format off
    const char *environment[] = {
        "LD_PRELOAD", tools_preload_with_shim(),
        /* The table applies only where no engine is forced. */
        BENCHMARK_EVERY_CALL,
        "PGSHIM_MEASURE", "0",
        TOOLS_CHILD_NO_GUARDS,
        NULL};
    // clang-format on
    struct tools_child child = {.argv = argv, .environment = environment, .progress = "measuring"};
    const char *directory = tools_scratch_make(tools_scratch_local());
    struct sweep sweep;

    child.output = tools_format("%s/stdout", directory);
    child.errors = tools_format("%s/stderr", directory);
    const char *failure = tools_child_run(&child, NULL);
    char *text = failure ? NULL : tools_read(child.output);

    if (failure)
        tools_child_show_tail(child.errors);
    tools_scratch_remove(directory);
    if (failure)
        tools_die("`%s` %s", tools_quote(child.argv), failure);
    if (!sweep_parse(&sweep, "the benchmark's output", text))
        tools_die("`%s` printed no results; give only the launcher and its flags, and no program",
                  tools_quote(child.argv));
    if (sweep.points->ranks < 2)
        tools_die("the benchmark ran on one rank; ask the launcher for more, or if you did, give "
                  "--bench a pgshim-bench.NAME that was built for the launcher's MPI");
    if (strcmp(sweep.points->engine, "stock") == 0)
        tools_die("the launcher did not pass LD_PRELOAD on to the benchmark");
    return sweep;
}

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
    struct core_size_text size = core_size_text(bench_call_bytes(&point, (int)below->ranks));
    const char *unit = strchr(size.text, ' ') + 1;

    return tools_format("%.*s%.*s", (int)(unit - 1 - size.text), size.text, *unit != 'B', unit);
}

static int in_order(const void *left, const void *right)
{
    const struct sweep_point *a = left, *b = right;

    if (a->coll != b->coll)
        return (int)a->coll - (int)b->coll;
    return (a->bytes > b->bytes) - (a->bytes < b->bytes);
}

/* A rule covers a run of sizes with one winner, or all sizes if ranks do not know each other's. */
static bool share_a_rule(const struct sweep_point *a, const struct sweep_point *b)
{
    return a->coll == b->coll &&
           (!core_coll_size_is_agreed(a->coll) || stock_wins(a, 1) == stock_wins(b, 1));
}

static void write_rules(FILE *file, const struct sweep *sweep)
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

static bool is_only(struct group_range range, double value)
{
    return range.min == range.max && (double)range.min == value;
}

static bool is_replaced(const struct group_rule *rule, const struct sweep *sweep)
{
    unsigned measured = 0;

    for (size_t i = 0; i < sweep->count; i++)
        measured |= CORE_COLL_BIT(sweep->points[i].coll);
    return (rule->collectives & ~measured) == 0 && is_only(rule->hosts, sweep->points->hosts) &&
           is_only(rule->ranks_per_host, sweep->points->ranks_per_host);
}

/* Keeps the user's comments, and the rules for other shapes and collectives. */
static void write_old_lines(FILE *file, const struct tune *tune, const struct sweep *sweep)
{
    const struct group_rule *rule = tune->old_table->rules, *end = rule + tune->old_table->count;
    char *rest = tune->old_text, *line;

    for (size_t number = 1; (line = core_text_line(&rest)); number++) {
        bool is_rule = rule < end && rule->line == number;

        if (!is_rule || !is_replaced(rule, sweep))
            fprintf(file, "%s\n", line);
        rule += is_rule;
    }
}

static void write_titles(FILE *file)
{
    fprintf(file, RULE_FORMAT "\n", "# collective", "hosts", "ranks/host", "from", "below",
            "route");
}

/* In one step, as running jobs may be reading it. */
static void write_table(const struct tune *tune, const struct sweep *sweep)
{
    char *target = realpath(tune->benchmark.output, NULL);
    const char *draft = tools_format("%s.%d", target ? target : tune->benchmark.output, getpid());
    FILE *file = tools_create(draft);

    if (tune->old_table) {
        write_old_lines(file, tune, sweep);
    } else {
        fprintf(file,
                GROUP_ROUTES_MAGIC " %d\n"
                                   "# For PGSHIM_ROUTES. The first rule that matches a call "
                                   "decides; see pgshim-routes(5).\n"
                                   "# After each measured rule: pgshim's engine, and its speed as "
                                   "a multiple of stock's.\n",
                GROUP_ROUTES_FORMAT);
        write_titles(file);
    }
    write_rules(file, sweep);
    tools_close(file, draft);
    if (rename(draft, target ? target : tune->benchmark.output) != 0)
        tools_die("cannot rename %s: %m", draft);
    free(target);
}

static int run(int argc, char **argv)
{
    struct tune tune = {.benchmark = {"pgshim.routes", NULL, "all", "8:32M:4", .rounds = "7"}};
    size_t wins = 0;

    benchmark_read_flags(&tune.benchmark, &tools_tune, argc, argv);
    tools_require(core_settings_load());
    read_old_table(&tune);
    struct sweep sweep = measure(&tune);

    qsort(sweep.points, sweep.count, sizeof *sweep.points, in_order);
    write_table(&tune, &sweep);
    write_titles(stdout);
    write_rules(stdout, &sweep);
    for (size_t i = 0; i < sweep.count; i++)
        wins += stock_wins(&sweep.points[i], 1);
    char *path = realpath(tune.benchmark.output, NULL);

    printf("\nStock MPI wins at %zu of %zu points. To use the table:\n  export PGSHIM_ROUTES=%s\n",
           wins, sweep.count, tools_quote((char *[]){path, NULL}));
    free(path);
    free(tune.old_table);
    return EXIT_SUCCESS;
}

const struct tools_command tools_tune = {
    .name = "tune",
    .summary = "measure this cluster, and write a route table",
    .help =
        "usage: pgshim tune [FLAG...] -- LAUNCHER [ARGUMENT...]\n"
        "Runs pgshim-bench through the launcher, and writes a table for PGSHIM_ROUTES that leaves\n"
        "to stock MPI what stock MPI does faster. Run it once for each number of hosts and of\n"
        "ranks a host: it replaces the rules for that shape, and keeps the rest of the file.\n"
        "A collective in which each rank knows only its own sizes, such as Alltoallv, gets one\n"
        "rule for all sizes.\n\n"
        "  -o, --output FILE       the table (default: pgshim.routes)\n" BENCHMARK_HELP(
            "8:32M:4", "7") "\n"
                            "  pgshim tune -- mpirun -n 64 --hostfile hosts\n",
    .run = run,
};
