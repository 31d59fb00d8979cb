/* The guards' look at every intercepted call, before it is routed. See docs/guards.md. */
#pragma once

#include "group/guards/hang.h"
#include "shim/pack/pack.h"

/* What the guards know of a communicator. One allocation. */
struct shim_guard_state {
    bool reaches_outside_world; /* so its other ranks may have no guards */
    bool has_own_id;            /* or else its duplicates share it, until ranks first meet */
    /* Equal on all its ranks. */
    _Atomic uint64_t id;
    uint64_t calls;
    int world_ranks[];
};

/* One thread's call. */
struct shim_guard {
    struct core_watch watch; /* has a `check` while it is pushed */
    struct shim_comm *comm;  /* NULL in MPI_Finalize */
    enum core_coll coll;
    _Atomic bool at_gate; /* another thread may answer a roll call for this one */
    struct group_hang_timer timer;
    /* Of shim/watch/roll_call.c: */
    bool is_listed;
    struct shim_guard *next;
    double hushed_until_s;
};

static inline bool shim_guards_are_on(void)
{
    return core_settings.verify || core_settings.reproducible || group_hang_is_watched();
}

/* Collective over the call's intracommunicator. `described` is what shim_describe gave. Stops the
 * job on what a guard does not allow. */
void shim_guard_enter(struct shim_comm *comm, const struct shim_args *args,
                      const struct core_call *call, enum core_route described)
    PER_ABI(shim_guard_enter);

/* Ends the watch on this thread's call, if there is one. It must come before stock MPI or an error
 * handler gets the call: the program's code may throw or longjmp from there, and never return. */
void shim_guard_leave(void) PER_ABI(shim_guard_leave);

/* Stops the job with the guard's variable, the call, and core_error_text(). */
_Noreturn void shim_guard_stop(const char *variable, const struct shim_comm *comm,
                               enum core_coll coll, bool speak_first) PER_ABI(shim_guard_stop);

struct shim_call_name {
    char text[168];
};

/* "MPI_Allreduce (call 7 on MPI_COMM_WORLD)", of the communicator's latest call. */
struct shim_call_name shim_guard_name(const struct shim_comm *comm, enum core_coll coll)
    PER_ABI(shim_guard_name);
