#include "shim/comm/setup.h"

#include "shim/world.h"

#include <stdlib.h>

/* What ranks swap that have no id from a parent. */
struct introduction {
    uint64_t id; /* the one that this rank proposes */
    int64_t world_rank;
};

static MPI_Group neighbours; /* this host's ranks, in the arena's order */
static int *counting;        /* 0, 1, 2, ..., for as many */

static void require(int status)
{
    if (status != CORE_OK)
        shim_world_stop(true);
}

static bool is_pending(const struct shim_comm *comm)
{
    return comm->group.is_unsettled && !comm->group.engine;
}

static bool is_flat(void)
{
    return group_link_is_forced(&shim_world.options);
}

static void finish(struct shim_comm *comm, int status, bool is_joint)
{
    if (status != CORE_OK)
        shim_world_stop(comm->group.rank == 0 || !is_joint);
    for (enum core_coll coll = 0; comm->pinned && coll < CORE_COLL_COUNT; coll++)
        if (comm->pinned & CORE_COLL_BIT(coll) && comm->group.slots[coll].run)
            comm->group.slots[coll] =
                (struct group_slot){.route = core_route_stock(CORE_REASON_SAME_BITS)};
}

/* No two calls give the same, but for the first call with 0 on each rank, which is the world's. */
static uint64_t fresh_id(int world_rank)
{
    static _Atomic uint64_t serial;

    return core_mix(core_mix(0, (uint64_t)world_rank), serial++);
}

static void note_roster(struct shim_comm *comm, const int *world_ranks, uint64_t id)
{
    struct group *group = &comm->group;

    require(group_job_roster(&shim_world.job, world_ranks, group->rank, group->size, is_flat(),
                             &group->roster));
    comm->coord.coord.id = id;
    comm->has_id = true;
    comm->is_on_one_host = group->roster->host_count == 1;
}

void shim_setup_world(struct shim_comm *world)
{
    const struct group_job *job = &shim_world.job;
    MPI_Group everyone;
    bool is_joint = false;

    if (!is_pending(world))
        return;
    counting = shim_allocate((size_t)job->size * sizeof *counting);
    for (int rank = 0; rank < job->size; rank++)
        counting[rank] = rank;
    pmpi.Comm_group(pmpi.comm_world, &everyone);
    require(
        mpi_status(pmpi.Group_incl(everyone, job->neighbour_count, job->neighbours, &neighbours),
                   "make a group"));
    pmpi.Group_free(&everyone);
    note_roster(world, counting, fresh_id(0));

    int status = group_open_whole(&world->group, &shim_world.job, &is_joint);
    finish(world, status, is_joint);
}

void shim_setup_finish(void)
{
    if (counting)
        pmpi.Group_free(&neighbours);
    free(counting);
}

void shim_setup_inherit(struct shim_comm *comm, const struct shim_comm *parent, uint64_t number,
                        bool is_copy)
{
    struct group_roster *roster = parent->group.roster;

    comm->lineage = core_mix(core_mix(parent->lineage, number), comm->lineage);
    if (parent->board_route.reason == CORE_REASON_SESSION)
        comm->board_route = parent->board_route;
    if (!is_pending(comm))
        return;
    if (parent->group.is_without_fabric) {
        comm->group.gpu.is_present = parent->group.gpu.is_present;
        group_leave_to_stock(&comm->group, CORE_REASON_NO_FABRIC);
    } else if (parent->has_id && (is_copy || parent->is_on_one_host)) {
        comm->coord.coord.id = core_mix(parent->coord.coord.id, number);
        comm->has_id = true;
        comm->is_on_one_host = parent->is_on_one_host;
        comm->group.roster = is_copy && roster ? group_roster_share(roster) : NULL;
    }
}

bool shim_comm_reaches_outside_world(const struct shim_comm *comm)
{
    MPI_Group members, world, strangers;
    int stranger_count = 0;

    pmpi.Comm_group(comm->coord.comm, &members);
    pmpi.Comm_group(pmpi.comm_world, &world);
    pmpi.Group_difference(members, world, &strangers);
    pmpi.Group_size(strangers, &stranger_count);
    if (stranger_count > 0)
        pmpi.Group_free(&strangers);
    pmpi.Group_free(&world);
    pmpi.Group_free(&members);
    return stranger_count > 0;
}

/* Collective. Translating the ranks would take Open MPI time in the square of their number. */
static void introduce(struct shim_comm *comm)
{
    struct core_coord *coord = &comm->coord.coord;
    struct introduction mine = {fresh_id(shim_world.rank), shim_world.rank};
    struct introduction *all = shim_allocate((size_t)coord->size * sizeof mine);
    int *world_ranks = shim_allocate((size_t)coord->size * sizeof(int));

    require(coord->ops->allgather(coord, &mine, all, sizeof mine));
    for (int rank = 0; rank < coord->size; rank++)
        world_ranks[rank] = (int)all[rank].world_rank;
    note_roster(comm, world_ranks, all->id);
    free(world_ranks);
    free(all);
}

/* Local, for a communicator that is on one host. */
static void find_roster(struct shim_comm *comm)
{
    struct group *group = &comm->group;
    int arena_ranks[group->size];
    MPI_Group members;

    pmpi.Comm_group(comm->coord.comm, &members);
    require(mpi_status(
        pmpi.Group_translate_ranks(members, group->size, counting, neighbours, arena_ranks),
        "find a communicator's ranks"));
    pmpi.Group_free(&members);
    require(group_job_roster_here(&shim_world.job, arena_ranks, group->rank, group->size,
                                  &group->roster));
}

static void open_engine(struct shim_comm *comm)
{
    bool is_joint = false;

    if (!comm->has_id)
        introduce(comm);
    else if (!comm->group.roster)
        find_roster(comm);

    int status = group_open(&comm->group, &shim_world.job, &is_joint);
    finish(comm, status, is_joint);
}

static bool leaves_strangers(struct shim_comm *comm)
{
    if (comm->has_id || !shim_comm_reaches_outside_world(comm))
        return false;
    group_leave_to_stock(&comm->group, CORE_REASON_OUTSIDE_WORLD);
    return true;
}

/* One on a single host takes no memory until it is used. */
void shim_setup_at_birth(struct shim_comm *comm, bool is_in_world)
{
    if (!is_pending(comm) || (!is_in_world && leaves_strangers(comm)))
        return;
    if (!comm->has_id)
        introduce(comm);
    if (!comm->is_on_one_host)
        open_engine(comm);
}

void shim_setup_in_call(struct shim_comm *comm, enum core_coll coll, enum shim_verdict verdict)
{
    bool must_be_ours = shim_world.options.engine != CORE_CHOICE_AUTO || core_settings.verify ||
                        core_settings.reproducible;

    if (!is_pending(comm) || verdict == SHIM_INVALID)
        return;
    if (comm->is_on_one_host ||
        (verdict != SHIM_EMPTY && (must_be_ours || core_coll_synchronises(coll)))) {
        if (!leaves_strangers(comm))
            open_engine(comm);
    } else if (verdict == SHIM_FIT && core_coll_reduces(coll)) {
        comm->pinned |= CORE_COLL_BIT(coll);
    }
}

void shim_enter_unsettled(struct shim_comm *comm, const struct core_call *call,
                          enum shim_verdict verdict)
{
    shim_setup_in_call(comm, call->coll, verdict);
    shim_enter(&comm->group, call, verdict);
    if (verdict == SHIM_FIT &&
        group_connect_if_due(&comm->group, &shim_world.job, call->coll) != CORE_OK)
        shim_world_stop(true);
}
