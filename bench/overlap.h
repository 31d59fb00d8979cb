/* pgshim-bench --overlap: start, compute, wait. */
#pragma once

#include "bench/timing.h"

/* The timer's context is an open bench_mpi_case, of host memory and not blocking. Collective. */
struct bench_overlap bench_overlap_time(const struct bench_timer *timer);
