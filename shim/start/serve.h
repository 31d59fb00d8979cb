/* What the shim does at the end of MPI_Init, and arranges for the start of MPI_Finalize. */
#pragma once

#include "mpi/pmpi.h"

/* Collective over MPI_COMM_WORLD, once, after MPI has started. Stops the job if it cannot. */
void shim_serve(void) PER_ABI(shim_serve);
