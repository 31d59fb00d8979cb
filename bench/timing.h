/* The method: alternating batches, the slowest rank's time for each, and their median. No MPI. */
#pragma once

#include "core/util.h"

enum { BENCH_MAX_ROUNDS = 1001 };

struct bench_timer {
    /* Makes that many calls, through stock or through the library under test. */
    void (*run)(void *context, bool stock, size_t calls);
    /* Collective: the largest of the ranks' values. It also lines the ranks up. */
    double (*largest)(void *context, double value);
    void *context;
    bool has_stock;
    int rounds;
    double batch_s;
};

/* Of one call. */
struct bench_times {
    double ours_s, stock_s;
    double spread; /* how far one stock batch typically lies from the next, as a fraction */
};

/* Of one call with arithmetic between its start and its wait. */
struct bench_overlap {
    struct bench_times total;
    double work_s;                 /* the arithmetic alone */
    double our_share, stock_share; /* of the call's own time that it hid, from 0 to 1 */
};

/* Sorts the values. */
double bench_median(double *values, int count);

/* Collective. Every rank gets the same times. */
struct bench_times bench_time(const struct bench_timer *timer);

/* The same with batches of another kind, each of which gives the seconds of one call. */
typedef double bench_batch_fn(const void *context, bool stock);
struct bench_times bench_alternate(const struct bench_timer *timer, bench_batch_fn *batch,
                                   const void *context);
