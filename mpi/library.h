/* Finds the MPI that the program loaded. Nothing here needs mpi.h, or loads an MPI. */
#pragma once

#include "core/util.h"

enum mpi_abi {
    MPI_LIBRARY_NONE, /* no MPI, or a stub with no profiling interface */
    MPI_LIBRARY_UNKNOWN,
    MPI_LIBRARY_OMPI,
    MPI_LIBRARY_MPICH,
    MPI_LIBRARY_STANDARD, /* that of MPI 5 */
    MPI_LIBRARY_ABI_COUNT
};

/* Whose code it is. The ABI fixes handles and constants, and the family how the MPI behaves. */
enum mpi_family { MPI_FAMILY_UNKNOWN, MPI_FAMILY_OMPI, MPI_FAMILY_MPICH };

struct mpi_library {
    enum mpi_abi abi;
    enum mpi_family family;
    const char *soname; /* or the file's name, if it has none */
    void *handle;
};

/* Of several, the first that we know. Looks again at each call until there is one, since Python
 * loads its MPI late. Thread-safe. */
struct mpi_library mpi_library_find(void);

/* Any MPI that has been through MPI_Finalize, without its handle. Safe in a destructor. */
struct mpi_library mpi_library_finalized(void);

/* Whether the address is in an MPI library itself, not in a tool or the program. */
bool mpi_library_holds(const void *address);

/* A function or variable of that MPI, as the program itself would get it; or NULL. */
void *mpi_library_symbol(const char *name);

/* From its MPI_Get_library_version, also before MPI_Init. The next call overwrites the text. */
char *mpi_library_version(void);

/* Whether a definition of an MPI name is that of this MPI, of its bindings or of a tool over them.
 * A serial stub's is not, nor a second MPI's, nor a function that only shares the name. */
struct mpi_objects;
bool mpi_library_owns(const struct mpi_objects *objects, const void *definition, const char *name);

/* Whether the library with that definition has or uses the name's PMPI form, in any spelling. */
bool mpi_library_has_twin(const void *definition, const char *name);

struct mpi_definition {
    void *function; /* NULL if no library has one */
    bool is_mpis;   /* as mpi_library_owns says */
    bool is_final;  /* no library that comes or goes later changes it */
};

/* The definition that comes after ours, also in a locally loaded library. */
struct mpi_definition mpi_library_next(const char *name);

/* Whether the library holds the Fortran bindings of an MPI with the standard ABI. */
struct mpi_object;
bool mpi_library_is_standard_fortran(const struct mpi_objects *objects,
                                     const struct mpi_object *library);

/* A symbol as the library that brought in the MPI's Fortran bindings has it; or NULL. */
void *mpi_library_beside_fortran(const char *name);

/* Whether the MPI is of MPICH's family, and this variable of its own turns something on. */
bool mpi_library_switch(const char *variable);
