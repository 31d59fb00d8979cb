/* A PMPI tool as profilers are written. With -DEVERYTHING it wraps the program's collectives too.
 */
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>

/* With -DLOOKS_UP it finds the MPI's Init at run time, as Darshan does. */
#ifdef LOOKS_UP
#define PMPI_Init ((__typeof__(MPI_Init) *)dlsym(RTLD_NEXT, "PMPI_Init"))
#endif

static int inits, sends, sums;

int MPI_Init(int *argc, char ***argv)
{
    inits++;
    return PMPI_Init(argc, argv);
}

int MPI_Sendrecv_replace(void *buffer, int count, MPI_Datatype type, int to, int send_tag, int from,
                         int tag, MPI_Comm comm, MPI_Status *status)
{
    sends++;
    return PMPI_Sendrecv_replace(buffer, count, type, to, send_tag, from, tag, comm, status);
}

#ifdef EVERYTHING
int MPI_Allreduce(const void *send, void *recv, int count, MPI_Datatype type, MPI_Op op,
                  MPI_Comm comm)
{
    sums++;
    return PMPI_Allreduce(send, recv, count, type, op, comm);
}
#endif

int MPI_Finalize(void)
{
    printf("the tool saw %d Init, %d Sendrecv_replace, %d Allreduce\n", inits, sends, sums);
    return PMPI_Finalize();
}
