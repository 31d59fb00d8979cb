/* The way of every intercepted collective: find the group, describe the call, route it, run it. */
#pragma once

#include "group/lengths.h"
#include "group/user_op.h"
#include "shim/comm/setup.h"
#include "shim/race.h"

CORE_INLINE struct core_route shim_route(struct shim_comm *comm, const struct shim_call *described,
                                         enum shim_verdict verdict)
{
    const struct core_call *call = &described->call;
    struct group *group = &comm->group;

    if (CORE_UNLIKELY(group->is_unsettled))
        shim_enter_unsettled(comm, SHIM_COPY_CALL(call), verdict);
    else
        shim_enter(group, call, verdict);
    if (CORE_UNLIKELY(verdict != SHIM_FIT))
        return shim_route_of_unfit(verdict);
    if (described->has_user_op && group_refuses_user_op(group, call->coll, call->bytes))
        return core_route_stock(CORE_REASON_USER_OP);
    if (CORE_LIKELY(!group->rules))
        return group->slots[call->coll].route;

    struct core_route route;
    if (group_route_by_table(group, SHIM_COPY_CALL(call), &route) != CORE_OK)
        shim_world_stop(true);
    return route;
}

CORE_INLINE int shim_dispatch(const struct shim_args *args)
{
    struct shim_comm *comm = shim_comm_find(args->comm);
    struct shim_call described = {0};

    if (CORE_UNLIKELY(!comm))
        return shim_stock(args);
    if (group_is_left_to_stock(&comm->group, args->coll))
        return shim_follow(comm, args, &described, comm->group.slots[args->coll].route);

    enum shim_verdict verdict = shim_describe(comm, args, &described);
    struct core_route route = shim_route(comm, &described, verdict);

    if (CORE_UNLIKELY(comm->group.is_racing) && !core_route_is_stock(route))
        return shim_race(comm, SHIM_COPY(args), SHIM_COPY_DESCRIBED(&described));
    return shim_follow(comm, args, &described, route);
}
