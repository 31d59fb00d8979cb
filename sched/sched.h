/*
 * Every collective over a link, for any number of ranks. All ranks get the same bits, from an order
 * that only the sizes decide, and never the link. It is not rank order: reductions must commute.
 */
#pragma once

#include "core/engine.h"
#include "core/link.h"

/* Local. Takes over the link, and closes it on failure too. The coordinator of `team`, which is
 * the link's or NULL, must outlive the engine. */
int sched_open(struct core_link *link, const struct core_team *team,
               struct core_engine **out_engine);

/* Collective. Connects the ranks that most calls need, which the first would otherwise do. It may
 * fail on some ranks only, but returns on all. */
int sched_connect(struct core_link *link);

/* Collective, between calls. Takes over a faster link between the same ranks, after sched_connect.
 * The shapes stay as they are. The first link keeps the messages that their sender must not wait
 * for, since it can hold any number of them, and those between all pairs of ranks. */
void sched_add_link(struct core_engine *engine, struct core_link *link);

/* For a caller that cuts one call into many. The calls between the two pin nothing themselves. */
void sched_hold_pin(struct core_engine *engine, const void *buffer, size_t bytes,
                    enum core_pin use);
void sched_drop_pins(struct core_engine *engine);

/* Fails the engine with core_error_text(), unless it has failed, and tells the peers. */
void sched_abort(struct core_engine *engine, int status);

enum sched_shape {
    SCHED_SHAPE_TREE,    /* the fewest steps, each with the whole buffer */
    SCHED_SHAPE_HALVING, /* few steps and few bytes, but not pipelined */
    SCHED_SHAPE_RING,    /* the fewest bytes, pipelined and not copied */
};

/* The largest call of each shape but the last. */
struct sched_limits {
    size_t tree_bytes, halving_bytes;
    size_t gather_bytes; /* of a tree's Allreduce in which every rank gathers all inputs */
};

/* Depends on the link's size and tunings alone, and for a reduction of over two ranks, on its size.
 */
struct sched_limits sched_limits_for(const struct core_link *link, enum core_coll coll);

static inline enum sched_shape sched_shape_for(struct sched_limits limits, size_t bytes)
{
    if (bytes <= limits.tree_bytes)
        return SCHED_SHAPE_TREE;
    return bytes <= limits.halving_bytes ? SCHED_SHAPE_HALVING : SCHED_SHAPE_RING;
}
