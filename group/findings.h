/* What a job has measured of its routes, for the log and the report. */
#pragma once

#include "core/util.h"

enum { GROUP_MAX_FINDINGS = 256 }; /* later ones are only logged */

struct group_finding {
    const char *subject; /* "link", or a collective's name */
    int ranks;
    size_t min_bytes, max_bytes;
    uint64_t our_ns, stock_ns; /* of one call or message */
    bool takes_stock;
};

struct group_finding_text {
    char text[160];
};

/* "bcast of up to 2 MiB on 4 ranks: pgshim 310 us, stock MPI 205 us; takes stock MPI" */
struct group_finding_text group_finding_text(const struct group_finding *finding);

/* For rank 0 of the group that was measured. Thread-safe. */
void group_findings_add(struct group_finding finding);

/* This process's, once no thread makes calls. */
const struct group_finding *group_findings(size_t *out_count);
