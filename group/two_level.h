/* The engine of a group that spans hosts: shared memory inside each, and its leader between them.
 */
#pragma once

#include "core/engine.h"
#include "group/layout.h"

/*
 * Local. On success it takes over the layout, the `shm` engine of this rank's host, and the
 * leaders' engine, which is NULL on the other ranks. The three share one ledger. It runs every
 * collective but Alltoall.
 */
int group_two_level_open(struct group_layout *layout, int rank, struct core_engine *inside,
                         struct core_engine *between, struct core_engine **out_engine);
