/* core/parcels.h over the program's MPI. */
#pragma once

#include "core/parcels.h"
#include "mpi/pmpi.h"

/* Errors on `world` must return. */
const struct core_parcels *mpi_parcels_start(MPI_Comm world, int tag) PER_ABI(mpi_parcels_start);

void mpi_parcels_finish(void) PER_ABI(mpi_parcels_finish);
