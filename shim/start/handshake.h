/* The ranks agree that they can work together. */
#pragma once

#include "mpi/pmpi.h"

/* Collective. Stops the job unless every rank has the shim, valid settings (`settings_status`) and
 * the same shared ones in its environment. Then adds the site's. Gives all ranks' reasons to stand
 * aside. `sights` keeps the bits that every rank has. */
uint64_t shim_handshake(int settings_status, uint64_t tools_digest, unsigned *sights)
    PER_ABI(shim_handshake);
