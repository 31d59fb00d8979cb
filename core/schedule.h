/*
 * Every collective over a link, for any number of ranks. All ranks get the same bits, from an order
 * that only the sizes and tunings decide. It is not rank order: reductions must commute.
 */
#pragma once

#include "core/engine.h"
#include "core/link.h"

/* Local. Takes over the link, and closes it on failure too. The coordinator of `team`, which is
 * the link's or NULL, must outlive the engine. */
int core_schedule_open(struct core_link *link, const struct core_team *team,
                       struct core_engine **out_engine);

/* Collective, between calls. Takes over a faster link between the same ranks. The shapes stay as
 * they are. The first link keeps the messages that their sender must not wait for, since it can
 * hold any number of them. */
void core_schedule_add_link(struct core_engine *engine, struct core_link *link);

/* Fails the engine with core_error_text(), unless it has failed, and tells the peers. */
void core_schedule_abort(struct core_engine *engine, int status);

enum core_shape {
    CORE_SHAPE_TREE,    /* the fewest steps, each with the whole buffer */
    CORE_SHAPE_HALVING, /* few steps and few bytes, at the price of local copies */
    CORE_SHAPE_RING,    /* the fewest bytes, pipelined and not copied */
};

/* The largest call of each shape but the last. */
struct core_plan {
    size_t tree_bytes, halving_bytes;
};

/* Depends on the link's size and tunings alone. */
struct core_plan core_schedule_plan(const struct core_link *link, enum core_coll coll);

static inline enum core_shape core_plan_shape(struct core_plan plan, size_t bytes)
{
    if (bytes <= plan.tree_bytes)
        return CORE_SHAPE_TREE;
    return bytes <= plan.halving_bytes ? CORE_SHAPE_HALVING : CORE_SHAPE_RING;
}
