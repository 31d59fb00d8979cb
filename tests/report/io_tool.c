/* A tool that wraps one call of I/O, and looks the MPI's function up. */
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>

int MPI_File_write_at_all(MPI_File file, MPI_Offset offset, const void *buffer, int count,
                          MPI_Datatype type, MPI_Status *status)
{
    __typeof__(MPI_File_write_at_all) *next = dlsym(RTLD_NEXT, "PMPI_File_write_at_all");
    int rank;

    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0)
        puts("the tool saw a write");
    return next(file, offset, buffer, count, type, status);
}
