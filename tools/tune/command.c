/* pgshim tune: runs pgshim-bench through the user's launcher, and writes the route table. */
#include "core/settings.h"
#include "tools/tune/launch.h"
#include "tools/tune/rules.h"
#include "tools/tune/table.h"

#include <stdlib.h>
#include <string.h>

/* On the transport that jobs will have, since stock MPI's collectives gain from it too. */
static struct sweep measure_routes(const struct benchmark *benchmark,
                                   const struct mpi_tuning *tuning)
{
    struct tune_launch launch = {
        .argv = benchmark_command(benchmark),
        .transport = tuning->transport ? tools_format("%s", mpi_tuning_text(tuning).text) : "off",
        .progress = "timing the collectives"};
    struct sweep sweep;

    tune_launch(&launch);
    if (launch.failure)
        tools_die("`%s` %s", tools_quote(launch.argv), launch.failure);
    if (!sweep_parse(&sweep, "the benchmark's output", launch.output))
        tools_die("`%s` printed no results; give only the launcher and its flags, and no program",
                  tools_quote(launch.argv));
    if (sweep.points->ranks < 2)
        tools_die("the benchmark ran on one rank; ask the launcher for more, or if you did, give "
                  "--bench a pgshim-bench.NAME that was built for the launcher's MPI");
    if (strcmp(sweep.points->engine, "stock") == 0)
        tools_die("the launcher did not pass LD_PRELOAD on to the benchmark");
    tune_rules_sort(&sweep);
    return sweep;
}

static int run(int argc, char **argv)
{
    struct benchmark benchmark = {"pgshim.routes", NULL,          "all",
                                  "8:32M:4",       .rounds = "7", .has_parts = true};
    struct tune_transport transport = {0};
    struct sweep sweep = {0};

    benchmark_read_flags(&benchmark, &tools_tune, argc, argv);
    tools_require(core_settings_load());
    struct tune_table table = tune_table_open(benchmark.output);

    if (benchmark.only != BENCHMARK_COLLECTIVES)
        transport = tune_transport_find(&benchmark);
    if (benchmark.only != BENCHMARK_TRANSPORT)
        sweep = measure_routes(&benchmark, &transport.winner);
    else if (!transport.mpi)
        tools_die("nothing was timed, so %s is left as it is", benchmark.output);
    tune_table_write(&table, &sweep, &transport);
    if (sweep.count > 0) {
        tune_rules_write_titles(stdout);
        tune_rules_write(stdout, &sweep);
        printf("\nStock MPI wins at %zu of %zu points. ", tune_rules_count_stock_wins(&sweep),
               sweep.count);
    }
    char *path = realpath(benchmark.output, NULL);

    printf("To use the table:\n  export PGSHIM_ROUTES=%s\n", tools_quote((char *[]){path, NULL}));
    free(path);
    return EXIT_SUCCESS;
}

const struct tools_command tools_tune = {
    .name = "tune",
    .summary = "measure this cluster, and write a route table with settings for its MPI",
    .help =
        "usage: pgshim tune [FLAG...] -- LAUNCHER [ARGUMENT...]\n"
        "Runs pgshim-bench through the launcher, and writes a table for PGSHIM_ROUTES. It holds\n"
        "settings that make the MPI's own messages faster inside a host, if any do, and leaves\n"
        "to stock MPI the collectives that stock MPI does faster. Run it once for each MPI, and\n"
        "number of hosts and of ranks a host: it replaces the lines for that shape, and keeps\n"
        "the rest of the file. The transport takes some dozens of short jobs.\n"
        "A collective in which each rank knows only its own sizes, such as Alltoallv, gets one\n"
        "rule for all sizes.\n\n"
        "  -o, --output FILE       the table (default: pgshim.routes)\n"
        "      --only PART         time only the transport, or only the "
        "collectives\n" BENCHMARK_HELP("8:32M:4",
                                       "7") "\n"
                                            "  pgshim tune -- mpirun -n 64 --hostfile hosts\n",
    .run = run,
};
