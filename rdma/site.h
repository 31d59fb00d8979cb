/* What the site has told UCX or Open MPI about the fabric. It is our default. */
#pragma once

#include "core/settings.h"

struct rdma_site {
    char devices[CORE_TEXT_BYTES]; /* a list like PGSHIM_RDMA_DEVICE; empty if there is none */
    const char *omission;          /* the flaw of a port that it leaves out */
    int sl, traffic_class, gid, pkey, rails; /* -1 if not given */
    bool forbids_relaxed_order;
    char summary[CORE_MESSAGE_BYTES]; /* the variables that were found */
};

/* Reads the environment and UCX's files, of which the system's is in that folder. What it cannot
 * read or understand counts as not given. */
void rdma_site_read(const char *system_path, struct rdma_site *out_site);
