/* What pg-bench's flags ask for. */
#pragma once

#include "bench/options.h"

enum { BENCH_PG_MAX_INFLIGHT = 64, BENCH_PG_MAX_LOCAL_RANKS = 1024, BENCH_PG_CARRY_ON = -1 };

enum bench_pg_format { BENCH_PG_TABLE, BENCH_PG_TSV, BENCH_PG_CSV };

struct bench_pg_plan {
    struct bench_options options;
    const char *backend, *coordinator, *address, *mpi_library;
    int rank, size; /* or PG_AUTO */
    int local_ranks, inflight;
    bool uses_mpi, on_all_gpus;
    enum bench_pg_format format;
    struct bench_point points[BENCH_MAX_POINTS];
    size_t point_count;
};

/* Returns BENCH_PG_CARRY_ON, or the exit status after it has said why. */
int bench_pg_plan_read(struct bench_pg_plan *plan, int argc, char **argv);
