/*
 * Which shape serves which sizes. Among many ranks, scripts/simulate has shown it. Among few, it
 * comes from a model of time, in which a byte on the wire costs one, and a byte copied or reduced
 * costs a half. It is all in integers, since ranks may differ in rounding mode.
 */
#include "sched/steps.h"

enum {
    WIRE = 1 << 12,
    LOCAL = WIRE / 2,
    MAX_HALVING_BYTES = 32 << 20, /* bounds the scratch memory */
    /* Beyond this, too many ranks share the links that an Allgather's last round crosses. */
    MAX_NEAR_RANKS = 128,
};

struct cost {
    size_t steps, per_byte;
};

/* What a step costs. The order of a sum must not depend on the link, so one with a choice of orders
 * goes by a typical one: Ethernet between few hosts, and RDMA between many. */
static size_t step_bytes_of(const struct core_link *link, enum core_coll coll)
{
    if (!core_coll_reduces(coll) || link->size == 2)
        return link->small_bytes;
    return sched_are_few(link->size) ? 64 * CORE_KIB : 16 * CORE_KIB;
}

/* The largest size at which `first`, which suits small calls, is no dearer than `second`. */
static size_t crossover(size_t step_bytes, struct cost first, struct cost second)
{
    if (first.per_byte <= second.per_byte && first.steps <= second.steps)
        return SIZE_MAX;
    if (first.steps >= second.steps)
        return 0;
    return (second.steps - first.steps) * step_bytes * WIRE / (first.per_byte - second.per_byte);
}

static struct sched_limits limits_of_two(size_t step_bytes, struct cost halving, struct cost ring)
{
    return (struct sched_limits){.halving_bytes = crossover(step_bytes, halving, ring)};
}

static struct sched_limits limits_of_three(size_t step_bytes, struct cost tree, struct cost halving,
                                           struct cost ring)
{
    struct sched_limits limits = limits_of_two(step_bytes, halving, ring);

    limits.tree_bytes =
        core_min(crossover(step_bytes, tree, halving), crossover(step_bytes, tree, ring));
    return limits;
}

static struct sched_limits modelled(int ranks, enum core_coll coll, size_t step_bytes)
{
    size_t size = (size_t)ranks, levels = 0;

    /* Between two ranks, a chain of one chunk is the tree. */
    if (size == 2 && core_coll_has_root(coll))
        return (struct sched_limits){.tree_bytes = step_bytes};
    while ((size_t)1 << levels < size)
        levels++;

    bool is_odd = !sched_is_power_of_two(ranks);
    size_t moved = WIRE - WIRE / size, reduced = moved / 2; /* all blocks but one */
    struct cost halved_sum = {2 * levels, 2 * moved + reduced + LOCAL * (1U + is_odd)};
    /* The first chunk passes every rank before the chain is full. */
    struct cost chain = {2 * size - 3, WIRE + WIRE / SCHED_CHAIN_FILL_SHARE};

    /* A ring begins with `levels` steps in which the ranks compare their calls. */
    if (core_coll_sends_blocks(coll) && core_coll_receives_blocks(coll))
        return limits_of_two(step_bytes,
                             (struct cost){levels, levels * (WIRE / 2 + LOCAL) + 2 * LOCAL},
                             (struct cost){levels + size - 1, moved});
    if (core_coll_has_blocks(coll))
        return limits_of_two(step_bytes, (struct cost){levels, moved + LOCAL},
                             (struct cost){levels + size - 1, moved});
    if (core_coll_is_from_root(coll))
        return limits_of_three(step_bytes, (struct cost){levels, levels * WIRE},
                               (struct cost){2 * levels, 2 * moved + 2 * LOCAL}, chain);
    if (core_coll_is_to_root(coll))
        return limits_of_three(step_bytes, (struct cost){levels, levels * (WIRE + LOCAL)},
                               halved_sum, chain);

    struct sched_limits limits = limits_of_three(
        step_bytes, (struct cost){levels + is_odd, (levels + is_odd) * (WIRE + LOCAL)}, halved_sum,
        (struct cost){levels + 2 * (size - 1), 2 * moved + reduced});

    limits.gather_bytes = is_odd ? step_bytes / size : 0;
    return limits;
}

/* A ring pays once each rank's block is worth a few steps. That is later on a power of two, where
 * halving copies nothing. */
static struct sched_limits simulated(int ranks, enum core_coll coll, size_t step_bytes)
{
    size_t size = (size_t)ranks;
    bool is_odd = !sched_is_power_of_two(ranks);
    struct sched_limits limits = {.halving_bytes = size * step_bytes * (is_odd ? 5 : 8) / 2};

    if (core_coll_sends_blocks(coll) && core_coll_receives_blocks(coll)) {
        limits.halving_bytes = size * step_bytes / 16;
    } else if (core_coll_gathers(coll)) {
        if (is_odd || size > MAX_NEAR_RANKS)
            limits.halving_bytes = size * step_bytes * (is_odd ? 5 : 1) / 4;
    } else if (core_coll_is_from_root(coll)) {
        limits.tree_bytes = step_bytes / 2;
    } else if (!core_coll_has_blocks(coll)) {
        limits.tree_bytes = step_bytes * 3 / 16;
        limits.gather_bytes = is_odd && size <= SCHED_MAX_GATHER_RANKS ? step_bytes / 4 / size : 0;
    }
    return limits;
}

struct sched_limits sched_limits_for(const struct core_link *link, enum core_coll coll)
{
    size_t step_bytes = step_bytes_of(link, coll);

    if (link->size == 1 || !core_coll_has_data(coll))
        return (struct sched_limits){0};

    struct sched_limits limits = sched_are_few(link->size) || core_coll_is_to_root(coll)
                                     ? modelled(link->size, coll, step_bytes)
                                     : simulated(link->size, coll, step_bytes);

    limits.halving_bytes = core_min(limits.halving_bytes, MAX_HALVING_BYTES);
    return limits;
}
