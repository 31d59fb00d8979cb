/*
 * Who talks to whom in the few rounds that let every rank hear of every other. The rounds also
 * divide N blocks, which lie in N slots: on each leg a rank gives one run of slots away, and gets
 * a run to add to those that it keeps. After the last it has one slot. Backwards, they gather.
 *
 * On a power of two, ranks that differ in one digit pair up, and all put the blocks in one order.
 * Otherwise all ranks send the same distance, and each has its own order, with its own block first.
 */
#pragma once

#include "core/util.h"

enum { SCHED_MAX_LEGS = 3, SCHED_MAX_ROUNDS = 16 };

struct sched_run {
    int first, count;
};

struct sched_leg {
    int to, from;
    int digit; /* of the distances that take this leg */
    struct sched_run given, kept;
};

/* A distance's digit is (distance + shift) / stride % radix. One digit stays, and has no leg. */
struct sched_round {
    int stride, radix, shift;
    struct sched_leg legs[SCHED_MAX_LEGS];
};

struct sched_pattern {
    int rank, size, origin;
    int own_slot;
    int round_count;
    struct sched_round rounds[SCHED_MAX_ROUNDS];
};

static inline bool sched_is_power_of_two(int value)
{
    return (value & (value - 1)) == 0;
}

/* Few hosts often have a link on which a message costs more than its latency, as TCP's system calls
 * do. So they send no more messages to save steps, or to overlap them. */
static inline bool sched_are_few(int size)
{
    return size <= 8;
}

static inline int sched_radix(int size)
{
    return sched_are_few(size) ? 2 : 4;
}

/* The first rounds have the most blocks, and join the nearest ranks. On a power of two, a rank may
 * end with any slot. `radix` is the group's, of which `size` may be a part. */
void sched_pattern_free(int rank, int size, int radix, struct sched_pattern *out_pattern);

/* A rank ends with its own block. On a power of two, the slots begin with that of `origin`. */
void sched_pattern_owned(int rank, int size, int origin, struct sched_pattern *out_pattern);

/* The rank whose block is in each slot. */
void sched_pattern_owners(const struct sched_pattern *pattern, int *out_owners);
