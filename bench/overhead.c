#include "bench/overhead.h"

#include "bench/comms.h"
#include "bench/mpi_case.h"

#include <float.h>
#include <stdio.h>

static int rank, size;

struct overhead {
    const char *name;
    MPI_Comm comm;
    MPI_Datatype type;
};

static void run_overhead(void *context, bool stock, size_t calls)
{
    const struct overhead *test = context;
    int ranks = test->comm == MPI_COMM_SELF ? 1 : size;

    for (; calls > 0; calls--) {
        double input = (double)calls, sum;

        BENCH_SIDE(stock, Allreduce)(&input, &sum, 1, test->type, MPI_SUM, test->comm);
        if (sum != input * ranks)
            bench_mpi_stop_on_wrong_result(stock, test->name, sizeof input);
    }
}

static void print_overhead(const struct bench_options *options, const char *name,
                           struct bench_times times)
{
    double stock_ns = times.stock_s * 1e9, ours_ns = times.ours_s * 1e9;

    if (rank == 0)
        printf(options->csv ? "%s,%.1f,%.1f,%.1f,%.1f,%.1f\n"
                            : "%-20s %10.1f %10.1f %9.1f %6.1f%% %6.1f%%\n",
               name, stock_ns, ours_ns, ours_ns - stock_ns, (ours_ns / stock_ns - 1) * 100,
               times.spread * 100);
}

void bench_overhead(const struct bench_options *options)
{
    MPI_Datatype f90_double; /* a type that the shim leaves to MPI */

    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Type_create_f90_real(DBL_DIG, MPI_UNDEFINED, &f90_double);
    struct overhead tests[] = {{"fallback", MPI_COMM_WORLD, f90_double},
                               {"fallback_on_self", MPI_COMM_SELF, f90_double}};

    if (rank == 0)
        puts(options->csv ? "case,stock_ns,pgshim_ns,added_ns,added_percent,spread_percent"
                          : "case                   stock ns  pgshim ns  added ns   added  spread");
    for (struct overhead *test = tests; test < tests + CORE_LENGTH(tests); test++) {
        run_overhead(test, false, BENCH_WARM_UP_CALLS);
        print_overhead(options, test->name,
                       bench_time(&(struct bench_timer){run_overhead, bench_mpi_largest, test, true,
                                                        options->rounds, options->batch_s}));
    }
    print_overhead(options, "dup_allreduce_free", bench_comms_cycle(options, false, 1));
}
