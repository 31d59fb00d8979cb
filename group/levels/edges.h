/* The collectives that need the post, and what they share. Each runs `self->call`. */
#pragma once

#include "group/levels/stages.h"

typedef int levels_posted_fn(struct levels *self, struct levels_round *round);

levels_posted_fn group_levels_direct, group_levels_alltoall, group_levels_alltoallv,
    group_levels_gather, group_levels_scatter, group_levels_scan;

/* The edges of `call` that stay on this host. All its ranks come here, but wait only as in
 * core/edges.h. A block that does not fit is noted in the round. */
int group_levels_local_edges(struct levels *self, struct levels_round *round,
                             const struct core_call *call);

/* All its edges: those while the others are under way. */
int group_levels_all_edges(struct levels *self, struct levels_round *round,
                           const struct core_call *call);

/* A call of our own, on edges that hold their addresses. */
static inline struct core_call levels_call_of(enum core_coll coll, const struct core_edges *edges)
{
    return (struct core_call){.coll = coll, .edges = edges};
}
