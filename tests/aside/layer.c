/*
 * With -DLAYER, an MPI with handles of its own, above the real one. It is linked to that, or with
 * -DOPENS=PATH opens a library that is. Without, a program on the layer. Free of mpi.h.
 */
#include <dlfcn.h>
#include <stdio.h>

enum { LAYER_WORLD = 2, MPICH_WORLD = 0x44000000 };

int MPI_Init(int *argc, char ***argv), MPI_Barrier(long comm), MPI_Finalize(void);

#ifdef LAYER
#ifdef OPENS
#define LIBRARY dlopen(OPENS, RTLD_NOW | RTLD_LOCAL)
#define REAL(name) ((__typeof__(name) *)dlsym(LIBRARY, #name))
#else
#define LIBRARY RTLD_DEFAULT
#define REAL(name) P##name
int PMPI_Init(int *argc, char ***argv), PMPI_Barrier(long comm), PMPI_Finalize(void);
#endif

int MPI_Init(int *argc, char ***argv)
{
    return REAL(MPI_Init)(argc, argv);
}

int MPI_Barrier(long comm)
{
    long world = (long)dlsym(LIBRARY, "ompi_mpi_comm_world");

    return (int)comm != LAYER_WORLD || REAL(MPI_Barrier)(world ? world : MPICH_WORLD);
}

int MPI_Finalize(void)
{
    return REAL(MPI_Finalize)();
}
#else
int main(void)
{
    int failed = MPI_Init(0, 0);

    for (int i = 0; i < 40; i++)
        failed |= MPI_Barrier(LAYER_WORLD);
    puts(failed ? "failed" : "the layer ran");
    return MPI_Finalize() || failed;
}
#endif
