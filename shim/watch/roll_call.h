/*
 * PGSHIM_HANG_WARN and PGSHIM_TIMEOUT under MPI. A rank that has waited too long asks the others of
 * its communicator where they are, by messages on our own duplicate of MPI_COMM_WORLD. Ranks that
 * wait in any collective answer, so it can name those that are missing, whatever the route.
 */
#pragma once

#include "shim/watch/guard.h"

/* Both are collective over the world, and do nothing unless one of the two settings is on. */
void shim_roll_call_start(void) PER_ABI(shim_roll_call_start);
void shim_roll_call_finish(void) PER_ABI(shim_roll_call_finish);

/* Watches this thread's waits for the length of a call. */
void shim_roll_call_watch(struct shim_guard *guard) PER_ABI(shim_roll_call_watch);
void shim_roll_call_unwatch(struct shim_guard *guard) PER_ABI(shim_roll_call_unwatch);
