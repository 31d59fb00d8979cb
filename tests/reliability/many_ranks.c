/* Prints what a communicator costs: time, beside stock MPI's own, and memory. */
#include "tests/mpi/calls.h"
#include "tests/mpi/process.h"

#define ROUNDS 5

/* The time of the slowest rank. */
static double time_barrier(int (*barrier)(MPI_Comm), MPI_Comm comm)
{
    double start, seconds;

    PMPI_Barrier(comm);
    start = MPI_Wtime();
    barrier(comm);
    seconds = MPI_Wtime() - start;
    PMPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, comm);
    return seconds;
}

static void setup_cost(void)
{
    double first = 1e9, later = 1e9, stock = 1e9;
    long kib = private_kib(), shared_bytes = arena_bytes();

    for (int round = 0; round < ROUNDS; round++) {
        MPI_Comm comm;

        MPI_Comm_dup(MPI_COMM_WORLD, &comm);
        first = fmin(first, time_barrier(MPI_Barrier, comm));
        later = fmin(later, time_barrier(MPI_Barrier, comm));
        stock = fmin(stock, time_barrier(PMPI_Barrier, comm));
        check_sum(comm, round);
    }
    shared_bytes = arena_bytes() - shared_bytes;
    REQUIRE(shared_bytes / ROUNDS / world_size <= 32 * (long)CORE_KIB);
    if (world_rank == 0)
        printf(
            "cost: a first Barrier takes %.2f ms, a later one %.2f ms, and stock MPI's %.2f ms\n"
            "cost: a communicator takes %ld KiB of shared and %ld KiB of private memory a rank\n",
            first * 1e3, later * 1e3, stock * 1e3, shared_bytes / ROUNDS / world_size / 1024,
            (private_kib() - kib) / ROUNDS);
}

int main(void)
{
    return run_cases((struct test_case[]){CASE(setup_cost), {0}}, (char *[]){"setup_cost", NULL},
                     MPI_THREAD_SINGLE);
}
