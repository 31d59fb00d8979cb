/* Where we cannot be right, every rank leaves every call to stock MPI. The handshake agrees on it.
 */
#pragma once

#include "core/route.h"
#include "shim/describe/args.h"

/* This rank's reasons, as bits by enum core_route. Ask after MPI_Init. */
uint64_t shim_aside_reasons(void) PER_ABI(shim_aside_reasons);

/* Given the reasons of all ranks, of which there is one at least. Rank 0 warns. */
void shim_aside_start(uint64_t reasons) PER_ABI(shim_aside_start);

/* Counts the call for the report, and leaves it to stock MPI. No guard looks at it. */
int shim_aside_dispatch(const struct shim_args *args) PER_ABI(shim_aside_dispatch);
