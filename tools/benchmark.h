/* Running pgshim-bench through the user's launcher, for `tune` and `check`. */
#pragma once

#include "tools/tools.h"

/* For a child's environment: whatever the user or the site has set, pgshim takes every call that it
 * can, and writes no report. */
#define BENCHMARK_EVERY_CALL                                                                       \
    "PGSHIM_ENGINE", "auto", "PGSHIM_ROUTES", "off", "PGSHIM_COLLECTIVES", "all", "PGSHIM_REPORT", \
        "off"

struct benchmark {
    const char *output, *program; /* `program` is NULL for the one that suits the launcher */
    char *collectives, *sizes, *rounds;
    char **launcher;
    bool has_parts;                                               /* the command takes --only */
    enum { BENCHMARK_TRANSPORT = 1, BENCHMARK_COLLECTIVES } only; /* 0 for both */
};

/* The help for the flags that both commands have, after their own --output. */
#define BENCHMARK_HELP(sizes, rounds)                                                            \
    "  -c, --collectives LIST  as for pgshim-bench (default: all)\n"                             \
    "  -s, --sizes LIST        as for pgshim-bench (default: " sizes ", in buffers up to 64M)\n" \
    "      --rounds N          as for pgshim-bench (default: " rounds ")\n"                      \
    "      --bench PROGRAM     the pgshim-bench to run (default: the one for the launcher's "    \
    "MPI)\n"

/* Overrides the defaults that `benchmark` holds. */
void benchmark_read_flags(struct benchmark *benchmark, const struct tools_command *command,
                          int argc, char **argv);

/* The launcher's words, then the benchmark unless they name it, then its flags. */
char **benchmark_command(const struct benchmark *benchmark);

/* The same with other flags, which end with NULL. */
char **benchmark_command_with(const struct benchmark *benchmark, char *const *flags);
