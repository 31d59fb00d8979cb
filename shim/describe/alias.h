/* Reductions that are given one buffer twice. */
#pragma once

#include "shim/args.h"

/* Whether the program's MPI refuses the call for that, before it communicates. Otherwise it counts
 * as in place. */
bool shim_alias_is_refused(enum core_coll coll, MPI_Count count) PER_ABI(shim_alias_is_refused);
