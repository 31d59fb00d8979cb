/* The engine of a group that spans hosts: shared memory inside each, and its leader between them.
 */
#pragma once

#include "core/engine.h"
#include "group/roster.h"

/*
 * Local. On success it takes over the `shm` engine of this rank's host, and the
 * leaders' engine, which is NULL on the other ranks. The three share one ledger. The roster must
 * outlive it.
 */
int group_levels_open(const struct group_roster *roster, struct core_engine *inside,
                      struct core_engine *between, struct core_engine **out_engine);
