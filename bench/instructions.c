/*
 * Counts the instructions of small collectives on rank 0, with the preload and on stock MPI. That
 * rank runs a step at a time, so its peer always comes first and it never waits. Of many calls, the
 * shortest counts.
 */
#include "core/pcontrol.h"

#include <mpi.h>
#include <signal.h>
#include <stdio.h>

enum { CALLS = 50 };

static double input[2], result[2];
static const int ones[] = {1, 1}, places[] = {0, 1};

static volatile sig_atomic_t steps;

static void count_step(int signal_number)
{
    (void)signal_number;
    steps++;
}

/* Sets or clears the processor's trap flag. */
static __attribute__((noinline)) void toggle_stepping(void)
{
#ifdef __x86_64__
    __asm__ volatile("pushfq; xorq $0x100, (%%rsp); popfq" ::: "memory", "cc");
#else
    fputs("instructions can be counted on x86-64 only\n", stderr);
    MPI_Abort(MPI_COMM_WORLD, 1);
#endif
}

/* Rank 0 receives in each. */
#define COLLECTIVES(X)                                                              \
    X(Allreduce, input, result, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD)             \
    X(Reduce, input, result, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD)             \
    X(Bcast, result, 1, MPI_DOUBLE, 1, MPI_COMM_WORLD)                              \
    X(Barrier, MPI_COMM_WORLD)                                                      \
    X(Allgather, input, 1, MPI_DOUBLE, result, 1, MPI_DOUBLE, MPI_COMM_WORLD)       \
    X(Alltoall, input, 1, MPI_DOUBLE, result, 1, MPI_DOUBLE, MPI_COMM_WORLD)        \
    X(Alltoallv, input, ones, places, MPI_DOUBLE, result, ones, places, MPI_DOUBLE, \
      MPI_COMM_WORLD)                                                               \
    X(Gather, input, 1, MPI_DOUBLE, result, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD)       \
    X(Scatter, input, 1, MPI_DOUBLE, result, 1, MPI_DOUBLE, 1, MPI_COMM_WORLD)

#define DEFINE(name, ...)          \
    static void our_##name(void)   \
    {                              \
        MPI_##name(__VA_ARGS__);   \
    }                              \
    static void stock_##name(void) \
    {                              \
        PMPI_##name(__VA_ARGS__);  \
    }
COLLECTIVES(DEFINE)

static void do_nothing(void)
{
}

static __attribute__((noinline)) int fewest_steps(void (*volatile collective)(void), int rank)
{

    int fewest = 0;

    for (int call = 0; call < CALLS; call++) {
        steps = 0;
        if (rank == 0)
            toggle_stepping();
        collective();
        if (rank == 0)
            toggle_stepping();
        fewest = call == 0 || steps < fewest ? steps : fewest;
    }
    return fewest;
}

static void compare(const char *name, void (*ours)(void), void (*stock)(void), int rank)
{
    MPI_Comm world = MPI_COMM_WORLD;
    const char *engine = "stock";
    int empty = fewest_steps(do_nothing, rank);
    int our_steps = fewest_steps(ours, rank) - empty,
        stock_steps = fewest_steps(stock, rank) - empty;

    MPI_Pcontrol(CORE_PCONTROL_ROUTE, &world, &engine);
    if (rank == 0)
        printf("%-10s %5d on %s, %5d on stock MPI\n", name, our_steps, engine, stock_steps);
}

int main(int argc, char **argv)
{
    int rank, size;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (size != 2) {
        fputs("run it on two ranks\n", stderr);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
    sigaction(SIGTRAP, &(struct sigaction){.sa_handler = count_step}, NULL);
#define COMPARE(name, ...) compare(#name, our_##name, stock_##name, rank);
    COLLECTIVES(COMPARE)
    MPI_Finalize();
    return 0;
}
