/* The way of every intercepted collective: find the group, describe the call, route it, run it. */
#pragma once

#include "group/lengths.h"
#include "shim/describe/describe.h"
#include "shim/device/device.h"
#include "shim/traffic/drain.h"

/* Prints the failure and raises it on the communicator. Returns the MPI error code. */
int shim_raise(const struct shim_args *args, int status) PER_ABI(shim_raise);

/* The same way, out of line, for when the report or a guard looks at every call. */
int shim_dispatch_watched(const struct shim_args *args) PER_ABI(shim_dispatch_watched);

/* shim_run_routed, for a call that a guard may be watching. */
int shim_run_watched(struct shim_comm *comm, const struct shim_args *args,
                     const struct shim_call *described, enum core_route route)
    PER_ABI(shim_run_watched);

/* The rest of the way for a call that shim_device_passes has held back, given its host route. */
int shim_dispatch_device(const struct shim_args *args, enum core_route route)
    PER_ABI(shim_dispatch_device);

/* Gives MPI's code for a call that an engine has not ended with CORE_OK. */
int shim_recover(struct shim_comm *comm, const struct shim_args *args,
                 const struct shim_call *described, int status) PER_ABI(shim_recover);

/* Runs a call whose route is foreign. */
int shim_run_foreign(struct shim_comm *comm, const struct shim_args *args)
    PER_ABI(shim_run_foreign);

/* shim_enter, on a group that has yet to be set up, or to connect. */
void shim_enter_unsettled(struct shim_comm *comm, const struct core_call *call,
                          enum core_route verdict) PER_ABI(shim_enter_unsettled);

CORE_INLINE void shim_enter(struct group *group, const struct core_call *call,
                            enum core_route verdict)
{
    /* MPI refuses an invalid call at once, and the program may go on without it. */
    if (CORE_LIKELY(verdict == SHIM_DESCRIBED))
        group_enter(group, call, CORE_CLAIM_MPI);
    else if (verdict != CORE_STOCK_ARGUMENT)
        group_enter(group, call,
                    CORE_CLAIM_MPI |
                        (verdict == CORE_STOCK_EMPTY ? CORE_CLAIM_EMPTY : CORE_CLAIM_FOREIGN));
}

/* The route of a call, given what shim_describe said. */
CORE_INLINE enum core_route shim_route(struct shim_comm *comm, const struct core_call *call,
                                       enum core_route verdict)
{
    struct group *group = &comm->group;

    if (CORE_UNLIKELY(group->is_unsettled))
        shim_enter_unsettled(comm, SHIM_COPY(call), verdict);
    else
        shim_enter(group, call, verdict);
    if (CORE_UNLIKELY(verdict != SHIM_DESCRIBED))
        return verdict;
    return CORE_UNLIKELY(group->rules) ? group_route_by_table(group, SHIM_COPY(call))
                                       : group->routes[call->coll];
}

CORE_INLINE int shim_run(struct shim_comm *comm, const struct shim_args *args,
                         const struct shim_call *described)
{
    shim_drain_before(comm, args);

    int status = CORE_UNLIKELY(described->packs)
                     ? shim_run_packed(comm, SHIM_COPY(args), SHIM_COPY(described))
                     : group_run(&comm->group, SHIM_COPY(&described->call));

    status = shim_drain_after(comm, args, status);
    return CORE_LIKELY(status == CORE_OK)
               ? MPI_SUCCESS
               : shim_recover(comm, SHIM_COPY(args), SHIM_COPY(described), status);
}

CORE_INLINE int shim_run_routed(struct shim_comm *comm, const struct shim_args *args,
                                const struct shim_call *described, enum core_route route)
{
    if (!core_route_is_stock(route))
        return shim_run(comm, args, described);
    return shim_is_foreign(route) ? shim_run_foreign(comm, SHIM_COPY(args)) : shim_stock(args);
}

CORE_INLINE int shim_dispatch(const struct shim_args *args)
{
    if (CORE_UNLIKELY(shim_world.mode != SHIM_PLAIN))
        return shim_dispatch_watched(SHIM_COPY(args));

    struct shim_comm *comm = shim_comm_find(args->comm);
    struct shim_call described = {0};

    if (CORE_UNLIKELY(!comm))
        return shim_stock(args);

    enum core_route route = comm->group.routes[args->coll];
    if (!shim_is_left_to_stock(comm, args->coll))
        route = shim_route(comm, &described.call, shim_describe(comm, args, &described));
    if (!shim_device_passes(comm, &described, route))
        return shim_dispatch_device(SHIM_COPY(args), route);
    comm->last_route = route;
    return shim_run_routed(comm, args, &described, route);
}
