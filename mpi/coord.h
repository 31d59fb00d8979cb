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
