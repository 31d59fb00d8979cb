/* Writing the report that PGSHIM_REPORT asks for. Free of mpi.h. */
#pragma once

#include "core/counters.h"
#include "shim/report/destination.h"

struct shim_report {
    int ranks, hosts;
    const char *mpi; /* the first line of its version */
    uint64_t wall_ns;
    const struct core_counters *counters; /* summed over ranks */
    const char *unserved;                 /* why every call went to stock MPI; usually NULL */
};

int shim_report_write(const struct shim_report *report);
