#include "tools/benchmark.h"

#include "tools/install.h"

#include <string.h>
#include <unistd.h>

void benchmark_read_flags(struct benchmark *benchmark, const struct tools_command *command,
                          int argc, char **argv)
{
    static const struct option flags[] = {{"output", required_argument, NULL, 'o'},
                                          {"collectives", required_argument, NULL, 'c'},
                                          {"sizes", required_argument, NULL, 's'},
                                          {"rounds", required_argument, NULL, 'r'},
                                          {"bench", required_argument, NULL, 'b'},
                                          {"help", no_argument, NULL, 'h'},
                                          {0}};

    for (int flag; (flag = tools_next_flag(command, argc, argv, "+o:c:s:h", flags)) != -1;) {
        if (flag == 'o')
            benchmark->output = optarg;
        else if (flag == 'c')
            benchmark->collectives = optarg;
        else if (flag == 's')
            benchmark->sizes = optarg;
        else if (flag == 'r')
            benchmark->rounds = optarg;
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
    bool names_bench = false;
    size_t count = 0;

    for (; benchmark->launcher[count]; count++)
        names_bench = strstr(basename(benchmark->launcher[count]), "pgshim-bench");
    char **argv = tools_alloc(count + 1 + CORE_LENGTH(flags), sizeof *argv);

    memcpy(argv, benchmark->launcher, count * sizeof *argv);
    if (!names_bench) {
        const char *bench =
            benchmark->program ? benchmark->program : tools_find_bench(benchmark->launcher[0]);

        if (!bench)
            tools_die(
                "pgshim-bench is not installed; rebuild with an mpicc on PATH, or give --bench");
        argv[count++] = tools_format("%s", bench);
    }
    memcpy(argv + count, flags, sizeof flags);
    return argv;
}
