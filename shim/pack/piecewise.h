/* Calls that move data of derived types with no dense copy of the whole buffer. */
#pragma once

#include "shim/pack/pack.h"

/* For a call that `packs`, and sends as much as is expected of it. False, with nothing done, if it
 * needs that copy after all. Other ranks cannot tell the two ways apart. */
bool shim_run_piecewise(struct shim_comm *comm, const struct shim_args *args,
                        const struct shim_call *described, int *out_status)
    PER_ABI(shim_run_piecewise);
