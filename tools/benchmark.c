#include "tools/benchmark.h"

#include "core/parse.h"
#include "tools/install.h"

#include <string.h>
#include <unistd.h>

static void read_part(struct benchmark *benchmark, const char *text)
{
    int index;

    if (!benchmark->has_parts)
        tools_die("--only is a flag of `pgshim tune`");
    if (!core_parse_choice(text, (const char *const[]){"transport", "collectives", NULL}, &index))
        tools_die("--only takes transport or collectives, and not \"%.40s\"", text);
    benchmark->only = index == 0 ? BENCHMARK_TRANSPORT : BENCHMARK_COLLECTIVES;
}

void benchmark_read_flags(struct benchmark *benchmark, const struct tools_command *command,
                          int argc, char **argv)
{
    static const struct option flags[] = {
        {"output", required_argument, NULL, 'o'}, {"collectives", required_argument, NULL, 'c'},
        {"sizes", required_argument, NULL, 's'},  {"rounds", required_argument, NULL, 'r'},
        {"bench", required_argument, NULL, 'b'},  {"only", required_argument, NULL, 'O'},
        {"help", no_argument, NULL, 'h'},         {0}};

    for (int flag; (flag = tools_next_flag(command, argc, argv, "+o:c:s:h", flags)) != -1;) {
        if (flag == 'o')
            benchmark->output = optarg;
        else if (flag == 'c')
            benchmark->collectives = optarg;
        else if (flag == 's')
            benchmark->sizes = optarg;
        else if (flag == 'r')
            benchmark->rounds = optarg;
        else if (flag == 'O')
            read_part(benchmark, optarg);
        else
            benchmark->program = optarg;
    }
    benchmark->launcher = argv + optind;
    if (optind == argc)
        tools_die("no launcher; try `pgshim %s -- mpirun -n 4`", command->name);
}

char **benchmark_command(const struct benchmark *benchmark)
{
    char *flags[] = {
        "--csv",    "--collectives",   benchmark->collectives, "--sizes", benchmark->sizes,
        "--rounds", benchmark->rounds, "--buffer-max",         "64M",     NULL};

    return benchmark_command_with(benchmark, flags);
}

char **benchmark_command_with(const struct benchmark *benchmark, char *const *flags)
{
    bool names_bench = false;
    size_t count = 0, flag_count = 0;

    while (flags[flag_count])
        flag_count++;
    for (; benchmark->launcher[count]; count++)
        names_bench = strstr(basename(benchmark->launcher[count]), "pgshim-bench");
    char **argv = tools_alloc(count + 2 + flag_count, sizeof *argv);

    memcpy(argv, benchmark->launcher, count * sizeof *argv);
    if (!names_bench) {
        const char *bench =
            benchmark->program ? benchmark->program : tools_find_bench(benchmark->launcher[0]);

        if (!bench)
            tools_die(
                "pgshim-bench is not installed; rebuild with an mpicc on PATH, or give --bench");
        argv[count++] = tools_format("%s", bench);
    }
    memcpy(argv + count, flags, flag_count * sizeof *flags);
    return argv;
}
