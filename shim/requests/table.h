/*
 * The requests that we know, by their handles. Every handle is the MPI's own.
 *
 * A non-blocking call that we serve has a generalized request. A wait that we see leaves that
 * incomplete, for the next call to use. In case the program waits where we cannot see, MPI's
 * progress advances our tasks too, and completes such a request for real. A persistent call has the
 * MPI's own request for it, which is never started.
 *
 * Unless it says otherwise, each of these is under the lock.
 */
#pragma once

#include "shim/requests/pending.h"

/* Without the lock: after MPI_Init, and in MPI_Finalize. */
void shim_table_start(void) PER_ABI(shim_table_start);
void shim_table_finish(void) PER_ABI(shim_table_finish);

/* One that is SHIM_INACTIVE and has nothing. With `needs_handle` it has a generalized request. */
struct shim_pending *shim_table_take(bool needs_handle) PER_ABI(shim_table_take);

/* Makes it known: with its generalized request, if `handle` is MPI_REQUEST_NULL. */
void shim_table_add(struct shim_pending *pending, MPI_Request handle) PER_ABI(shim_table_add);

/* For one that was taken, and is not to be added after all. */
void shim_table_put_back(struct shim_pending *pending) PER_ABI(shim_table_put_back);

struct shim_pending *shim_table_find(MPI_Request handle) PER_ABI(shim_table_find);

/* Without the lock. If not, the next wait may be ours, and this prefetches for it. */
bool shim_table_knows_any(const MPI_Request *handles, int count) PER_ABI(shim_table_knows_any);

/* A run has started. */
void shim_table_activate(struct shim_pending *pending) PER_ABI(shim_table_activate);

/* The program has learnt that it is SHIM_DONE. Unless it is persistent, that is its end. */
void shim_table_deactivate(struct shim_pending *pending) PER_ABI(shim_table_deactivate);

/* The program has freed it. A run goes on to its end. */
void shim_table_abandon(struct shim_pending *pending) PER_ABI(shim_table_abandon);

/* Without the lock: advances a few of the tasks, in turn. */
void shim_table_drive(void) PER_ABI(shim_table_drive);

/* Fills in what a null request gives. */
void shim_empty_status(MPI_Status *out_status) PER_ABI(shim_empty_status);
