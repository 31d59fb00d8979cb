#include "mpi/coord.h"

#include <limits.h>

int mpi_coord_allgather(struct core_coord *coord, const void *mine, void *all, size_t bytes)
{
    MPI_Comm comm = ((struct mpi_coord *)coord)->comm;
    int count = (int)bytes;
    MPI_Request request;

    if (bytes > INT_MAX)
        return core_fail(CORE_ERR_ARGUMENT, "cannot exchange %zu bytes a rank at set-up", bytes);
    /* Open MPI's own wait yields when ranks outnumber cores. */
    if (pmpi.quirks.idup_disturbs_parent)
        return mpi_status(pmpi.Allgather(mine, count, pmpi.byte, all, count, pmpi.byte, comm),
                          "gather set-up data");
    return mpi_complete(
        pmpi.Iallgather(mine, count, pmpi.byte, all, count, pmpi.byte, comm, &request), &request,
        "gather set-up data");
}

int mpi_coord_unite(struct core_coord *coord, uint64_t *words, size_t count)
{
    MPI_Comm comm = ((struct mpi_coord *)coord)->comm;
    int bytes = (int)(count * sizeof *words);
    MPI_Request request;

    if (pmpi.quirks.idup_disturbs_parent)
        return mpi_status(pmpi.Allreduce(MPI_IN_PLACE, words, bytes, pmpi.byte, pmpi.bit_or, comm),
                          "take a vote");
    return mpi_complete(
        pmpi.Iallreduce(MPI_IN_PLACE, words, bytes, pmpi.byte, pmpi.bit_or, comm, &request),
        &request, "take a vote");
}

static const struct core_coord_ops ops = {.allgather = mpi_coord_allgather,
                                          .unite = mpi_coord_unite};

void mpi_coord_init(struct mpi_coord *coord, MPI_Comm comm)
{
    *coord = (struct mpi_coord){.coord.ops = &ops, .comm = comm};
    pmpi.Comm_rank(comm, &coord->coord.rank);
    pmpi.Comm_size(comm, &coord->coord.size);
}
