/* Collects the ranks' counters for the report. */
#pragma once

#include "core/counters.h"
#include "mpi/pmpi.h"

extern bool shim_reporting PER_ABI(shim_reporting);

/* Local; fails on rank 0 if the file cannot be made. */
int shim_report_start(void) PER_ABI(shim_report_start);

/* Collective over the world. */
void shim_report_finish(void) PER_ABI(shim_report_finish);
