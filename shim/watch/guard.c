#include "shim/watch/guard.h"

#include "core/clock.h"
#include "group/lengths.h"
#include "group/user_op.h"
#include "shim/comm/setup.h"

#include "shim/watch/agree.h"
#include "shim/watch/meeting.h"
#include "shim/watch/roll_call.h"

/* Not on the stack, where a call that never returns would leave it dangling. */
static _Thread_local struct shim_guard current;

/*
 * A blocking call into MPI cannot be watched, so ranks first meet here, where they can be. Ranks
 * that come with different collectives or roots would hang right after. The first meeting also
 * gives an id to a communicator that has none.
 */
static void pass_gate(struct shim_comm *comm, const struct shim_args *args,
                      const struct core_call *call)
{
    uint64_t purpose = (uint64_t)call->coll << 32 | (unsigned)shim_root_of(call);
    uint64_t id = comm->guard->has_own_id ? comm->guard->id : comm->guard->id ^ core_clock_ns();
    uint64_t words[] = {purpose, ~purpose, comm->group.rank == 0 ? id : UINT64_MAX};

    current.at_gate = true;
    if (shim_meet(comm, words) != CORE_OK)
        shim_world_stop(true);
    current.at_gate = false;
    comm->guard->id = words[2];
    comm->guard->has_own_id = true;
    if (words[0] != ~words[1])
        shim_agree(core_settings.verify ? "PGSHIM_VERIFY" : "about to hang", comm, args, call);
}

static bool blocks_in_mpi(const struct shim_comm *comm, const struct core_call *call,
                          enum shim_verdict verdict)
{
    const struct group *group = &comm->group;

    if (core_settings.verify || verdict != SHIM_FIT)
        return core_settings.verify || verdict != SHIM_EMPTY;
    if (call->reduction && call->reduction->runs_apart &&
        group_refuses_user_op(group, call->coll, call->bytes))
        return true;
    if (group_table_needs_length(group, call->coll) ||
        (group->rules && group_routes_say_stock(group->rules, call->coll, call->bytes)))
        return true;
    return !group->slots[call->coll].run || group_runs_on(group, call->coll, CORE_ENGINE_ORDERED);
}

void shim_guard_require_exact(const struct shim_comm *comm, const struct shim_args *args,
                              enum core_reason obstacle)
{
    if (!core_settings.reproducible || !core_coll_reduces(args->coll) ||
        shim_type_is_integer(args->type))
        return;
    core_error_set("only stock MPI can do this reduction (%s), in an order of its own, and it may "
                   "hold floating-point numbers; change the call, or unset PGSHIM_REPRODUCIBLE",
                   core_reasons[obstacle].text);
    core_error_set("PGSHIM_REPRODUCIBLE: %s: %s",
                   shim_guard_name(comm, args->form, args->coll).text, core_error_text());
    shim_world_stop(comm->group.rank == 0);
}

void shim_guard_enter(struct shim_comm *comm, const struct shim_args *args,
                      const struct core_call *call, enum shim_verdict verdict)
{
    shim_guard_leave();
    /* This rank may be alone with its mistake, and MPI will tell it so. */
    if (verdict == SHIM_INVALID || (comm->group.size == 1 && !comm->is_inter))
        return;
    if (!comm->guard && !comm->is_inter) {
        comm->guard = shim_guard_state_make(comm);
        if (comm->guard->reaches_outside_world)
            group_leave_to_stock(&comm->group, CORE_REASON_OUTSIDE_WORLD);
    }
    if (comm->is_inter || comm->guard->reaches_outside_world) {
        shim_guard_require_exact(
            comm, args, comm->is_inter ? CORE_REASON_INTERCOMM : CORE_REASON_OUTSIDE_WORLD);
        return;
    }
    comm->guard->calls++;
    if (group_hang_is_watched()) {
        current = (struct shim_guard){.comm = comm, .coll = args->coll};
        shim_roll_call_watch(&current);
        if (comm->is_on_one_host && !group_is_left_to_stock(&comm->group, args->coll))
            shim_setup_in_call(comm, args->coll, verdict);
        if (!comm->guard->has_own_id || blocks_in_mpi(comm, call, verdict))
            pass_gate(comm, args, call);
    }
    if (core_settings.verify)
        shim_agree("PGSHIM_VERIFY", comm, args, call);
    if (verdict == SHIM_ODD_TYPE)
        shim_guard_require_exact(comm, args, shim_route_of_unfit(verdict).reason);
}

void shim_guard_enter_wait(shim_wait_fn *describe, void *subject)
{
    shim_guard_leave();
    if (!group_hang_is_watched())
        return;
    current = (struct shim_guard){.describe = describe, .subject = subject};
    shim_roll_call_watch(&current);
}

void shim_guard_leave(void)
{
    if (current.watch.check)
        shim_roll_call_unwatch(&current);
}
