/*
 * How much of the time in collectives was waiting for ranks that had yet to come, and for which,
 * on any route. At the end the ranks pick a sample of their visits (shim/report/visits.h), the
 * longer the likelier, and tell each other when they came to those.
 */
#pragma once

#include "shim/comm/comm.h"
#include "shim/describe/call.h"
#include "shim/report/figures.h"
#include "shim/report/visits.h"

/* Collective over the world. */
int shim_lateness_start(void) PER_ABI(shim_lateness_start);

/* Local: a visit to the communicator's next call of that form. */
struct shim_visit shim_lateness_visit(struct shim_comm *comm, const struct shim_args *args,
                                      enum shim_verdict verdict, uint64_t start_ns)
    PER_ABI(shim_lateness_visit);

/* Collective over the world. Adds its findings to rank 0's report, whose rows are in their order
 * and summed over ranks. */
int shim_lateness_find(struct shim_report *report) PER_ABI(shim_lateness_find);
