/* A communicator's coordinator: that of mpi/coord.h, and notes between its ranks. */
#pragma once

#include "shim/comm/comm.h"

/* The caller sets its handle. */
void shim_coord_init(struct shim_comm *comm, int rank, int size) PER_ABI(shim_coord_init);

/* Collective over the world, in MPI_Finalize. */
void shim_coords_finish(void) PER_ABI(shim_coords_finish);
