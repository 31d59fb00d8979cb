/* Allgather(v) and Alltoall where what a rank sends is not what another leaves room for. */
#pragma once

#include "shim/pack/pack.h"

/* Collective, after the call has ended with CORE_ERR_LENGTHS. As with MPI's messages, a block that
 * is shorter than its room fills the start of it, and a longer one is cut and is an error. */
int shim_run_ragged(struct shim_comm *comm, const struct shim_args *args,
                    const struct shim_call *described) PER_ABI(shim_run_ragged);
