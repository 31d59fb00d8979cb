/*
 * Races between a group's engine and stock MPI, for calls whose result is the same either way.
 *
 * A heat is one collective at one class of sizes, or at all sizes. After GROUP_RACE_WAIT_CALLS of
 * the program's calls in it, the two sides take turns at the next ones, and each rank times them.
 * The slowest rank's times are found in the next call that makes all wait. Stock MPI gets the heat
 * for good if it was clearly faster in every lap.
 *
 * All ranks must count the same calls. A route then depends only on that count and on those times.
 */
#pragma once

#include "core/size_class.h"
#include "group/group.h"

enum {
    GROUP_RACE_WAIT_CALLS = 32,
    GROUP_RACE_LAPS = 3,
    GROUP_RACE_TURN_CALLS = 4, /* the first of them is not timed */
    GROUP_RACE_ALL_SIZES = 0,  /* in place of a class of core/size_class.h */
};

struct group_heat {
    unsigned calls;
    enum { GROUP_HEAT_OPEN, GROUP_HEAT_DUE, GROUP_HEAT_OURS, GROUP_HEAT_STOCKS } state;
    uint64_t ns[GROUP_RACE_LAPS][2]; /* ours, and stock's */
};

struct group_race {
    bool is_due;                               /* some heat is */
    struct group_heat *heats[CORE_COLL_COUNT]; /* by class; NULL until the first call */
};

/* Whether stock MPI is sure to give the same result as the engine. */
bool group_race_takes(const struct core_call *call);

/* NULL, with a message, if memory is short. */
struct group_heat *group_race_heat(struct group *group, enum core_coll coll, int size_class);

static inline bool group_heat_is_timing(const struct group_heat *heat)
{
    return heat->state == GROUP_HEAT_OPEN && heat->calls >= GROUP_RACE_WAIT_CALLS;
}

/* Where its next call goes. */
static inline bool group_heat_says_stock(const struct group_heat *heat)
{
    return group_heat_is_timing(heat) ? heat->calls / GROUP_RACE_TURN_CALLS % 2
                                      : heat->state == GROUP_HEAT_STOCKS;
}

void group_race_count(struct group *group, struct group_heat *heat, uint64_t took_ns);

/* Collective, at the start of a call that makes all ranks wait. It may change the slots. After a
 * failure, the engine refuses that call. */
void group_race_judge(struct group *group);

void group_race_close(struct group *group);
