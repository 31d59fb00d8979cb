/*
 * PGSHIM_HANG_WARN and PGSHIM_TIMEOUT under MPI. A rank that has waited too long asks the others of
 * its communicator where they are, by messages on our own duplicate of MPI_COMM_WORLD. Ranks that
 * wait in any collective answer, so it can name those that are missing, whatever the route.
 */
#pragma once

#include "group/guards/hang.h"
#include "shim/watch/known.h"

/* Names a wait for a request. If `marks` is not NULL, marks the world's ranks that it waits for. */
typedef struct shim_call_name shim_wait_fn(void *subject, bool *marks);

/* One thread's call. */
struct shim_guard {
    struct core_watch watch; /* has a `check` while it is pushed */
    struct shim_comm *comm;  /* NULL in MPI_Finalize, and in such a wait */
    shim_wait_fn *describe;
    void *subject;
    enum core_coll coll;
    _Atomic bool at_gate; /* another thread may answer a roll call for this one */
    struct group_hang_timer timer;
    /* Of shim/watch/roll_call.c: */
    bool is_listed;
    struct shim_guard *next;
    double hushed_until_s;
};

/* Both are collective over the world, and do nothing unless one of the two settings is on. */
void shim_roll_call_start(void) PER_ABI(shim_roll_call_start);
void shim_roll_call_finish(void) PER_ABI(shim_roll_call_finish);

/* Watches this thread's waits for the length of a call. */
void shim_roll_call_watch(struct shim_guard *guard) PER_ABI(shim_roll_call_watch);
void shim_roll_call_unwatch(struct shim_guard *guard) PER_ABI(shim_roll_call_unwatch);
