/* Reads how a derived datatype was made. */
#pragma once

#include "mpi/pmpi.h"
#include "shim/datatype/pattern.h"

struct shim_decoded {
    struct shim_pattern pattern; /* of one element */
    MPI_Aint extent, true_lower, true_extent;
    bool has_addresses;                  /* as shim_type_has_addresses */
    struct shim_allocation *allocations; /* what the pattern points at */
};

bool shim_type_is_predefined(MPI_Datatype type) PER_ABI(shim_type_is_predefined);

/* Whether it is a contiguous type of a predefined one that has no holes. */
bool shim_type_is_array(MPI_Datatype type) PER_ABI(shim_type_is_array);

/* NULL if the type is beyond us, or memory is short. MPI can still pack it then. */
struct shim_decoded *shim_decode(MPI_Datatype type) PER_ABI(shim_decode);

/* Gives a 1 for each byte of an element's span that is data, a 0 for each other and one more 0, for
 * the caller to free; or NULL. */
typedef char *shim_mark_fn(MPI_Datatype type, size_t bytes, MPI_Aint true_lower, size_t span_bytes);

/* Takes any type, by having the members that are beyond us marked. The pattern covers the right
 * bytes, but perhaps in another order. */
struct shim_decoded *shim_decode_unordered(MPI_Datatype type, shim_mark_fn *mark)
    PER_ABI(shim_decode_unordered);

/* Takes NULL too. */
void shim_decoded_free(struct shim_decoded *decoded) PER_ABI(shim_decoded_free);

/* Whether the type is known to hold no floating-point number. */
bool shim_type_is_integer(MPI_Datatype type) PER_ABI(shim_type_is_integer);

/* Whether the type, or a member, has displacements or a stride in bytes. */
bool shim_type_has_addresses(MPI_Datatype type) PER_ABI(shim_type_has_addresses);
