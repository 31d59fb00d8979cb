/*
 * usage: handler COMMAND. Amid Allreduces, rank 0 runs the command, which breaks the fabric. Every
 * rank must then get an error through its communicator's handler, and never a wrong sum.
 */
#include "tests/mpi/harness.h"

enum { COUNT = 20000, BREAK_ROUND = 20 };

static int handled;

static void note_error(MPI_Comm *comm, int *code, ...)
{
    handled += *comm == MPI_COMM_WORLD && *code != MPI_SUCCESS;
}

int main(int argc, char **argv)
{
    static int sums[COUNT];
    MPI_Errhandler handler;

    start_mpi(MPI_THREAD_SINGLE);
    REQUIRE(argc == 2);
    MPI_Comm_create_errhandler(note_error, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    for (int round = 0;; round++) {
        int count = round < BREAK_ROUND - 1 ? 1 : COUNT;

        if (round == BREAK_ROUND && world_rank == 0)
            REQUIRE_EQUAL(system(argv[1]), 0);
        for (int i = 0; i < count; i++)
            sums[i] = round + i;
        if (MPI_Allreduce(MPI_IN_PLACE, sums, count, MPI_INT, MPI_SUM, MPI_COMM_WORLD))
            break;
        REQUIRE(round < BREAK_ROUND);
        for (int i = 0; i < count; i++)
            REQUIRE_EQUAL(sums[i], world_size * (round + i));
    }
    REQUIRE_EQUAL(handled, 1);
    printf("rank %d handled the error\n", world_rank);
    return MPI_Finalize();
}
