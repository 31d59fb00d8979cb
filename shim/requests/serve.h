/* Puts this folder behind the names of shim/requests/requests.h. */
#pragma once

#include "mpi/pmpi.h"

/* After MPI_Init. */
void shim_requests_start(void) PER_ABI(shim_requests_start);

/* In MPI_Finalize. It may wait for peers that have yet to take this rank's parcels. */
void shim_requests_finish(void) PER_ABI(shim_requests_finish);
