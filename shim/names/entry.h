/* The names that libpgshim.so exports, and the adapters that serve them. Free of mpi.h. */
#pragma once

#include "core/util.h"

/* X(name, number of arguments but at least 1) */
#define SHIM_ENTRIES(X)            \
    X(MPI_Init, 2)                 \
    X(MPI_Init_thread, 4)          \
    X(MPI_Finalize, 1)             \
    X(MPI_Pcontrol, 6)             \
    X(MPI_Allgather, 7)            \
    X(MPI_Allgatherv, 8)           \
    X(MPI_Allreduce, 6)            \
    X(MPI_Alltoall, 7)             \
    X(MPI_Barrier, 1)              \
    X(MPI_Bcast, 5)                \
    X(MPI_Reduce, 7)               \
    X(MPI_Reduce_scatter, 6)       \
    X(MPI_Reduce_scatter_block, 6) \
    X(MPI_Allgather_c, 7)          \
    X(MPI_Allgatherv_c, 8)         \
    X(MPI_Allreduce_c, 6)          \
    X(MPI_Alltoall_c, 7)           \
    X(MPI_Bcast_c, 5)              \
    X(MPI_Reduce_c, 7)             \
    X(MPI_Reduce_scatter_c, 6)     \
    X(MPI_Reduce_scatter_block_c, 6)

/* X(C name, Fortran name, the same in capitals, number of arguments) */
#define SHIM_FORTRAN_ENTRIES(X)                                      \
    X(MPI_Init, mpi_init, MPI_INIT, 1)                               \
    X(MPI_Init_thread, mpi_init_thread, MPI_INIT_THREAD, 3)          \
    X(MPI_Allgather, mpi_allgather, MPI_ALLGATHER, 8)                \
    X(MPI_Allgatherv, mpi_allgatherv, MPI_ALLGATHERV, 9)             \
    X(MPI_Allreduce, mpi_allreduce, MPI_ALLREDUCE, 7)                \
    X(MPI_Alltoall, mpi_alltoall, MPI_ALLTOALL, 8)                   \
    X(MPI_Barrier, mpi_barrier, MPI_BARRIER, 2)                      \
    X(MPI_Bcast, mpi_bcast, MPI_BCAST, 6)                            \
    X(MPI_Reduce, mpi_reduce, MPI_REDUCE, 8)                         \
    X(MPI_Reduce_scatter, mpi_reduce_scatter, MPI_REDUCE_SCATTER, 7) \
    X(MPI_Reduce_scatter_block, mpi_reduce_scatter_block, MPI_REDUCE_SCATTER_BLOCK, 7)

#define SHIM_ENUMERATOR(name, argument_count) SHIM_##name,
enum shim_entry { SHIM_ENTRIES(SHIM_ENUMERATOR) SHIM_ENTRY_COUNT };

typedef void shim_function(void);

/* An ABI's function for the entry; NULL leaves the entry to the next definition. */
shim_function *shim_adapter_ompi(enum shim_entry entry);
shim_function *shim_adapter_mpich(enum shim_entry entry);

/* The same for one of the entry's Fortran names, whose next definition is `next`. */
shim_function *shim_fortran_ompi(enum shim_entry entry, bool is_f08, shim_function *next);
shim_function *shim_fortran_mpich(enum shim_entry entry, bool is_f08, shim_function *next);

/* Calls any form of Init, C or Fortran, and then starts the shim. One form may hold another. */
int shim_init_ompi(shim_function *next, void *a, void *b, uintptr_t c, void *d);
int shim_init_mpich(shim_function *next, void *a, void *b, uintptr_t c, void *d);

/* Whether an argument is a communicator of the ABI, or its null handle. Safe for any value. */
bool shim_is_comm_ompi(uintptr_t word);
bool shim_is_comm_mpich(uintptr_t word);

/* For references to the MPI that would not reach our exported names. Each table ends with NULL. */
struct shim_stand_in {
    const char *name;
    shim_function *function;
};

/* These start the shim after any library's form of Init, even one that comes before us. */
extern const struct shim_stand_in shim_init_stand_ins[];
/* These hold the names that we define and do not export. */
extern const struct shim_stand_in shim_entry_stand_ins[], shim_life_stand_ins[],
    shim_traffic_stand_ins[];
