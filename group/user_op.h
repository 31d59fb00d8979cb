/*
 * Reductions that run apart (core/reduce/reduce.h). The engine only moves their data, and the op is
 * called between its calls, in rank order.
 */
#pragma once

#include "group/group.h"

/* Whether it leaves to stock MPI such a call of a collective that is otherwise ours. Between
 * hosts, a large one would take far more messages than stock's. */
static inline bool group_refuses_user_op(const struct group *group, enum core_coll coll,
                                         size_t bytes)
{
    return group->slots[coll].run && !core_settings.reproducible &&
           (!group->engine->ops->offers[CORE_ALLTOALLV].run ||
            (bytes > CORE_EAGER_BYTES && !group_runs_on(group, coll, CORE_ENGINE_SHM)));
}

/* The order of a call: operands are combined from the last one down, in groups of so many; then the
 * groups' results likewise, and so on. */
int group_user_op_radix(const struct group *group, const struct core_call *call);

/* In place of group_run. */
int group_run_user_op(struct group *group, const struct core_call *call);
