/* PGSHIM_VERIFY: checks a call against its inputs, which the group's coordinator gathers. */
#pragma once

#include "group/group.h"

/* Collective. Runs the call with `run`. If this rank's result is wrong, fails with the element and
 * both values. */
int group_verify(struct group *group, const struct core_call *call,
                 int (*run)(struct group *group, const struct core_call *call));
