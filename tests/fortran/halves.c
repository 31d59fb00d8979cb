/* The halves in C of requests that requests.F90 starts or ends. */
#include "tests/mpi/persistent.h"

void c_starts_sum(int *values, int is_persistent, MPI_Fint *out_request);
void c_waits(MPI_Fint *request);

void c_starts_sum(int *values, int is_persistent, MPI_Fint *out_request)
{
    MPI_Request request;

    if (is_persistent) {
        MPI_Allreduce_init(MPI_IN_PLACE, values, 2, MPI_INT, MPI_SUM, MPI_COMM_WORLD, MPI_INFO_NULL,
                           &request);
        MPI_Start(&request);
    } else {
        MPI_Iallreduce(MPI_IN_PLACE, values, 2, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request);
    }
    *out_request = MPI_Request_c2f(request);
}

void c_waits(MPI_Fint *request)
{
    MPI_Request handle = MPI_Request_f2c(*request);

    MPI_Wait(&handle, MPI_STATUS_IGNORE);
    *request = MPI_Request_c2f(handle);
}
