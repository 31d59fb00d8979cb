/* The engine of a group that spans hosts: shared memory inside each, and its leader between them.
 */
#pragma once

#include "core/engine.h"
#include "core/link.h"
#include "group/roster.h"

struct group_levels_parts {
    const struct group_roster *roster; /* it must outlive the engine */
    struct core_engine *inside;        /* of this rank's host */
    struct core_engine *between;       /* the leaders' schedules; NULL on the other ranks */
    /* Between all ranks, with no connecting, and their team. Without it, the collectives that the
     * schedules lack are not offered, nor is Alltoall. */
    struct core_link *post;
    const struct core_team *everyone;
    bool sends_empty_blocks; /* in an Alltoallv, as the program's MPI may */
};

/* Local. On success it takes over the two engines, which then share its ledger, and the link. */
int group_levels_open(const struct group_levels_parts *parts, struct core_engine **out_engine);
