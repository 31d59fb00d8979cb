/* Starts the shim at the end of MPI_Init, in whichever of its forms we see first. */
#pragma once

#include "mpi/pmpi.h"
#include "shim/names/entry.h"

/* Calls any form of Init, C or Fortran, and then starts the shim. One form may hold another. */
int shim_init(shim_function *next, void *a, void *b, uintptr_t c, void *d) PER_ABI(shim_init);
