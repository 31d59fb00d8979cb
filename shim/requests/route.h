/* Where a non-blocking or persistent collective goes. All ranks find the same, and none waits. */
#pragma once

#include "shim/requests/plan.h"

/* The most that the communicator allows: the `shm` engine, or else stock MPI. It needs no
 * description of the call, and opens the communicator's board. */
struct core_route shim_request_route(struct shim_comm *comm, const struct shim_args *args)
    PER_ABI(shim_request_route);

/* Under the lock, where that is `shm`: enters the call on the communicator's board, and gives its
 * route. `plan` is NULL unless the call is SHIM_FIT; its task is then prepared. */
struct core_route shim_request_enter(struct shim_comm *comm, const struct shim_args *args,
                                     const struct shim_call *described, enum shim_verdict verdict,
                                     struct shim_plan *plan, bool is_outvoted)
    PER_ABI(shim_request_enter);

/* May come before that, for a call that only moves data, among several ranks and with no route
 * table. Asks for stock MPI, and says whether it goes there. If not, the rank `is_outvoted`. */
bool shim_request_object(struct shim_comm *comm, const struct shim_args *args,
                         const struct shim_call *described) PER_ABI(shim_request_object);

/* The same for a non-blocking call whose plan `may_repeat`. */
CORE_INLINE struct core_route shim_request_repeat(struct shim_comm *comm, struct shim_plan *plan)
{
    shm_board_claim(comm->board, &plan->deed);
    if (!plan->votes) {
        shm_board_enter(comm->board);
    } else if (CORE_UNLIKELY(shm_board_vote(comm->board, !shm_task_reserve(&plan->task)))) {
        shm_board_pass(comm->board);
        return core_route_stock(CORE_REASON_TOO_LARGE);
    }
    return core_route_on(CORE_ENGINE_SHM);
}

/* Under the lock, for a persistent call that has just been entered: opens a board of its own, since
 * ranks may start such calls in any order. Gives the route. */
struct core_route shim_request_open_own(struct shim_comm *comm, const struct shim_plan *plan,
                                        struct shm_board **out_board)
    PER_ABI(shim_request_open_own);
