/* Stands in for an offer that the engine lacks, in a group with no stock MPI to fall back on. */
#pragma once

#include "group/group.h"

/* The group must have its engine. */
static inline bool group_relays(const struct group *group, enum core_coll coll)
{
    return !group->options->has_stock && !group->engine->ops->offers[coll].run &&
           (core_coll_has_edges(coll) || coll == CORE_ALLTOALL);
}

/* As an offer, for a call with no mover. Every rank waits for all, and is sent every block. */
int group_relay(struct group *group, const struct core_call *call);
