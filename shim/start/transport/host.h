/* This host's part of the job, as the launcher tells it before MPI_Init. */
#pragma once

#include "core/status.h"

struct shim_host {
    int ranks;
    bool has_all_ranks;
    uint32_t job; /* equal for this job's ranks, and no secret */
};

int shim_host_find(struct shim_host *out_host);
