/* Finds the MPI that the program loaded. Nothing here needs mpi.h, or loads an MPI. */
#pragma once

#include "core/util.h"

enum mpi_abi {
    MPI_LIBRARY_NONE, /* no MPI, or a stub with no profiling interface */
    MPI_LIBRARY_UNKNOWN,
    MPI_LIBRARY_OMPI,
    MPI_LIBRARY_MPICH,
};

struct mpi_library {
    enum mpi_abi abi;
    const char *soname; /* or the file's name, if it has none */
    void *handle;
};

/* Looks again at each call until there is one, since Python loads its MPI late. Thread-safe. */
struct mpi_library mpi_library_find(void);

/* A function or variable of that MPI, as the program itself would get it; or NULL. */
void *mpi_library_symbol(const char *name);

/* The definition that the program would get without us, also in a locally loaded library. */
void *mpi_library_next(const char *name);

/* Whether a function with a Fortran MPI name is that of the MPI's bindings or of a tool over them.
 * A serial stub's is not, though a real MPI is loaded too. */
bool mpi_library_is_fortran(const void *function);

/* A symbol as the library that brought in the MPI's Fortran bindings has it; or NULL. */
void *mpi_library_beside_fortran(const char *name);

/* Whether the MPI says that it takes device pointers. Ask after MPI_Init. */
bool mpi_library_is_cuda_aware(void);
