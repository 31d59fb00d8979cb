/*
 * Which shape serves which sizes, from a model of time. A step costs the link's `small_bytes`, a
 * byte on the wire costs one, and a byte copied or reduced costs a half. It is all in integers,
 * since ranks may differ in rounding mode.
 */
#include "sched/steps.h"

enum {
    WIRE = 1 << 12,
    LOCAL = WIRE / 2,
    MAX_HALVING_BYTES = 8 << 20, /* bounds the scratch memory */
};

struct cost {
    size_t steps, per_byte;
};

/* The largest size at which `first`, which suits small calls, is no dearer than `second`. */
static size_t crossover(const struct core_link *link, struct cost first, struct cost second)
{
    if (first.per_byte <= second.per_byte && first.steps <= second.steps)
        return SIZE_MAX;
    if (first.steps >= second.steps)
        return 0;
    return (second.steps - first.steps) * link->small_bytes * WIRE /
           (first.per_byte - second.per_byte);
}

static struct sched_limits limits_of_two(const struct core_link *link, struct cost halving,
                                         struct cost ring)
{
    return (struct sched_limits){0, core_min(crossover(link, halving, ring), MAX_HALVING_BYTES)};
}

static struct sched_limits limits_of_three(const struct core_link *link, struct cost tree,
                                           struct cost halving, struct cost ring)
{
    struct sched_limits limits = limits_of_two(link, halving, ring);

    limits.tree_bytes = core_min(crossover(link, tree, halving), crossover(link, tree, ring));
    return limits;
}

struct sched_limits sched_limits_for(const struct core_link *link, enum core_coll coll)
{
    size_t size = (size_t)link->size, levels = 0;

    if (size == 1)
        return (struct sched_limits){0, 0};
    /* Between two ranks, a chain of one chunk is the tree. */
    if (size == 2 && core_coll_has_root(coll))
        return (struct sched_limits){link->small_bytes, 0};
    while ((size_t)1 << levels < size)
        levels++;

    size_t doublings = levels + !sched_is_power_of_two(link->size);
    size_t moved = WIRE - WIRE / size, reduced = moved / 2; /* all blocks but one */
    struct cost halved_sum = {2 * levels, 2 * moved + reduced + 2 * LOCAL};
    /* The first chunk, of `small_bytes` or more, passes every rank before the chain is full. */
    struct cost chain = {2 * size - 3, WIRE + WIRE / SCHED_CHAIN_FILL_SHARE};

    /* A ring begins with `levels` steps in which the ranks compare their calls. */
    if (core_coll_sends_blocks(coll) && core_coll_receives_blocks(coll))
        return limits_of_two(link, (struct cost){levels, levels * (WIRE / 2 + LOCAL) + 2 * LOCAL},
                             (struct cost){levels + size - 1, moved});
    if (core_coll_has_blocks(coll) || !core_coll_has_data(coll))
        return limits_of_two(link, (struct cost){levels, moved + LOCAL},
                             (struct cost){levels + size - 1, moved});
    if (core_coll_is_from_root(coll))
        return limits_of_three(link, (struct cost){levels, levels * WIRE},
                               (struct cost){2 * levels, 2 * moved + 2 * LOCAL}, chain);
    if (core_coll_is_to_root(coll))
        return limits_of_three(link, (struct cost){levels, levels * (WIRE + LOCAL)}, halved_sum,
                               chain);
    return limits_of_three(link, (struct cost){doublings, doublings * (WIRE + LOCAL)}, halved_sum,
                           (struct cost){levels + 2 * (size - 1), 2 * moved + reduced});
}
