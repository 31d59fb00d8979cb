/* pgshim-bench's cases in which the shim cannot help. */
#pragma once

#include "bench/options.h"

/* Prints the table of --overhead. Collective over the world. */
void bench_overhead(const struct bench_options *options);
