/* Calls whose buffers an engine cannot use as they are: derived types, holes, overlaps. */
#pragma once

#include "shim/describe/describe.h"

/* Runs a call that `packs`, or has a user's op. */
int shim_run_indirect(struct shim_comm *comm, const struct shim_args *args,
                      const struct shim_call *described) PER_ABI(shim_run_indirect);
