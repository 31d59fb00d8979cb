/*
 * Ranks agree on a reduction's size. Where data only moves they may not, so such a collective first
 * races at all sizes at once. If the engine keeps it, its large calls race by size too, and the
 * engine then carries the ranks' agreement ahead of a call that goes to stock MPI.
 */
#include "shim/race.h"

#include "core/clock.h"
#include "group/race.h"

/* Up to here, that agreement costs more than stock MPI could gain. */
enum { SMALL_BYTES = 32 * CORE_KIB };

struct entrant {
    struct shim_comm *comm;
    const struct shim_args *args;
    const struct shim_call *described;
    struct group *group;
    uint64_t start_ns; /* 0 if the call is not timed */
};

static struct group_heat *heat_of(const struct entrant *self, int size_class)
{
    struct group_heat *heat = group_race_heat(self->group, self->args->coll, size_class);

    if (!heat)
        shim_world_stop(true);
    return heat;
}

/* NULL for a small call. */
static struct group_heat *heat_of_move(const struct entrant *self, size_t bytes)
{
    return bytes > SMALL_BYTES ? heat_of(self, core_size_class_of(bytes)) : NULL;
}

/* Returns whether the call goes to stock MPI. */
static bool enter(struct entrant *self, const struct group_heat *heat)
{
    self->start_ns = heat && group_heat_is_timing(heat) ? core_clock_ns() : 0;
    return heat && group_heat_says_stock(heat);
}

static void count(const struct entrant *self, struct group_heat *heat)
{
    if (heat)
        group_race_count(self->group, heat, self->start_ns ? core_clock_ns() - self->start_ns : 0);
}

static int run_on(const struct entrant *self, bool is_stock)
{
    return shim_follow(self->comm, self->args, self->described,
                       is_stock ? core_route_stock(CORE_REASON_MEASURED)
                                : self->group->slots[self->args->coll].route);
}

static int recover(const struct entrant *self, int status)
{
    self->comm->last_route = self->group->slots[self->args->coll].route;
    return shim_recover(self->comm, self->args, self->described, status);
}

static int run_agreed(struct entrant *self, struct group_heat *heat)
{
    int code = run_on(self, enter(self, heat));

    count(self, heat);
    return code;
}

/* An empty call with the real one's lengths compares them. If they differ, the call is not counted:
 * that leaves the ledger without them. */
static int run_swap(struct entrant *self)
{
    struct group_heat *heat = heat_of_move(self, self->described->call.bytes);
    bool is_stock = !self->described->is_ragged && enter(self, heat);
    int status = CORE_OK;
    char nothing;

    if (is_stock)
        status = group_run_bare(
            self->group,
            &(struct core_call){.coll = self->args->coll, .send = &nothing, .recv = &nothing});

    int code = status == CORE_OK ? run_on(self, is_stock) : recover(self, status);

    if (self->group->ledger->lengths != 0)
        count(self, heat);
    return code;
}

static int bcast_bare(const struct entrant *self, size_t *word, size_t bytes)
{
    return group_run_bare(
        self->group, &(struct core_call){CORE_BCAST, self->args->root, word, word, .bytes = bytes});
}

/* The root decides. It tells of stock MPI by an empty Bcast, which no program's call is on the
 * engine, and then gives its length. */
static int run_bcast(struct entrant *self)
{
    size_t bytes = self->described->call.bytes;
    bool is_root = self->group->rank == self->args->root;
    bool is_stock = enter(self, heat_of_move(self, bytes)) && is_root;
    int status = is_stock ? bcast_bare(self, &bytes, 0) : CORE_OK;
    int code = is_stock ? MPI_SUCCESS : run_on(self, false);

    if (!is_root && self->group->ledger->history->failure == CORE_OK)
        is_stock = (bytes = self->group->ledger->root_bytes) == 0;
    if (is_stock && status == CORE_OK)
        status = bcast_bare(self, &bytes, sizeof bytes);
    if (is_stock)
        code = status == CORE_OK ? run_on(self, true) : recover(self, status);
    count(self, heat_of_move(self, bytes));
    return code;
}

/* Open MPI takes MPI_OFFSET for unsigned. */
static bool is_offset(MPI_Datatype type)
{
    static _Atomic(MPI_Datatype) offset;

    if (!offset)
        offset = MPI_OFFSET;
    return type == offset;
}

int shim_race(struct shim_comm *comm, const struct shim_args *args,
              const struct shim_call *described)
{
    struct entrant self = {comm, args, described, .group = &comm->group};
    const struct core_call *call = &described->call;
    struct group *group = self.group;

    if (group->race && group->race->is_due && core_coll_synchronises(call->coll))
        group_race_judge(group);
    /* Once it has failed, the engine refuses every call. */
    if (!group->slots[call->coll].run || group->is_unsettled || !group_race_takes(call) ||
        (call->reduction && is_offset(args->type)) || group->ledger->history->failure != CORE_OK)
        return run_on(&self, false);
    if (call->reduction)
        return run_agreed(&self, heat_of(&self, core_size_class_of(call->bytes)));

    struct group_heat *whole = heat_of(&self, GROUP_RACE_ALL_SIZES);

    if (whole->state == GROUP_HEAT_OPEN)
        return run_agreed(&self, whole);
    /* Ranks with GPUs begin a call with a vote of their own. */
    if (call->edges || !core_coll_has_data(call->coll) || group->gpu.is_present)
        return run_on(&self, false);
    return core_coll_has_root(call->coll) ? run_bcast(&self) : run_swap(&self);
}
