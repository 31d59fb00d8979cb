/* pgshim-bench's results on stdout, as a table or as CSV. No MPI. */
#pragma once

#include "bench/point.h"
#include "bench/timing.h"

/* `pgshim report` and `pgshim tune` read this. New columns go at the end. */
#define BENCH_CSV_HEADER                                                                          \
    "collective,type,op,in_place,ranks,hosts,bytes,stock_us,pgshim_us,ratio,spread,bus_gb_per_s," \
    "engine,ranks_per_host"

struct bench_output {
    bool csv;
    bool has_overlap; /* the rows come from bench_output_overlap_row */
    int ranks, hosts;
    int ranks_per_host; /* of the fullest host */
    /* So far: */
    size_t points;
    double log_ratio_sum, lowest_ratio;
};

void bench_output_begin(const struct bench_output *output);
void bench_output_row(struct bench_output *output, const struct bench_point *point,
                      const struct bench_times *times, const char *engine);
void bench_output_overlap_row(struct bench_output *output, const struct bench_point *point,
                              const struct bench_overlap *overlap, const char *engine);
void bench_output_end(const struct bench_output *output);
