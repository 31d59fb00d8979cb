/* The guards' look at every intercepted call, before it is routed. See docs/guards.md. */
#pragma once

#include "group/guards/hang.h"
#include "shim/describe/describe.h"
#include "shim/watch/roll_call.h"

static inline bool shim_guards_are_on(void)
{
    return core_settings.verify || core_settings.reproducible || group_hang_is_watched();
}

/* Collective over the call's intracommunicator. Stops the job on what a guard does not allow. */
void shim_guard_enter(struct shim_comm *comm, const struct shim_args *args,
                      const struct core_call *call, enum shim_verdict verdict)
    PER_ABI(shim_guard_enter);

/* For the reductions that only stock MPI can do, in an order of its own. Stops the job if that
 * matters. */
void shim_guard_require_exact(const struct shim_comm *comm, const struct shim_args *args,
                              enum core_reason obstacle) PER_ABI(shim_guard_require_exact);

/* Watches this thread's wait for a request. */
void shim_guard_enter_wait(shim_wait_fn *describe, void *subject) PER_ABI(shim_guard_enter_wait);

/* Ends the watch on this thread's call, if there is one. It must come before stock MPI or an error
 * handler gets the call: the program's code may throw or longjmp from there, and never return. */
void shim_guard_leave(void) PER_ABI(shim_guard_leave);
