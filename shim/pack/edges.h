/* Calls with edges whose blocks an engine cannot use as they are. */
#pragma once

#include "shim/describe/edges.h"

/* Runs one that `packs`. */
int shim_run_packed_edges(struct shim_comm *comm, const struct shim_args *args,
                          const struct shim_call *described) PER_ABI(shim_run_packed_edges);
