/*
 * PGSHIM_VERIFY for a task of shm/board/board.h. Its twin sends the same blocks as parcels, so
 * through stock MPI, and the two results are compared. Nobody waits that would not without it.
 */
#pragma once

#include "shm/board/board.h"

/* For a task with no mover. NULL, with a message, if memory is short. Release it with free. */
struct shm_task *group_twin_make(const struct shm_task *task);

/* Once both have ended well. Fails if they differ. */
int group_twin_check(const struct shm_task *task, const struct shm_task *twin);
