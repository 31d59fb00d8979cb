/* Which bytes the elements of any datatype cover, also of one that only MPI can pack. */
#pragma once

#include "mpi/pmpi.h"
#include "shim/datatype/rows.h"

/* Whether the type picks its data by index or stride from one array, and has no addresses. */
bool shim_footprint_is_array(MPI_Datatype type) PER_ABI(shim_footprint_is_array);

/* Visits `count` elements at `address`. Fails on a type that we cannot decode, if its pieces also
 * lie too far apart to be searched for. */
int shim_footprint_visit(MPI_Datatype type, size_t count, intptr_t address, shim_rows_fn *visit,
                         void *context) PER_ABI(shim_footprint_visit);
