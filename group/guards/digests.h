/* PGSHIM_VERIFY for a call with edges: ranks compare the length and a digest of every block. */
#pragma once

#include "group/group.h"

/* Collective. As group_verify. */
int group_verify_edges(struct group *group, const struct core_call *call,
                       int (*run)(struct group *group, const struct core_call *call));
