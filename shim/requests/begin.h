/* From a program's call of MPI_Iallreduce, MPI_Allreduce_init or the like to its request. */
#pragma once

#include "mpi/pmpi.h"
#include "shim/requests/requests.h"

/* As struct shim_request_calls has it. */
int shim_begin(struct shim_request_name name, shim_function *next, uintptr_t *words,
               bool *out_is_ours) PER_ABI(shim_begin);
