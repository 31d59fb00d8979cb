#include "shim/watch/guard.h"

#include "core/clock.h"
#include "group/lengths.h"
#include "shim/comm/setup.h"
#include "shim/describe/describe.h"
#include "shim/watch/agree.h"
#include "shim/watch/meeting.h"
#include "shim/watch/roll_call.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Not on the stack, where a call that never returns would leave it dangling. */
static _Thread_local struct shim_guard current;

static struct shim_guard_state *new_state(const struct shim_comm *comm)
{
    int size = comm->group.size;
    size_t list_bytes = (size_t)size * sizeof(int);
    struct shim_guard_state *state = shim_allocate(sizeof *state + list_bytes);
    int *ranks = shim_allocate(list_bytes);

    for (int rank = 0; rank < size; rank++)
        ranks[rank] = rank;
    shim_comm_world_ranks(comm, size, ranks, state->world_ranks);
    free(ranks);
    state->reaches_outside_world = false;
    for (int rank = 0; rank < size; rank++)
        state->reaches_outside_world |= state->world_ranks[rank] == MPI_UNDEFINED;
    state->id = core_hash(comm->coord.coord.id, state->world_ranks, list_bytes);
    state->has_own_id = comm->has_id;
    state->calls = 0;
    return state;
}

static void name_communicator(FILE *out, const struct shim_comm *comm)
{
    const struct shim_guard_state *state = comm->guard;
    char name[MPI_MAX_OBJECT_NAME] = "";
    int length;

    pmpi.Comm_get_name(comm->coord.comm, name, &length);
    if (comm->coord.comm == pmpi.comm_world) {
        fprintf(out, "%.40s", name);
        return;
    }
    for (char *c = name; *c; c++)
        if ((unsigned char)*c < ' ')
            *c = ' ';
    fprintf(out, *name ? "\"%.40s\"" : "a communicator", name);
    if (!state || state->reaches_outside_world)
        return;
    bool *marks = shim_allocate((size_t)shim_world.size);

    memset(marks, 0, (size_t)shim_world.size);
    for (int rank = 0; rank < comm->group.size; rank++)
        marks[state->world_ranks[rank]] = true;
    fputs(" of ranks ", out);
    group_hang_list_ranks(out, marks, shim_world.size);
    free(marks);
}

struct shim_call_name shim_guard_name(const struct shim_comm *comm, enum core_coll coll)
{
    struct shim_call_name name = {""};
    FILE *out = fmemopen(name.text, sizeof name.text - 1, "w");

    if (!out)
        return name;
    fprintf(out, SHIM_MPI_NAME " (", SHIM_MPI_NAME_OF(coll));
    if (comm->guard)
        fprintf(out, "call %" PRIu64 " ", comm->guard->calls);
    fputs("on ", out);
    name_communicator(out, comm);
    fputc(')', out);
    fclose(out);
    return name;
}

void shim_guard_stop(const char *variable, const struct shim_comm *comm, enum core_coll coll,
                     bool speak_first)
{
    core_error_set("%s: %s: %s", variable, shim_guard_name(comm, coll).text, core_error_text());
    shim_world_stop(speak_first);
}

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
                          enum core_route described)
{
    if (core_settings.verify || described != SHIM_DESCRIBED)
        return core_settings.verify || described != CORE_STOCK_EMPTY;
    const struct group *group = &comm->group;
    enum core_route route = group->routes[call->coll];

    if (group_table_needs_length(group, call->coll) ||
        (group->rules && group_routes_say_stock(group->rules, call->coll, call->bytes)))
        return true;
    return core_route_is_stock(route) || route == CORE_ROUTE_MPI_ORDERED;
}

/* For the reductions that only stock MPI can do, in an order of its own. */
static void require_exact(const struct shim_comm *comm, const struct shim_args *args,
                          const char *obstacle)
{
    if (!core_settings.reproducible || !core_coll_reduces(args->coll) ||
        shim_type_is_integer(args->type))
        return;
    core_error_set("only stock MPI can do this reduction (%s), in an order of its own, and it may "
                   "hold floating-point numbers; change the call, or unset PGSHIM_REPRODUCIBLE",
                   obstacle);
    shim_guard_stop("PGSHIM_REPRODUCIBLE", comm, args->coll, comm->group.rank == 0);
}

void shim_guard_enter(struct shim_comm *comm, const struct shim_args *args,
                      const struct core_call *call, enum core_route described)
{
    shim_guard_leave();
    /* This rank may be alone with its mistake, and MPI will tell it so. */
    if (described == CORE_STOCK_ARGUMENT || (comm->group.size == 1 && !comm->is_inter))
        return;
    if (!comm->guard && !comm->is_inter) {
        comm->guard = new_state(comm);
        if (comm->guard->reaches_outside_world)
            group_leave_to_stock(&comm->group, CORE_STOCK_OUTSIDE_WORLD);
    }
    if (comm->is_inter || comm->guard->reaches_outside_world) {
        require_exact(
            comm, args,
            core_routes[comm->is_inter ? CORE_STOCK_INTERCOMM : CORE_STOCK_OUTSIDE_WORLD].reason);
        return;
    }
    comm->guard->calls++;
    if (group_hang_is_watched()) {
        current = (struct shim_guard){.comm = comm, .coll = args->coll};
        shim_roll_call_watch(&current);
        if (comm->is_on_one_host && !shim_is_left_to_stock(comm, args->coll))
            shim_setup_in_call(comm, args->coll, described);
        if (!comm->guard->has_own_id || blocks_in_mpi(comm, call, described))
            pass_gate(comm, args, call);
    }
    if (core_settings.verify)
        shim_agree("PGSHIM_VERIFY", comm, args, call);
    if (shim_is_foreign(described))
        require_exact(comm, args, core_routes[described].reason);
}

void shim_guard_leave(void)
{
    if (current.watch.check)
        shim_roll_call_unwatch(&current);
}
