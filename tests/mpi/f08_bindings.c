/*
 * With -DBINDINGS, a double of Intel MPI 2021.18's Fortran bindings for the standard ABI: mpi_f08's
 * handles are C's, and its calls go to PMPI. Otherwise a program whose rank 0 uses them.
 */
#include <mpi.h>

void mpi_barrier_f08_(MPI_Comm *comm, int *out_error);
void mpi_wait_f08_(MPI_Request *request, MPI_Status *status, int *out_error);

#ifdef BINDINGS
void pmpi_comm_test_inter_(void)
{
}

void mpi_barrier_f08_(MPI_Comm *comm, int *out_error)
{
    *out_error = PMPI_Barrier(*comm);
}

void mpi_wait_f08_(MPI_Request *request, MPI_Status *status, int *out_error)
{
    *out_error = PMPI_Wait(request, status);
}
#else
#include "tests/mpi/spy.h"

int main(void)
{
    MPI_Request requests[2];
    MPI_Status status;
    MPI_Comm comm;
    int rank, error = 0;

    MPI_Init(0, 0);
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_rank(comm, &rank);
    MPI_Ibarrier(comm, &requests[0]);
    MPI_Irecv(0, 0, MPI_INT, 1 - rank, 0, comm, &requests[1]);
    MPI_Send(0, 0, MPI_INT, 1 - rank, 0, comm);
    if (rank == 0) {
        mpi_wait_f08_(&requests[0], &status, &error);
        mpi_wait_f08_(&requests[1], &status, &error);
        mpi_barrier_f08_(&comm, &error);
    } else {
        MPI_Wait(&requests[0], &status);
        MPI_Wait(&requests[1], &status);
        MPI_Barrier(comm);
    }
    spy_await_sleeps(); /* which no rank does while it has a request open */
    MPI_Comm_free(&comm);
    MPI_Finalize();
    return error;
}
#endif
