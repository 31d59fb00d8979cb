/* pgshim-bench's cases about communicators. Each is collective over the world. */
#pragma once

#include "bench/options.h"
#include "bench/timing.h"

/* Of making a communicator, so many Allreduces on it, and freeing it. */
struct bench_times bench_comms_cycle(const struct bench_options *options, bool splits, int sums);

/* Prints the table of --communicators. */
void bench_comms(const struct bench_options *options);
