/* In place of MPI_Wait, MPI_Test, MPI_Request_get_status and their forms for arrays. */
#pragma once

#include "mpi/pmpi.h"
#include "shim/names/entry.h"

enum shim_manner { SHIM_WAIT, SHIM_TEST, SHIM_PEEK };
enum shim_quorum { SHIM_ONE, SHIM_ALL, SHIM_ANY, SHIM_SOME };

/* After MPI_Init, and in MPI_Finalize. */
void shim_completions_start(void) PER_ABI(shim_completions_start);
void shim_completions_finish(void) PER_ABI(shim_completions_finish);

/* `words` are the call's five at most. */
int shim_complete(enum shim_manner manner, enum shim_quorum quorum, const uintptr_t *words,
                  shim_function *next) PER_ABI(shim_complete);
int shim_wait(const uintptr_t *words, shim_function *next) PER_ABI(shim_wait);
