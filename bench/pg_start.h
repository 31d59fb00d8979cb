/* What pg-bench does in place of a launcher, and of being linked to an MPI. */
#pragma once

#include "bench/pg_plan.h"

/* Runs each of the plan's local ranks in a child. Returns the exit status. */
int bench_pg_start_ranks(struct bench_pg_plan *plan, int (*run_rank)(const struct bench_pg_plan *));

/* Loads an MPI and initialises it. Without a `library`, it is the launcher's. */
int bench_pg_start_mpi(const char *library);
void bench_pg_stop_mpi(void);
