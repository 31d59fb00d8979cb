/* In place of MPI_Start, MPI_Startall and MPI_Request_free. */
#pragma once

#include "mpi/pmpi.h"
#include "shim/names/entry.h"

int shim_start_one(const uintptr_t *words, shim_function *next) PER_ABI(shim_start_one);
int shim_start_all(const uintptr_t *words, shim_function *next) PER_ABI(shim_start_all);
int shim_free_request(const uintptr_t *words, shim_function *next) PER_ABI(shim_free_request);
