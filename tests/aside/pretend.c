/*
 * A library before the MPI that gives it a trait. With -DQUERY=NAME or -DVENDOR=NUMBER it says that
 * it takes a GPU's memory. Either way `device_memory` is a page that only its Allreduce can use.
 */
#include <dlfcn.h>
#include <mpi.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/mman.h>

static int *device, backing[1024];

int *device_memory(int **out_host_view)
{
    *out_host_view = backing;
    return device = mmap(NULL, sizeof backing, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

int PMPI_Allreduce(const void *send, void *recv, int count, MPI_Datatype type, MPI_Op op,
                   MPI_Comm comm)
{
    __typeof__(PMPI_Allreduce) *next = dlsym(RTLD_NEXT, "PMPI_Allreduce");

    return next(send, recv == device ? backing : recv, count, type, op, comm);
}

int MPI_Allreduce(const void *send, void *recv, int count, MPI_Datatype type, MPI_Op op,
                  MPI_Comm comm)
{
    return PMPI_Allreduce(send, recv, count, type, op, comm);
}

#ifdef QUERY
int QUERY(void)
{
    return 1;
}
#endif

#ifdef VENDOR
int MPIX_GPU_query_support(int vendor, int *out_answer)
{
    *out_answer = vendor == VENDOR;
    return MPI_SUCCESS;
}

/* As MPICH 3.4's can. */
int MPIX_Query_cuda_support(void)
{
    abort();
}
#endif

#ifdef WIDE_INTEGERS
int PMPI_Type_size_x(MPI_Datatype type, MPI_Count *out_bytes)
{
    __typeof__(PMPI_Type_size_x) *next = dlsym(RTLD_NEXT, "PMPI_Type_size_x");

    *out_bytes = 8;
    return type == MPI_INTEGER ? MPI_SUCCESS : next(type, out_bytes);
}
#endif
