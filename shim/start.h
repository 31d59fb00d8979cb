/* The ways in which the shim comes to start: MPI_Init from C or Fortran, or without it. */
#pragma once

#include "shim/args.h"

/* Around the next definition of Init. A Fortran Init may hold a C one, so both may run twice. */
void shim_before_init(void) PER_ABI(shim_before_init);
int shim_after_init(int code) PER_ABI(shim_after_init);

/* For a call that finds the shim off. True if it has started now. */
bool shim_start_late(const struct shim_args *args) PER_ABI(shim_start_late);
