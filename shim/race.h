/* Runs a call of a group that races with stock MPI (group/race.h). */
#pragma once

#include "shim/follow.h"

/* In place of shim_follow, for a call whose route is the engine. */
int shim_race(struct shim_comm *comm, const struct shim_args *args,
              const struct shim_call *described) PER_ABI(shim_race);
