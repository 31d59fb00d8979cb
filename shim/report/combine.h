/* How the ranks' figures come together. */
#pragma once

#include "shim/world.h"

/* MPI_DOUBLE_INT */
struct shim_extreme {
    double value;
    int rank;
};

/* An Allreduce in place, over the ranks that the report counts. */
static inline int shim_combine(void *items, size_t count, MPI_Datatype type, MPI_Op op)
{
    MPI_Request request;

    if (shim_world.comm == pmpi.comm_self)
        return CORE_OK;
    return mpi_complete(
        pmpi.Iallreduce(MPI_IN_PLACE, items, (int)count, type, op, shim_world.comm, &request),
        &request, "collect the report");
}
