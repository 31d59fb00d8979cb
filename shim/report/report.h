/* Counts from MPI_Init to MPI_Finalize, and collects the ranks' figures. */
#pragma once

#include "mpi/pmpi.h"

/* Both are collective over the world. The first fails on rank 0 if the file cannot be made. */
int shim_report_start(void) PER_ABI(shim_report_start);
void shim_report_finish(void) PER_ABI(shim_report_finish);
