/* Calls whose buffers an engine cannot use as they are: derived types, holes, overlaps. */
#pragma once

#include "group/user_op.h"
#include "shim/describe/describe.h"

/* In place of group_run. */
CORE_INLINE int shim_run_user_op(struct shim_comm *comm, const struct core_call *call)
{
    int status = group_run_user_op(&comm->group, call);

    return status == CORE_OK ? comm->user_op->status : status;
}

/* Runs a call that `packs`. */
int shim_run_packed(struct shim_comm *comm, const struct shim_args *args,
                    const struct shim_call *described) PER_ABI(shim_run_packed);
