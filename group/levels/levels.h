/* The engine of a group that spans hosts: shared memory inside each, and its leaders between them.
 */
#pragma once

#include "core/engine.h"
#include "core/link.h"
#include "group/roster.h"

/* What programs may rely on, because their MPI does it. */
struct group_habits {
    bool sends_empty_blocks; /* in an Alltoallv */
    bool empty_root_leaves;  /* a Gather, if it sends nothing itself, whatever its rooms */
};

struct group_levels_parts {
    const struct group_roster *roster; /* it must outlive the engine */
    struct core_engine *inside;        /* of this rank's host */
    struct core_engine *between;       /* of this rank's team of leaders; NULL if it has none */
    int leader_count;                  /* the roster's, or 1 */
    /* Between all ranks, with no connecting, and their team. Without it, the collectives that the
     * schedules lack are not offered, nor is Alltoall. */
    struct core_link *post;
    const struct core_team *everyone;
    struct group_habits habits;
};

/* Local. On success it takes over the two engines, which then share its ledger, and the link. */
int group_levels_open(const struct group_levels_parts *parts, struct core_engine **out_engine);
