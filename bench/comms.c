#include "bench/comms.h"

#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum { SKEW_DOUBLES = 400, SKEW_US = 4000, SKEW_STEPS = 64, LIVE_COUNT = 300, LIVE_SUMS = 20 };

/* pgshim sees a call of PMPI_Comm_dup, but not one through a pointer that was looked up. So stock's
 * communicators bear nothing of pgshim's. */
struct side {
    __typeof__(MPI_Comm_dup) *dup;
    __typeof__(MPI_Comm_split) *split;
    __typeof__(MPI_Comm_free) *free;
    __typeof__(MPI_Allreduce) *allreduce;
    __typeof__(MPI_Reduce) *reduce;
    MPI_Comm parent;
};

struct cycle {
    struct side sides[2]; /* pgshim's, and stock's */
    int rank, size;
    bool splits;
    int sums;
};

static void open_cycle(struct cycle *cycle)
{
    cycle->sides[0] = (struct side){.dup = MPI_Comm_dup,
                                    .split = MPI_Comm_split,
                                    .free = MPI_Comm_free,
                                    .allreduce = MPI_Allreduce,
                                    .reduce = MPI_Reduce};
    cycle->sides[1] = (struct side){.dup = dlsym(RTLD_DEFAULT, "PMPI_Comm_dup"),
                                    .split = dlsym(RTLD_DEFAULT, "PMPI_Comm_split"),
                                    .free = dlsym(RTLD_DEFAULT, "PMPI_Comm_free"),
                                    .allreduce = PMPI_Allreduce,
                                    .reduce = PMPI_Reduce};
    MPI_Comm_rank(MPI_COMM_WORLD, &cycle->rank);
    MPI_Comm_size(MPI_COMM_WORLD, &cycle->size);
    for (struct side *side = cycle->sides; side < cycle->sides + 2; side++)
        side->dup(MPI_COMM_WORLD, &side->parent);
}

static void close_cycle(struct cycle *cycle)
{
    for (struct side *side = cycle->sides; side < cycle->sides + 2; side++)
        side->free(&side->parent);
}

static void require(bool is_right, bool stock)
{
    if (is_right)
        return;
    fprintf(stderr, "pgshim-bench: wrong result from %s\n", stock ? "stock MPI" : "pgshim");
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
}

static double largest(void *context, double value)
{
    (void)context;
    PMPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return value;
}

static MPI_Comm make_and_use(const struct cycle *cycle, bool stock)
{
    const struct side *side = &cycle->sides[stock];
    MPI_Comm comm;

    if (cycle->splits)
        side->split(side->parent, 0, cycle->rank, &comm);
    else
        side->dup(side->parent, &comm);
    for (int value = 1, sum; value <= cycle->sums; value++) {
        side->allreduce(&value, &sum, 1, MPI_INT, MPI_SUM, comm);
        require(sum == value * cycle->size, stock);
    }
    return comm;
}

static void run_cycles(void *context, bool stock, size_t calls)
{
    const struct cycle *cycle = context;

    for (; calls > 0; calls--) {
        MPI_Comm comm = make_and_use(cycle, stock);

        cycle->sides[stock].free(&comm);
    }
}

/* In each step another rank is late. */
static void run_skewed(void *context, bool stock, size_t calls)
{
    const struct cycle *cycle = context;
    const struct side *side = &cycle->sides[stock];
    double in[SKEW_DOUBLES] = {0}, out[SKEW_DOUBLES];

    for (size_t step = 0; step < calls * SKEW_STEPS; step++) {
        if (step % (size_t)cycle->size == (size_t)cycle->rank)
            usleep(SKEW_US);
        in[SKEW_DOUBLES - 1] = (double)step;
        side->reduce(in, out, SKEW_DOUBLES, MPI_DOUBLE, MPI_SUM, 0, side->parent);
        require(cycle->rank != 0 || out[SKEW_DOUBLES - 1] == (double)step * cycle->size, stock);
    }
}

static struct bench_times time_case(const struct bench_options *options, struct cycle cycle,
                                    void (*run)(void *context, bool stock, size_t calls))
{
    open_cycle(&cycle);

    struct bench_times times = bench_time(
        &(struct bench_timer){run, largest, &cycle, true, options->rounds, options->batch_s});
    close_cycle(&cycle);
    return times;
}

struct bench_times bench_comms_cycle(const struct bench_options *options, bool splits, int sums)
{
    return time_case(options, (struct cycle){.splits = splits, .sums = sums}, run_cycles);
}

static double used_mib(void)
{
    struct statvfs room = {0};

    PMPI_Barrier(MPI_COMM_WORLD);
    statvfs("/dev/shm", &room);
    PMPI_Barrier(MPI_COMM_WORLD);
    return (double)((room.f_blocks - room.f_bfree) * room.f_frsize) / CORE_MIB;
}

static double mib_of_live_comms(bool stock)
{
    struct cycle cycle = {.sums = LIVE_SUMS};
    MPI_Comm comms[LIVE_COUNT];

    open_cycle(&cycle);

    double mib = -used_mib();
    for (int i = 0; i < LIVE_COUNT; i++)
        comms[i] = make_and_use(&cycle, stock);
    mib += used_mib();
    for (int i = 0; i < LIVE_COUNT; i++)
        cycle.sides[stock].free(&comms[i]);
    close_cycle(&cycle);
    return mib;
}

static void print_row(const struct bench_options *options, const char *name, int calls,
                      const char *unit, double stock, double ours)
{
    int rank;

    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank != 0)
        return;
    printf(options->csv ? "%s,%d,%s,%.3f,%.3f," : "%-8s %6d %5s %12.3f %12.3f ", name, calls, unit,
           stock, ours);
    if (*unit == 'u')
        printf(options->csv ? "%.3f" : "%12.2f", ours / stock);
    putchar('\n');
}

void bench_comms(const struct bench_options *options)
{
    static const int sums[] = {0, 1, 2, 3, 4, 5, 20, 100};
    int rank;

    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0)
        puts(options->csv ? "case,calls,unit,stock,pgshim,pgshim_over_stock"
                          : "case      calls  unit        stock       pgshim pgshim/stock");
    for (int splits = 0; splits < 2; splits++) {
        for (size_t i = 0; i < CORE_LENGTH(sums); i++) {
            struct bench_times times = bench_comms_cycle(options, splits, sums[i]);

            print_row(options, splits ? "split" : "dup", sums[i], "us", times.stock_s * 1e6,
                      times.ours_s * 1e6);
        }
    }

    struct bench_times times = time_case(options, (struct cycle){0}, run_skewed);
    print_row(options, "skew", SKEW_STEPS, "us", times.stock_s * 1e6, times.ours_s * 1e6);

    double stock_mib = mib_of_live_comms(true);
    print_row(options, "live", LIVE_COUNT * LIVE_SUMS, "MiB", stock_mib, mib_of_live_comms(false));
}
