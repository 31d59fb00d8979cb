#include "bench/timing.h"

#include "core/clock.h"

#include <math.h>
#include <stdlib.h>

/* Seconds for one call. The untimed call takes the caches over from the other side's batch. */
static double time_batch(const struct bench_timer *timer, bool stock, size_t calls)
{
    timer->run(timer->context, stock, 1);
    timer->largest(timer->context, 0);
    uint64_t start_ns = core_clock_ns();

    timer->run(timer->context, stock, calls);
    double took_s = (double)(core_clock_ns() - start_ns) / CORE_NS_PER_S;

    return timer->largest(timer->context, took_s) / (double)calls;
}

/* Each side has its own count, as one may be a thousand times slower than the other. */
static size_t calls_per_batch(const struct bench_timer *timer, bool stock)
{
    for (size_t calls = 2;; calls *= 4) {
        double call_s = time_batch(timer, stock, calls);

        if (call_s * (double)calls >= timer->batch_s / 4)
            return core_max(2, (size_t)(timer->batch_s / call_s));
    }
}

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

double bench_median(double *values, int count)
{
    qsort(values, (size_t)count, sizeof *values, compare);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

struct bench_times bench_alternate(const struct bench_timer *timer, bench_batch_fn *batch,
                                   const void *context)
{
    double ours_s[BENCH_MAX_ROUNDS], stock_s[BENCH_MAX_ROUNDS] = {0}, gaps[BENCH_MAX_ROUNDS] = {0};
    double before_s = timer->has_stock ? batch(context, true) : 0;

    for (int round = 0; round < timer->rounds; round++) {
        ours_s[round] = batch(context, false);
        if (!timer->has_stock)
            continue;
        stock_s[round] = batch(context, true);
        gaps[round] = fmax(stock_s[round] / before_s, before_s / stock_s[round]) - 1;
        before_s = stock_s[round];
    }
    return (struct bench_times){.ours_s = bench_median(ours_s, timer->rounds),
                                .stock_s = bench_median(stock_s, timer->rounds),
                                .spread = bench_median(gaps, timer->rounds)};
}

struct counts {
    const struct bench_timer *timer;
    size_t our_calls, stock_calls;
};

static double time_counted_batch(const void *context, bool stock)
{
    const struct counts *counts = context;

    return time_batch(counts->timer, stock, stock ? counts->stock_calls : counts->our_calls);
}

struct bench_times bench_time(const struct bench_timer *timer)
{
    size_t stock_calls = timer->has_stock ? calls_per_batch(timer, true) : 0;
    struct counts counts = {timer, calls_per_batch(timer, false), stock_calls};

    return bench_alternate(timer, time_counted_batch, &counts);
}
