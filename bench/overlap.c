#include "bench/overlap.h"

#include "bench/mpi_case.h"

#include <math.h>

enum { LANES = 32 };

struct work {
    struct bench_mpi_case *test;
    struct bench_case spare; /* to be filled while the case's last result stays right */
    size_t steps;
    double lanes[LANES];
};

/* The lanes are independent. A single chain would leave the CPU idle enough to run the call's own
 * instructions beside it, which would pass for overlap. Not inlined, so that all loops run one
 * code. */
static __attribute__((noinline)) void compute(struct work *work, size_t steps)
{
    for (; steps > 0; steps--)
        for (int i = 0; i < LANES; i++)
            work->lanes[i] = work->lanes[i] / 2 + 1;
}

static void run_steps(void *context, bool stock, size_t calls)
{
    (void)stock;
    compute(context, calls);
}

static void run_with_work(void *context, bool stock, size_t calls)
{
    struct work *work = context;

    while (calls-- > 0) {
        bench_case_fill(&work->test->data);
        bench_mpi_call_start(work->test, stock);
        compute(work, work->steps);
        bench_mpi_call_wait(work->test, stock);
        bench_mpi_case_check(work->test, stock);
    }
}

/* What surrounds a call: filling and checking as the timer's stock, and with the work as its ours.
 */
static void run_without_call(void *context, bool skips_work, size_t calls)
{
    struct work *work = context;

    while (calls-- > 0) {
        bench_case_fill(&work->spare);
        compute(work, skips_work ? 0 : work->steps);
        bench_mpi_case_check(work->test, true);
    }
}

static struct bench_times time_work(struct bench_timer timer, struct work *work,
                                    void (*run)(void *context, bool stock, size_t calls))
{
    timer.run = run;
    timer.context = work;
    return bench_time(&timer);
}

static size_t steps_as_long_as_stock(struct bench_timer timer, struct work *work)
{
    double call_s = bench_time(&timer).stock_s;

    call_s -= time_work(timer, work, run_without_call).stock_s;
    timer.has_stock = false;
    return (size_t)fmax(1, call_s / time_work(timer, work, run_steps).ours_s);
}

static double hidden_share(double alone_s, double total_s, struct bench_times without_call)
{
    double own_s = alone_s - without_call.stock_s, exposed_s = total_s - without_call.ours_s;

    return own_s > 0 ? fmin(1, fmax(0, 1 - exposed_s / own_s)) : 0;
}

/* A share is a difference of times, which drift. So each round takes all of them, side by side. */
static struct bench_overlap time_rounds(struct bench_timer timer, struct work *work)
{
    enum { OURS, STOCK, SPREAD, WORK, OUR_SHARE, STOCK_SHARE, FIGURE_COUNT };
    double figures[FIGURE_COUNT][BENCH_MAX_ROUNDS];
    int rounds = timer.rounds;

    timer.rounds = 1;
    for (int round = 0; round < rounds; round++) {
        struct bench_times alone = bench_time(&timer);
        struct bench_times total = time_work(timer, work, run_with_work);
        struct bench_times without_call = time_work(timer, work, run_without_call);

        figures[OURS][round] = total.ours_s;
        figures[STOCK][round] = total.stock_s;
        figures[SPREAD][round] = total.spread;
        figures[WORK][round] = fmax(0, without_call.ours_s - without_call.stock_s);
        figures[OUR_SHARE][round] = hidden_share(alone.ours_s, total.ours_s, without_call);
        figures[STOCK_SHARE][round] = hidden_share(alone.stock_s, total.stock_s, without_call);
    }
    return (struct bench_overlap){.total = {.ours_s = bench_median(figures[OURS], rounds),
                                            .stock_s = bench_median(figures[STOCK], rounds),
                                            .spread = bench_median(figures[SPREAD], rounds)},
                                  .work_s = bench_median(figures[WORK], rounds),
                                  .our_share = bench_median(figures[OUR_SHARE], rounds),
                                  .stock_share = bench_median(figures[STOCK_SHARE], rounds)};
}

struct bench_overlap bench_overlap_time(const struct bench_timer *timer)
{
    struct work work = {.test = timer->context};
    const struct bench_case *data = &work.test->data;

    if (!bench_case_open(&work.spare, &data->point, data->rank, data->size))
        bench_mpi_stop("out of memory", bench_point_name(&data->point).text, data->point.bytes);
    work.steps = steps_as_long_as_stock(*timer, &work);
    struct bench_overlap overlap = time_rounds(*timer, &work);

    bench_case_close(&work.spare);
    return overlap;
}
