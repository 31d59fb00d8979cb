/* pgshim check: checks and times every route between hosts, and writes it all in one file. */
#include "core/settings.h"
#include "tools/benchmark.h"
#include "tools/child.h"
#include "tools/install.h"
#include "tools/sweep.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { ROUTE_LIMIT_S = 1800 };

static const struct route {
    const char *title;
    const char *name, *value; /* a setting beside the user's own; may be NULL */
    bool measures, needs_card;
} routes[] = {
    {"defaults", .measures = true},
    {"the MPI's link", "PGSHIM_RDMA_DEVICE", .value = "^*"},
    {"RDMA", .needs_card = true},
    {"RDMA on one port", "PGSHIM_RDMA_RAILS", "1", .needs_card = true},
    {"every rank on RDMA", "PGSHIM_ENGINE", "rdma", .needs_card = true},
    {"every rank on TCP", "PGSHIM_ENGINE", .value = "tcp"},
};

struct check {
    struct benchmark benchmark;
    FILE *file;
    const char *directory;
    bool has_card, has_failed;
    bool is_misused; /* so no other route would do better */
};

/* Returns what it printed, or NULL with the cause. All of it goes into the file. */
static char *record(const struct check *self, const char *title, struct tools_child child,
                    const char **out_failure, char **out_log)
{
    child.output = tools_format("%s/stdout", self->directory);
    child.errors = tools_format("%s/stderr", self->directory);
    child.timeout_s = ROUTE_LIMIT_S;
    child.progress = title;
    *out_failure = tools_child_run(&child, NULL);
    *out_log = tools_read(child.errors);

    char *text = tools_read(child.output);

    fprintf(self->file, "\n== %s: %s\n%s%s", title, *out_failure ? *out_failure : "passed", text,
            *out_log);
    fflush(self->file);
    return *out_failure ? NULL : text;
}

static void describe_host(const struct check *self)
{
    char *argv[] = {"/proc/self/exe", "info", NULL}, *log;
    const char *failure;

    record(self, "this host", (struct tools_child){.argv = argv}, &failure, &log);
}

static void print_speed(const struct sweep *sweep)
{
    const struct sweep_point *worst = NULL;
    double log_sum = 0, count = 0;

    for (const struct sweep_point *at = sweep->points; at < sweep->points + sweep->count; at++) {
        if (strcmp(at->engine, "mpi") == 0)
            continue;
        log_sum += log(at->stock_us / at->pgshim_us);
        count++;
        if (!worst || at->stock_us / at->pgshim_us < worst->stock_us / worst->pgshim_us)
            worst = at;
    }
    if (worst)
        printf("right; %s at %.2fx of stock MPI, and at worst %.2fx (%s, %s)\n",
               page_plain(worst->engine), exp(log_sum / count), worst->stock_us / worst->pgshim_us,
               core_coll_names[worst->coll], page_number(worst->bytes, PAGE_BYTES));
    else
        puts("right; every call went to stock MPI");
}

static void check_route(struct check *self, const struct route *route)
{
    // clang-format off
    const char *environment[] = {
        "LD_PRELOAD", tools_preload_with_shim(),
        BENCHMARK_EVERY_CALL,
        "PGSHIM_LOG", "info", "PGSHIM_MEASURE", route->measures ? "1" : "0",
        TOOLS_CHILD_NO_GUARDS,
        route->name, route->value,
        NULL};
    // clang-format on
    struct tools_child child = {benchmark_command(&self->benchmark), .environment = environment};
    const char *failure;
    struct sweep sweep = {0};
    char *log, *text = record(self, route->title, child, &failure, &log);

    if (text && !sweep_parse(&sweep, "the benchmark's output", text))
        failure = "printed no results; give only the launcher and its flags, and no program";
    else if (text && strcmp(sweep.points->engine, "stock") == 0)
        failure = "the launcher did not pass LD_PRELOAD on to the benchmark";
    else if (text && sweep.points->hosts < 2)
        failure = "ran on one host; ask the launcher for two or more";
    self->is_misused = text && failure;
    self->has_card |= strstr(log, "RDMA on ") != NULL;
    self->has_failed |= failure != NULL;
    printf("%-20s ", route->title);
    if (failure)
        printf("FAILED: %s\n", failure);
    else if (text)
        print_speed(&sweep);
    fflush(stdout);
}

static int run(int argc, char **argv)
{
    struct check self = {.benchmark = {"pgshim-check.txt", NULL, "all", "8:16M:8", .rounds = "5"}};

    benchmark_read_flags(&self.benchmark, &tools_check, argc, argv);
    tools_require(core_settings_load());
    fprintf(self.file = tools_create(self.benchmark.output), PACKAGE_STRING " check of `%s`\n",
            tools_quote(benchmark_command(&self.benchmark)));
    self.directory = tools_scratch_make(tools_scratch_local());
    describe_host(&self);
    for (size_t i = 0; i < CORE_LENGTH(routes) && !self.is_misused && !tools_child_interruption();
         i++) {
        if (self.has_card || !routes[i].needs_card)
            check_route(&self, &routes[i]);
        else
            printf("%-20s skipped: no card was taken; the file says why\n", routes[i].title);
    }
    tools_scratch_remove(self.directory);
    tools_close(self.file, self.benchmark.output);
    printf("\nAll results and logs are in %s\n", self.benchmark.output);
    return self.has_failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct tools_command tools_check = {
    .name = "check",
    .summary = "check and time every route between a cluster's hosts",
    .help =
        "usage: pgshim check [FLAG...] -- LAUNCHER [ARGUMENT...]\n"
        "Runs pgshim-bench through the launcher on each route between hosts, with every result\n"
        "checked. Prints a line for each, and writes the figures, the logs and `pgshim info`\n"
        "to one file. That names your hosts and cards. Exits with 1 if a route failed.\n\n"
        "  -o, --output FILE       the file (default: pgshim-check.txt)\n" BENCHMARK_HELP(
            "8:16M:8", "5") "\n  pgshim check -- mpirun -n 16 -H a:8,b:8\n",
    .run = run,
};
