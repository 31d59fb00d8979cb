/* The hang guard's meeting of a communicator's ranks, in a wait that it can watch. */
#pragma once

#include "shim/comm/comm.h"

enum { SHIM_MEETING_WORDS = 3 };

/* Both are collective over the world, and do nothing unless the hang guard is on. */
void shim_meetings_start(void) PER_ABI(shim_meetings_start);
void shim_meetings_finish(void) PER_ABI(shim_meetings_finish);

/* Collective. Replaces each word by its bitwise AND over the ranks. */
int shim_meet(const struct shim_comm *comm, uint64_t words[static SHIM_MEETING_WORDS])
    PER_ABI(shim_meet);
