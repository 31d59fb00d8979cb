#include "shim/requests/route.h"

#include "shim/comm/setup.h"
#include "shim/requests/lock.h"

enum {
    /* A rank that reads all operands whole is slower than a tree past both of these. */
    READ_BYTES = 128 * 1024,
    FEW_RANKS = 16,
    /* Past this, all ranks' copies at once are bound by memory, and stock MPI makes one fewer. */
    EXCHANGE_BYTES = 16 * 1024 * 1024,
    /* Where ranks differ in how much they have, one with little may come first. Then the next
     * calls are likely to be like this one. */
    UNEVEN_OBJECTIONS = 16,
};

static struct core_route open_board(const struct shim_comm *comm, uint64_t number,
                                    struct shm_board **out_board)
{
    int status = group_open_board(&comm->group, &shim_world.job, number, out_board);

    if (status == CORE_ERR_STATE)
        shim_world_stop(true);
    if (status == CORE_OK)
        return core_route_on(CORE_ENGINE_SHM);
    return core_route_stock(status == CORE_ERR_MEMORY ? CORE_REASON_MEMORY_CAP
                                                      : CORE_REASON_NO_SHM);
}

struct core_route shim_request_route(struct shim_comm *comm, const struct shim_args *args)
{
    struct group *group = &comm->group;

    if (CORE_UNLIKELY(group->is_unsettled) && comm->is_on_one_host)
        shim_setup_in_call(comm, args->coll, SHIM_FIT);

    struct core_route route = group->slots[args->coll].route;
    if (route.reason == CORE_REASON_BEFORE_SETUP && comm->has_id)
        return core_route_stock(CORE_REASON_NO_OFFER);
    if (route.engine != CORE_ENGINE_SHM)
        return core_route_is_stock(route) ? route : core_route_stock(CORE_REASON_NO_OFFER);
    if (CORE_UNLIKELY(!shim_world.sees_requests))
        return core_route_stock(CORE_REASON_UNSEEN_WAITS);
    if (CORE_UNLIKELY(!comm->board) && !core_route_is_stock(comm->board_route)) {
        shim_lock_take();
        comm->board_route = open_board(comm, 0, &comm->board);
        shim_lock_give();
    }
    return comm->board_route;
}

static bool reduction_is_too_large(const struct shim_comm *comm, const struct shim_call *described)
{
    const struct core_call *call = &described->call;
    int size = comm->group.size;
    bool reads_all =
        !core_coll_scatters(call->coll) &&
        (described->has_user_op ? size > 2 : size > FEW_RANKS && call->coll != CORE_ALLREDUCE);

    return call->bytes > shm_board_limit_bytes(comm->board) ||
           (reads_all && call->bytes * (size_t)size > READ_BYTES);
}

/* By the most that any rank leaves, as far as this one can tell. */
static bool move_is_too_large(const struct shim_comm *comm, const struct shm_task *task)
{
    const struct core_call *call = &task->call;
    size_t bytes = task->is_common ? task->largest_bytes : call->bytes;

    for (int i = 0; task->is_common && i < call->edges->recvs.count; i++)
        bytes = core_max(bytes, call->edges->recvs.items[i].bytes);
    if (call->coll == CORE_SCATTERV && call->root != comm->group.rank)
        bytes *= (size_t)comm->group.size;
    return bytes > shm_board_limit_bytes(comm->board) ||
           (!core_coll_has_root(call->coll) && call->bytes > EXCHANGE_BYTES);
}

static struct core_deed deed_of(const struct shim_comm *comm, const struct shim_args *args,
                                const struct shim_call *described, enum shim_verdict verdict)
{
    return core_deed_of(&described->call, comm->group.size,
                        shim_claim_flags(verdict) | (unsigned)args->form * CORE_CLAIM_FORM);
}

bool shim_request_object(struct shim_comm *comm, const struct shim_args *args,
                         const struct shim_call *described)
{
    struct core_deed deed = deed_of(comm, args, described, SHIM_FIT);

    shm_board_claim(comm->board, &deed);
    if (!shm_board_vote(comm->board, 1))
        return false;
    shm_board_pass(comm->board);
    return true;
}

struct core_route shim_request_enter(struct shim_comm *comm, const struct shim_args *args,
                                     const struct shim_call *described, enum shim_verdict verdict,
                                     struct shim_plan *plan, bool is_outvoted)
{
    const struct core_call *call = &described->call;
    const struct group_routes *rules = comm->group.rules;
    struct shm_board *board = comm->board;
    bool votes = plan && core_coll_has_data(call->coll) && !call->reduction && comm->group.size > 1;
    enum core_reason reason = CORE_REASON_NONE;

    /* MPI refuses it at once, and the program may go on without it. */
    if (CORE_UNLIKELY(verdict == SHIM_INVALID))
        return shim_route_of_unfit(verdict);

    struct core_deed deed = deed_of(comm, args, described, verdict);
    unsigned objects = is_outvoted;

    if (CORE_LIKELY(!is_outvoted))
        shm_board_claim(board, &deed);
    if (CORE_UNLIKELY(!plan))
        reason = shim_route_of_unfit(verdict).reason;
    else if (CORE_UNLIKELY(rules) && group_routes_say_stock(rules, call->coll, call->bytes))
        reason = CORE_REASON_TABLE;
    else if (call->reduction && reduction_is_too_large(comm, described))
        reason = CORE_REASON_TOO_LARGE;
    else
        shm_task_prepare(&plan->task, board);

    if (!votes || (reason == CORE_REASON_TABLE && !group_routes_go_by_size(rules, call->coll))) {
        shm_board_enter(board);
    } else if (CORE_LIKELY(!is_outvoted)) {
        objects = reason == CORE_REASON_TABLE;
        if (CORE_UNLIKELY(objects))
            shm_task_prepare(&plan->task, board);
        else if (move_is_too_large(comm, &plan->task))
            objects = core_coll_size_is_agreed(call->coll) ? 1 : UNEVEN_OBJECTIONS;
        else if (args->form == CORE_NONBLOCKING)
            objects = !shm_task_reserve(&plan->task);
        if (!shm_board_vote(board, objects))
            reason = CORE_REASON_NONE;
        else if (reason == CORE_REASON_NONE)
            reason = CORE_REASON_TOO_LARGE;
    }
    if (plan) {
        plan->deed = deed;
        plan->votes = votes;
        plan->may_repeat = reason == CORE_REASON_NONE && objects == 0;
    }
    if (reason != CORE_REASON_NONE || args->form == CORE_PERSISTENT)
        shm_board_pass(board);
    return reason == CORE_REASON_NONE ? core_route_on(CORE_ENGINE_SHM) : core_route_stock(reason);
}

struct core_route shim_request_open_own(struct shim_comm *comm, const struct shim_plan *plan,
                                        struct shm_board **out_board)
{
    struct core_route route = open_board(comm, ++comm->persistent_count, out_board);

    if (!core_route_is_stock(route))
        shm_board_claim(*out_board, &plan->deed);
    return route;
}
