/*
 * Every collective over a link, for any number of ranks. All ranks get the same bits, from an order
 * that only the sizes and tunings decide. It is not rank order: reductions must commute.
 */
#pragma once

#include "core/engine.h"
#include "core/link.h"

/* Local. Takes over the link, and closes it on failure too. The coordinator of `team`, which is
 * the link's or NULL, must outlive the engine. */
int sched_open(struct core_link *link, const struct core_team *team,
               struct core_engine **out_engine);

/* Collective, between calls. Takes over a faster link between the same ranks. The shapes stay as
 * they are. The first link keeps the messages that their sender must not wait for, since it can
 * hold any number of them. */
void sched_add_link(struct core_engine *engine, struct core_link *link);

/* Fails the engine with core_error_text(), unless it has failed, and tells the peers. */
void sched_abort(struct core_engine *engine, int status);

enum sched_shape {
    SCHED_SHAPE_TREE,    /* the fewest steps, each with the whole buffer */
    SCHED_SHAPE_HALVING, /* few steps and few bytes, at the price of local copies */
    SCHED_SHAPE_RING,    /* the fewest bytes, pipelined and not copied */
};

/* The largest call of each shape but the last. */
struct sched_limits {
    size_t tree_bytes, halving_bytes;
};

/* Depends on the link's size and tunings alone. */
struct sched_limits sched_limits_for(const struct core_link *link, enum core_coll coll);

static inline enum sched_shape sched_shape_for(struct sched_limits limits, size_t bytes)
{
    if (bytes <= limits.tree_bytes)
        return SCHED_SHAPE_TREE;
    return bytes <= limits.halving_bytes ? SCHED_SHAPE_HALVING : SCHED_SHAPE_RING;
}
