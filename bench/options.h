/* The flags that the benchmarks share, and the points that they stand for. No MPI. */
#pragma once

#include "bench/point.h"
#include "core/status.h"
#include "core/vendor.h"

#include <getopt.h>

enum { BENCH_MAX_SIZES = 64, BENCH_MAX_POINTS = CORE_COLL_COUNT * BENCH_MAX_SIZES };

struct bench_options {
    unsigned collectives;
    size_t sizes_bytes[BENCH_MAX_SIZES];
    size_t size_count; /* 0 for the default sizes */
    enum bench_form form;
    enum core_type type;
    enum core_op op;
    bool is_user_op, in_place, csv, on_gpu, overlap;
    enum core_vendor vendor;
    int peers; /* 0 unless given */
    int rounds;
    double batch_s;
};

/* The 33-point sweep. */
extern const struct bench_options bench_default_options;

/* For getopt_long. A program adds its own flags after them. */
#define BENCH_SHORT_OPTIONS "c:s:t:o:i"
// clang-format off
#define BENCH_LONG_OPTIONS                         \
    {"collectives", required_argument, NULL, 'c'}, \
    {"sizes", required_argument, NULL, 's'},       \
    {"type", required_argument, NULL, 't'},        \
    {"op", required_argument, NULL, 'o'},          \
    {"in-place", no_argument, NULL, 'i'},          \
    {"memory", required_argument, NULL, 'M'},      \
    {"csv", no_argument, NULL, 'C'},               \
    {"rounds", required_argument, NULL, 'R'},      \
    {"batch", required_argument, NULL, 'B'}
// clang-format on

extern const char bench_options_help[];

/* Takes what getopt_long returned, and its optarg. On failure see core_error_text(). */
int bench_options_set(struct bench_options *options, int flag, const char *value);

/* Fills up to BENCH_MAX_POINTS. Fails if the flags do not fit together. */
int bench_options_points(const struct bench_options *options, struct bench_point *out_points,
                         size_t *out_count);
