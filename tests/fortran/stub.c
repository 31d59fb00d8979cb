/* With -DSTUB, a serial stand-in for MPI; without, its user; with -DBESIDE_MPI, who uses MPI too.
 */
#include <stdio.h>
#ifdef BESIDE_MPI
#include <mpi.h>
#endif

void mpi_init_(int *error);
void mpi_allreduce_(const int *in, int *out, const int *count, const int *type, const int *op,
                    const int *comm, int *error);

#ifdef STUB
void mpi_init_(int *error)
{
    *error = 0;
}

void mpi_allreduce_(const int *in, int *out, const int *count, const int *type, const int *op,
                    const int *comm, int *error)
{
    *out = *in + *count + *type + *op + *comm;
    *error = 0;
}
#else
int main(void)
{
    int in = 10000, out = 0, count = 1, type = 20, op = 300, comm = 4000, error = -1;

#ifdef BESIDE_MPI
    MPI_Init(NULL, NULL);
    MPI_Barrier(MPI_COMM_WORLD);
#endif
    mpi_init_(&error);
    mpi_allreduce_(&in, &out, &count, &type, &op, &comm, &error);
    if (out == 14321 && error == 0)
        puts("the stub ran");
#ifdef BESIDE_MPI
    MPI_Finalize();
#endif
    return 0;
}
#endif
