/* The program's MPI as libpg sees it: a private communicator that is both a coordinator and a place
 * to run collectives. Nothing here needs mpi.h. */
#pragma once

#include "core/call.h"
#include "core/coord.h"

/* MPI_User_function, on any ABI. */
typedef void mpi_backend_user_fn(void *in, void *inout, int *count, void *type);

struct mpi_backend_ops {
    /* Whether MPI is between MPI_Init and MPI_Finalize. */
    int (*check)(void);
    /* Collective over MPI_COMM_WORLD, whose `size` ranks it numbers anew as `rank`; both may be -1
     * to keep them. With a size of 1 it is local instead. */
    int (*open)(int rank, int size, struct core_coord **out_backend);
    /* Whether any thread may call MPI at any time. */
    bool (*is_threaded)(void);
    /* Drives MPI once, if this thread may. */
    void (*progress)(struct core_coord *backend);
    /* Gives the function that `start` uses where it is told to. */
    int (*adopt)(struct core_coord *backend, mpi_backend_user_fn *function);
    /* Starts a call of at most INT_MAX elements, in MPI's blocking form if it `blocks`; all ranks
     * must agree on that. One call at a time, and `finish` ends each. An Alltoall needs `edges`
     * too, and mpi/edges.h has the rest about those. */
    int (*start)(struct core_coord *backend, const struct core_call *call, enum core_type type,
                 bool uses_function, bool blocks);
    int (*finish)(struct core_coord *backend, bool blocks, bool *out_done);
};

extern const struct mpi_backend_ops mpi_backend_ops_ompi, mpi_backend_ops_mpich,
    mpi_backend_ops_standard;
