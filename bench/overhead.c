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

static void time_case(const struct bench_options *options, const char *name,
                      void (*run)(void *context, bool stock, size_t calls), void *context)
{
    run(context, false, BENCH_WARM_UP_CALLS);
    print_overhead(options, name,
                   bench_time(&(struct bench_timer){run, bench_mpi_largest, context, true,
                                                    options->rounds, options->batch_s}));
}

/* Requests of MPI's own. Both sides use the same ones, and no message moves. */
struct requests {
    struct bench_request_calls sides[2]; /* pgshim's, and stock's */
    MPI_Request receive;                 /* persistent, and not sent to until the end */
};

static void run_waits_on_inactive(void *context, bool stock, size_t calls)
{
    struct requests *test = context;

    for (; calls > 0; calls--)
        test->sides[stock].wait(&test->receive, MPI_STATUS_IGNORE);
}

/* The start is the cheapest there is, and the same call on both sides. */
static void run_waits_on_complete(void *context, bool stock, size_t calls)
{
    const struct requests *test = context;

    for (MPI_Request request; calls > 0; calls--) {
        PMPI_Irecv(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_SELF, &request);
        test->sides[stock].wait(&request, MPI_STATUS_IGNORE);
        if (request != MPI_REQUEST_NULL)
            bench_mpi_stop_on_wrong_result(stock, "wait", 0);
    }
}

static void run_tests_on_pending(void *context, bool stock, size_t calls)
{
    struct requests *test = context;

    for (int is_done; calls > 0; calls--) {
        test->sides[stock].test(&test->receive, &is_done, MPI_STATUS_IGNORE);
        if (is_done)
            bench_mpi_stop_on_wrong_result(stock, "test", 0);
    }
}

/* Leaves none live. */
static void use_own_requests(void)
{
    for (int input = 0, sum; input < BENCH_WARM_UP_CALLS; input++) {
        MPI_Request request;

        MPI_Iallreduce(&input, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        if (sum != input * size)
            bench_mpi_stop_on_wrong_result(false, "iallreduce", sizeof input);
    }
}

static void time_requests(const struct bench_options *options)
{
    struct requests test = {
        .sides = {bench_mpi_request_calls(false), bench_mpi_request_calls(true)}};
    const struct bench_request_calls *stock = &test.sides[true];

    use_own_requests();
    PMPI_Recv_init(NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF, &test.receive);
    time_case(options, "wait_inactive", run_waits_on_inactive, &test);
    time_case(options, "wait_complete", run_waits_on_complete, &test);
    stock->start(&test.receive);
    time_case(options, "test_pending", run_tests_on_pending, &test);
    PMPI_Send(NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF);
    stock->wait(&test.receive, MPI_STATUS_IGNORE);
    stock->free(&test.receive);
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
    for (struct overhead *test = tests; test < tests + CORE_LENGTH(tests); test++)
        time_case(options, test->name, run_overhead, test);
    print_overhead(options, "dup_allreduce_free", bench_comms_cycle(options, false, 1));
    time_requests(options);
}
