/* One mapping that a team shares. It never has a name, so nothing outlives the ranks, and it holds
 * no descriptor once it is open. It starts as zeros, and takes no memory until it is reserved. */
#pragma once

#include "core/coord.h"

struct shm_segment {
    char *base;
    size_t bytes;
};

/*
 * Collective over the team's coordinator, and fails on all its ranks or on none; `status` is this
 * rank's vote so far. The first `reserved_bytes` are reserved. A team of one, or of none, only
 * takes part in the exchanges.
 */
int shm_segment_open(const struct core_team *team, int status, size_t bytes, size_t reserved_bytes,
                     struct shm_segment *out_segment);

/* Fails unless the file system can spare so much more. */
int shm_segment_check_room(size_t bytes);

/* Gives this part its pages, on the caller's NUMA node. Its contents are then undefined. */
int shm_segment_reserve(char *start, size_t bytes);

void shm_segment_close(struct shm_segment *segment);
