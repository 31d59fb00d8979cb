/* A library on the real MPI, for plugins.c. Its functions return 0 if all is well. */
#include <mpi.h>

static int one = 1, sum;

int start(void)
{
    return MPI_Init(0, 0);
}

/* A tail call, as is the last function. */
int add(void)
{
    return MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
}

int check_sum(void)
{
    int size = 0, got = sum;

    sum = 0;
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    return got != size;
}

int end(void)
{
    return MPI_Finalize();
}
