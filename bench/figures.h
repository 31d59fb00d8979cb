/* The CSV of `pgshim-bench --neighbours`, which `pgshim tune` reads: a figure on each line. */
#pragma once

#include <stdio.h>

/* A time has the distance of bench/pair.h, or 0 if that changed meanwhile. */
#define BENCH_FIGURES_HEADER "unit,figure,bytes,value,distance_ns"
#define BENCH_SAME_DISTANCE 1.6 /* as a factor */

/* The units. */
#define BENCH_MICROSECONDS "us"   /* for one exchange */
#define BENCH_MESSAGES "messages" /* that got through: see bench/leeway.h */
#define BENCH_PERCENT "percent"   /* of a host's memory */

/* The two ways in which most programs exchange. */
#define BENCH_FIGURE_SEND "send"
#define BENCH_FIGURE_SENDRECV "sendrecv"

/* Lines before the header start with these. */
#define BENCH_LABEL_MPI "# mpi: "
#define BENCH_LABEL_RANKS "# ranks a host: "
#define BENCH_LABEL_TUNED "# tuned: "       /* what the shim has set */
#define BENCH_LABEL_UNTUNED "# not tuned: " /* or why it has not */

static inline void bench_figure_print(const char *unit, const char *name, size_t bytes,
                                      double value, double distance_ns)
{
    printf("%s,%s,%zu,%.6g,%.0f\n", unit, name, bytes, value, distance_ns);
}
