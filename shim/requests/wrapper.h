/*
 * MPI's own request for a served persistent call never runs. MPICH 4.0 and Intel MPI would then
 * keep an Allgather's receive type for ever, so they get a type of ours around it, which we can
 * free once more.
 */
#pragma once

#include "shim/args.h"

void shim_wrappers_start(void) PER_ABI(shim_wrappers_start);

/* For a valid persistent call. 0 if it needs none. */
MPI_Datatype shim_wrapper_make(const struct shim_args *args) PER_ABI(shim_wrapper_make);

/* After MPI has freed the request. */
void shim_wrapper_end(MPI_Datatype wrapper) PER_ABI(shim_wrapper_end);
