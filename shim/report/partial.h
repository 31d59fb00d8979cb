/*
 * Keeps a report of rank 0's figures on disk, for a job that never reaches MPI_Finalize. A thread
 * writes it, since the program may compute for hours, or hang in one call. Free of mpi.h.
 */
#pragma once

#include "shim/report/figures.h"

/* The time since MPI_Init, and this process's CPU time since then. */
typedef void shim_report_clock_fn(struct shim_report *report);

/* Writes the first. `label` has no figures, and lasts. */
void shim_partial_start(const struct shim_report *label, shim_report_clock_fn *read_clocks);

/* This rank now waits for the others. */
void shim_partial_enter_finalize(void);

/* Returns once no more will be written. */
void shim_partial_stop(void);
