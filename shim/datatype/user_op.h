/* A user's op on a type, as a reduction of packed elements. MPI itself calls the function. */
#pragma once

#include "core/coll.h"
#include "core/reduce/reduce.h"
#include "shim/datatype/layout.h"

/* It lasts for one call, so handles may be freed and reused between calls. */
struct shim_user_op {
    struct core_reduction reduction;
    MPI_Op op;
    MPI_Datatype type;
    struct shim_layout layout;
    int status; /* of the first failure */
};

/* For a call of `count` elements in all. False if MPI rejects the type. */
bool shim_user_op_make(enum core_coll coll, MPI_Op op, MPI_Datatype type, MPI_Count count, int size,
                       struct shim_user_op *out_op) PER_ABI(shim_user_op_make);
