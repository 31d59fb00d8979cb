/* PGSHIM_VERIFY: checks a call against its inputs, which the group's coordinator gathers. */
#pragma once

#include "group/group.h"

/* Collective. Runs the call with `run`. If this rank's result is wrong, fails with the element and
 * both values. */
int group_verify(struct group *group, const struct core_call *call,
                 int (*run)(struct group *group, const struct core_call *call));

/* Runs a step that takes data to a user's op. What the op makes of it is beyond checking. */
static inline int group_verify_move(struct group *group, const struct core_call *call)
{
    return CORE_UNLIKELY(group_is_verified(group)) ? group_verify(group, call, group_run_bare)
                                                   : group_run_bare(group, call);
}
