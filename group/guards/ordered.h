/* PGSHIM_REPRODUCIBLE: reductions as ((rank 0 op rank 1) op rank 2) ..., with engines that only
 * move bytes. Nothing else decides the bits: not the size, the hosts, the engine or a setting. */
#pragma once

#include "group/group.h"

/* Moves the bytes with the group's engine, or on CORE_ENGINE_ORDERED with its coordinator. */
int group_ordered_reduce(struct group *group, const struct core_call *call);
