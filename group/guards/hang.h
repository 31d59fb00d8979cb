/* PGSHIM_HANG_WARN and PGSHIM_TIMEOUT: when to speak, and the words for who is missing. */
#pragma once

#include "core/place.h"
#include "core/settings.h"
#include "core/wait.h"

#include <stdio.h>

static inline bool group_hang_is_watched(void)
{
    return core_settings.hang_warn_s > 0 || core_settings.timeout_s > 0;
}

/* Of one call, over all its waits. Starts zeroed; a call that never waits reads no clock. */
struct group_hang_timer {
    uint64_t start_ns;
    bool warned;
};

enum group_hang_stage { GROUP_HANG_NOT_YET, GROUP_HANG_WARN, GROUP_HANG_TIMEOUT };

/* For a watch. */
double group_hang_seconds(struct group_hang_timer *timer, uint64_t waited_ns);

/* What is due after that long. */
enum group_hang_stage group_hang_stage(const struct group_hang_timer *timer, double seconds);

/* Warns, or fails with CORE_ERR_TIMEOUT: "CALL has waited 30 s for WHOM". */
int group_hang_speak(struct group_hang_timer *timer, enum group_hang_stage stage, const char *call,
                     const char *whom);

/* Writes "ranks 2-3,7 on node1, rank 9 on node2" for those of `places` that are marked; a long list
 * is cut short. Overwrites the marks. */
void group_hang_list(FILE *out, const struct core_place *places, bool *marks, int count);

/* Writes "0-3,8" for the marked ranks. */
void group_hang_list_ranks(FILE *out, const bool *marks, int count);
