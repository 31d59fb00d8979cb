/* One mapping that a team shares, with a region for each rank. It never has a name, so nothing
 * outlives the ranks, and it holds no descriptor once it is open. */
#pragma once

#include "core/coord.h"

struct shm_segment {
    char *base;
    size_t region_bytes, bytes;
};

/*
 * Collective over the team's coordinator, and fails on all its ranks or on none; `status` is this
 * rank's vote so far. Regions start as zeros, and their pages are reserved. A team of one, or of
 * none, only takes part in the exchanges. CORE_ERR_MEMORY means PGSHIM_SHM_MAX and nothing else.
 */
int shm_segment_open(const struct core_team *team, int status, size_t region_bytes,
                     struct shm_segment *out_segment);

void shm_segment_close(struct shm_segment *segment);
