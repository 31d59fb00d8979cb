/* Where we cannot be right, every rank leaves every call to stock MPI. The handshake agrees on it.
 */
#pragma once

#include "core/route.h"
#include "mpi/pmpi.h"

/* This rank's reasons, as bits by enum core_reason. Ask after MPI_Init. */
uint64_t shim_aside_reasons(void) PER_ABI(shim_aside_reasons);

/* Given the reasons of all ranks, of which there is one at least. Rank 0 warns. */
void shim_aside_start(uint64_t reasons) PER_ABI(shim_aside_start);
