/* A coordinator over one of the program's communicators. It uses only collectives on it. */
#pragma once

#include "core/coord.h"
#include "mpi/pmpi.h"

struct mpi_coord {
    struct core_coord coord;
    MPI_Comm comm;
};

/* Local. The communicator stays the caller's. */
void mpi_coord_init(struct mpi_coord *coord, MPI_Comm comm) PER_ABI(mpi_coord_init);

/* For a coordinator that embeds one of these first. */
int mpi_coord_allgather(struct core_coord *coord, const void *mine, void *all, size_t bytes)
    PER_ABI(mpi_coord_allgather);
int mpi_coord_unite(struct core_coord *coord, uint64_t *words, size_t count)
    PER_ABI(mpi_coord_unite);
