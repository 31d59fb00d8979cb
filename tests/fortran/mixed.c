/* The C ranks of a job whose other ranks run collectives.F90. */
#include "tests/mpi/nine.h"

int main(void)
{
    start_mpi(MPI_THREAD_SINGLE);
    the_nine(MPI_COMM_WORLD);
    return MPI_Finalize();
}
