/* The report as text. Free of mpi.h. */
#pragma once

#include "shim/report/destination.h"
#include "shim/report/figures.h"

/* Fills in the date and the scheduler's job. */
void shim_report_label(struct shim_report *report);

/* Sends it to its destination, as JSON or as a table. One thread at a time. */
int shim_report_write(const struct shim_report *report);
