/* The way of a call on host buffers while a guard is on. */
#include "group/guards/hang.h"
#include "group/guards/ordered.h"
#include "group/guards/serial.h"
#include "group/guards/verify.h"
#include "shm/shm.h"

#include <stdlib.h>

static int run(struct group *group, const struct core_call *call)
{
    /* The order of integers makes no difference. */
    if (group->routes[call->coll] == CORE_ROUTE_MPI_ORDERED ||
        (core_settings.reproducible && group->size > 1 && call->reduction &&
         !group_type_is_integer(call->reduction->type)))
        return group_ordered_reduce(group, call);
    return group_run_bare(group, call);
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
    enum core_route route = group->routes[self->coll];
    bool *late = calloc((size_t)group->size, sizeof *late), knows = false;

    for (int rank = 0; late && rank < group->size; rank++) {
        if (route == CORE_ROUTE_SHM)
            late[rank] = shm_engine_is_late(group->engine, rank);
        else /* with two levels, `peer` is no rank of the group */
            late[rank] = (route == CORE_ROUTE_TCP || route == CORE_ROUTE_RDMA) && rank == peer;
        knows |= late[rank];
    }
    if (knows)
        group_hang_list(out, group->places, late, group->size);
    else
        fputs("other ranks", out);
    if (knows && route != CORE_ROUTE_SHM)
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

int group_run_guarded(struct group *group, const struct core_call *call)
{
    if (group->options->has_stock)
        return core_settings.verify && group->size > 1 ? group_verify(group, call, run)
                                                       : run(group, call);
    if (!group_hang_is_watched())
        return run(group, call);
    struct call_watch watch = {.watch.check = check, .group = group, .coll = call->coll};

    core_watch_push(&watch.watch);
    int status = run(group, call);

    core_watch_pop(&watch.watch);
    return status;
}
