/* What the files of this folder share. */
#pragma once

#include "shim/args.h"
#include "shim/names/entry.h"

/* The C functions of core/collectives.def: shim_mpi_allreduce, shim_mpi_allreduce_c and so on. */
#define COLLECTIVE(coll, c_name, name, NAME, large, arguments, ...)            \
    int shim_##name(SHIM_EACH(SHIM_INT_TYPE, arguments)) PER_ABI(shim_##name); \
    SHIM_IF(large,                                                             \
            int shim_##name##_c(SHIM_EACH(SHIM_LARGE_TYPE, arguments)) PER_ABI(shim_##name##_c);)
#include "core/collectives.def"
#undef COLLECTIVE

/* For a collective's Fortran name. NULL leaves it to its next definition. */
shim_function *shim_fortran_adapter(struct shim_entry entry) PER_ABI(shim_fortran_adapter);
