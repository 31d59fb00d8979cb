/* What the guards know of a communicator, and how they name a call on it. */
#pragma once

#include "shim/comm/comm.h"

/* One allocation. */
struct shim_guard_state {
    bool reaches_outside_world; /* so its other ranks may have no guards */
    bool has_own_id;            /* or else its duplicates share it, until ranks first meet */
    /* Equal on all its ranks. */
    _Atomic uint64_t id;
    uint64_t calls;
    int world_ranks[];
};

struct shim_guard_state *shim_guard_state_make(const struct shim_comm *comm)
    PER_ABI(shim_guard_state_make);

/* Stops the job with the guard's variable, the call, and core_error_text(). */
_Noreturn void shim_guard_stop(const char *variable, const struct shim_comm *comm,
                               enum core_coll coll, bool speak_first) PER_ABI(shim_guard_stop);

struct shim_call_name {
    char text[168];
};

/* "MPI_Allreduce (call 7 on MPI_COMM_WORLD)", of the communicator's latest call; or
 * "MPI_Iallreduce (on MPI_COMM_WORLD)". `comm` is NULL if it has been freed. */
struct shim_call_name shim_guard_name(const struct shim_comm *comm, enum core_form form,
                                      enum core_coll coll) PER_ABI(shim_guard_name);
