/* Runs a call on host buffers whose route is known, and gives MPI's code. */
#pragma once

#include "group/lengths.h"
#include "shim/pack/pack.h"
#include "shim/stock/stock.h"
#include "shim/traffic/drain.h"

static inline int shim_code_of(int status)
{
    return status == CORE_ERR_ARGUMENT || status == CORE_ERR_TRUNCATED ? MPI_ERR_TRUNCATE
                                                                       : MPI_ERR_OTHER;
}

/* Prints the failure and raises it on the communicator. */
int shim_raise(const struct shim_args *args, int status) PER_ABI(shim_raise);

/* For a call that an engine has not ended with CORE_OK. */
int shim_recover(struct shim_comm *comm, const struct shim_args *args,
                 const struct shim_call *described, int status) PER_ABI(shim_recover);

/* For a call to stock MPI that is foreign, or being watched. */
int shim_run_stock(struct shim_comm *comm, const struct shim_args *args, struct core_route route)
    PER_ABI(shim_run_stock);

CORE_INLINE int shim_run(struct shim_comm *comm, const struct shim_args *args,
                         const struct shim_call *described, struct core_route route)
{
    if (core_route_is_stock(route))
        return CORE_UNLIKELY(
                   shim_world.mode != SHIM_PLAIN ||
                   (shim_is_foreign(route) && group_must_agree_foreign(&comm->group, args->coll)))
                   ? shim_run_stock(comm, SHIM_COPY(args), route)
                   : shim_stock(args);
    shim_drain_before(comm, args);

    int status;
    if (CORE_UNLIKELY(described->packs))
        status = shim_run_packed(comm, SHIM_COPY(args), SHIM_COPY_DESCRIBED(described));
    else if (described->has_user_op)
        status = shim_run_user_op(comm, SHIM_COPY_CALL(&described->call));
    else
        status = group_run(&comm->group, SHIM_COPY_CALL(&described->call));

    status = shim_drain_after(comm, args, status);
    return CORE_LIKELY(status == CORE_OK)
               ? MPI_SUCCESS
               : shim_recover(comm, SHIM_COPY(args), SHIM_COPY_DESCRIBED(described), status);
}
