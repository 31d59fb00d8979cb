/* PGSHIM_REPRODUCIBLE, for a reduction that has no task: stock MPI gathers all inputs. */
#pragma once

#include "shim/requests/plan.h"

/* Stops the job on a reduction whose order matters, and that only stock MPI can do. */
bool shim_ordered_applies(const struct shim_comm *comm, const struct shim_args *args,
                          enum shim_verdict verdict) PER_ABI(shim_ordered_applies);

/* Makes the plan, and the request of that gather in the call's form. */
void shim_ordered_begin(struct shim_plan *plan, const struct shim_comm *comm,
                        const struct shim_args *args, const struct shim_call *described,
                        MPI_Request *out_handle) PER_ABI(shim_ordered_begin);
