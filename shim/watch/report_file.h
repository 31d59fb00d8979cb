/* Writing the report that PGSHIM_REPORT asks for. Free of mpi.h. */
#pragma once

#include "core/counters.h"
#include "core/status.h"

enum shim_report_kind { SHIM_REPORT_OFF, SHIM_REPORT_TABLE, SHIM_REPORT_JSON };

struct shim_report {
    int ranks, hosts;
    const char *mpi; /* the first line of its version */
    uint64_t wall_ns;
    const struct core_counters *counters; /* summed over ranks */
    const char *unserved;                 /* why every call went to stock MPI; usually NULL */
};

enum shim_report_kind shim_report_kind(void);

/* Fixes the file's name, before the program can change directory, and checks that it can be made.
 */
int shim_report_prepare(void);

int shim_report_write(const struct shim_report *report);
