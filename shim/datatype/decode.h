/* Reads how a derived datatype was made. */
#pragma once

#include "mpi/pmpi.h"
#include "shim/datatype/pattern.h"

struct shim_decoded {
    struct shim_pattern pattern; /* of one element */
    MPI_Aint extent, true_lower, true_extent;
    struct shim_allocation *allocations; /* what the pattern points at */
};

bool shim_type_is_predefined(MPI_Datatype type) PER_ABI(shim_type_is_predefined);

/* NULL if the type is beyond us, or memory is short. MPI can still pack it then. */
struct shim_decoded *shim_decode(MPI_Datatype type) PER_ABI(shim_decode);

/* Takes NULL too. */
void shim_decoded_free(struct shim_decoded *decoded) PER_ABI(shim_decoded_free);

/* Whether the type is known to hold no floating-point number. */
bool shim_type_is_integer(MPI_Datatype type) PER_ABI(shim_type_is_integer);
