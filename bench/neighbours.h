/* pgshim-bench --neighbours: point-to-point messages on a ring, as `pgshim tune` compares them. */
#pragma once

#include "bench/options.h"

/* Collective. Rank 0 prints the CSV of bench/figures.h. */
void bench_neighbours(const struct bench_options *options);
