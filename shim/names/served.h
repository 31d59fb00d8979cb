/* The names that have been bound to the MPI that we serve. Free of mpi.h. */
#pragma once

#include "shim/names/name.h"

/* The first function that a name is given stays its own. Thread-safe. */
void shim_served_add(struct shim_name *name, shim_function *function);

/* From now on the calls of shim/report/timed.def go past the stopwatch. */
void shim_served_start_timing(void);
