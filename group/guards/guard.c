#include "group/guards/guard.h"

#include "group/guards/hang.h"
#include "group/guards/ordered.h"
#include "group/guards/serial.h"
#include "group/guards/verify.h"
#include "group/relay.h"

#include <stdlib.h>

static int run(struct group *group, const struct core_call *call)
{
    /* The order of integers makes no difference, and shared memory scans in rank order. */
    if (group_runs_on(group, call->coll, CORE_ENGINE_ORDERED) ||
        (core_settings.reproducible && group->size > 1 && call->reduction &&
         !(core_coll_scans(call->coll) && group_runs_on(group, call->coll, CORE_ENGINE_SHM)) &&
         !group_type_is_integer(call->reduction->type)))
        return group_ordered_reduce(group, call);
    return group_relays(group, call->coll) ? group_relay(group, call) : group_run_bare(group, call);
}

/* For a group without MPI. With it, the shim watches, and can also ask the other ranks. */
struct call_watch {
    struct core_watch watch;
    struct group *group;
    enum core_coll coll;
    struct group_hang_timer timer;
};

static void name_late_ranks(FILE *out, const struct call_watch *self, int peer)
{
    const struct group *group = self->group;
    const struct core_engine *engine = group->engine;
    /* With two levels, `peer` is no rank of the group. */
    bool is_flat = group_runs_on(group, self->coll, CORE_ENGINE_TCP) ||
                   group_runs_on(group, self->coll, CORE_ENGINE_RDMA);
    bool *late = calloc((size_t)group->size, sizeof *late), knows = false;

    for (int rank = 0; late && rank < group->size; rank++) {
        late[rank] =
            engine->ops->is_late ? engine->ops->is_late(engine, rank) : is_flat && rank == peer;
        knows |= late[rank];
    }
    if (knows)
        group_hang_list(out, group->places, late, group->size);
    else
        fputs("other ranks", out);
    if (knows && is_flat)
        fputs(", which may be waiting for another", out);
    free(late);
}

static int check(struct core_watch *watch, const struct core_wait *wait, uint64_t waited_ns)
{
    struct call_watch *self = (struct call_watch *)watch;
    enum group_hang_stage stage =
        group_hang_stage(&self->timer, group_hang_seconds(&self->timer, waited_ns));

    if (stage == GROUP_HANG_NOT_YET)
        return CORE_OK;
    char call[96], whom[CORE_MESSAGE_BYTES] = "";
    FILE *out = fmemopen(whom, sizeof whom - 1, "w");

    if (out) {
        name_late_ranks(out, self, wait->peer);
        fclose(out);
    }
    snprintf(call, sizeof call, "%s on rank %d of a group of %d", core_coll_names[self->coll],
             self->group->rank, self->group->size);
    return group_hang_speak(&self->timer, stage, call, whom);
}

int group_guard_run(struct core_engine *guards, const struct core_call *call)
{
    struct group *group = (struct group *)((char *)guards - offsetof(struct group, guards));

    if (group->options->has_stock)
        return group_is_verified(group) ? group_verify(group, call, run) : run(group, call);
    if (!group_hang_is_watched())
        return run(group, call);
    struct call_watch watch = {.watch.check = check, .group = group, .coll = call->coll};

    core_watch_push(&watch.watch);
    int status = run(group, call);

    core_watch_pop(&watch.watch);
    return status;
}
