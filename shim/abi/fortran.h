/* What the rest of the shim needs to know of shim/abi/fortran.c. */
#pragma once

#include "mpi/pmpi.h"

/* Whether the program has loaded Open MPI's Fortran bindings, and they have 8-byte integers. */
bool shim_fortran_is_wide(void) PER_ABI(shim_fortran_is_wide);
