/*
 * Opens the engines of a job's groups. Between hosts they start on the link over the program's MPI,
 * which needs no connecting. RDMA joins it later, under the same schedules, so no sum changes.
 */
#include "group/connect.h"
#include "group/guards/hang.h"
#include "group/levels/levels.h"
#include "rdma/rdma.h"
#include "sched/sched.h"
#include "tcp/tcp.h"

#include <stdlib.h>

enum {
    CALLS_BEFORE_CONNECTING = 16, /* of those that make all ranks wait */
    MAX_TRIES = 64,               /* at a tag that is free on every leader */
};

static struct core_team host_of(const struct group *group)
{
    const struct group_roster *roster = group->roster;

    return (struct core_team){group->coord, roster->local_rank, roster->local_count,
                              .members = roster->arena_ranks};
}

/* The groups of one split share an id. */
static uint64_t key_of(const struct core_team *host)
{
    return core_mix(host->coord->id, (uint64_t)host->members[0]);
}

static int join_host(const struct group *group, const struct group_job *job,
                     struct core_engine **out_engine)
{
    struct core_team host = host_of(group);

    if (job->arena_status != CORE_OK)
        return core_fail(job->arena_status, "%s", job->arena_failure);
    return shm_arena_join(job->arena, key_of(&host), &host, group->rank, out_engine);
}

int group_open_board(const struct group *group, const struct group_job *job, uint64_t number,
                     struct shm_board **out_board)
{
    if (group->size == 1)
        return shm_board_open(NULL, 0, &(struct core_team){.size = 1}, 0, out_board);

    struct core_team host = host_of(group);
    return shm_board_open(job->arena, core_mix(~key_of(&host), number), &host, group->rank,
                          out_board);
}

/* Without a card MPI's messages most likely pass through the kernel, and one more of them costs
 * more than copying all that it could carry. */
static void tune_mpi_link(struct core_link *link, const struct group_job *job)
{
    if (group_fabric_takes_rdma(job->fabric)) {
        link->small_bytes = RDMA_SMALL_BYTES;
    } else if (job->fabric.cuts || !job->has_card) {
        link->cut_bytes = job->fabric.cuts ? GROUP_CUT_BYTES : 0;
        link->rider_bytes = GROUP_CUT_BYTES - CORE_KIB;
    }
}

/* The leaders' link has an even id and the post an odd one, since a post may leave frames behind.
 */
static int open_mpi_link(const struct group *group, const struct group_job *job,
                         struct core_team team, bool is_post, struct core_link **out_link)
{
    struct core_coord coord = *group->coord;

    coord.id = coord.id << 1 | is_post;
    team.coord = &coord;
    *out_link = NULL;

    int status = team.size > 0 ? group->options->open_link(&team, out_link) : CORE_OK;

    if (*out_link)
        tune_mpi_link(*out_link, job);
    return status;
}

static int open_between(struct group *group, const struct group_job *job,
                        struct core_engine **out_engine)
{
    int status = open_mpi_link(group, job, group_leaders_of(group), false, &group->mpi_link);

    return group->mpi_link ? sched_open(group->mpi_link, NULL, out_engine) : status;
}

static int try_between_hosts(struct group *group, const struct group_job *job)
{
    struct core_team everyone = {group->coord, group->rank, group->size,
                                 .job_ranks = group->roster->job_ranks};
    struct group_levels_parts parts = {group->roster, &core_engine_alone,
                                       .leader_count = group->roster->leader_count,
                                       .everyone = &everyone, .habits = group->options->habits};
    int status = group->roster->widest > 1 ? join_host(group, job, &parts.inside) : CORE_OK;

    if (status == CORE_OK)
        status = open_between(group, job, &parts.between);
    if (status == CORE_OK)
        status = open_mpi_link(group, job, everyone, true, &parts.post);
    if (status == CORE_OK)
        status = group_levels_open(&parts, &group->engine);
    if (status != CORE_OK) {
        if (parts.post)
            parts.post->ops->close(parts.post);
        core_engine_close(&parts.between);
        core_engine_close(&parts.inside);
    }
    if ((status = core_team_vote(&everyone, status)) != CORE_OK)
        core_engine_close(&group->engine);
    group->between = group->engine ? parts.between : NULL;
    return status;
}

static int open_between_hosts(struct group *group, const struct group_job *job,
                              struct core_route *out_route)
{
    bool is_flat = group->roster->widest == 1;

    if (is_flat && group->options->engine == CORE_CHOICE_SHM)
        return group_fail_without_shm(group);
    if (is_flat && !job->has_card) {
        *out_route = core_route_stock(CORE_REASON_NO_FABRIC);
        return CORE_OK;
    }
    *out_route = core_route_on(is_flat ? CORE_ENGINE_MPI_LINK : CORE_ENGINE_SHM_MPI);

    int status = try_between_hosts(group, job);
    for (int tries = 1; status == CORE_ERR_BUSY && tries < MAX_TRIES; tries++) {
        group->coord->id = core_mix(group->coord->id, UINT64_MAX);
        status = try_between_hosts(group, job);
    }
    if (status == CORE_OK && group_fabric_takes_rdma(job->fabric))
        group->calls_to_connect = CALLS_BEFORE_CONNECTING;
    return status;
}

static int open_forced_link(struct group *group, struct core_route *out_route)
{
    struct core_team everyone = group_leaders_of(group);
    bool is_rdma = group->options->engine == CORE_CHOICE_RDMA;

    *out_route = core_route_on(is_rdma ? CORE_ENGINE_RDMA : CORE_ENGINE_TCP);
    return group_open_schedule(&everyone, is_rdma ? rdma_link_open : tcp_link_open, &group->engine);
}

/* Takes the rules that apply from the route table. */
static int use_table(struct group *group)
{
    unsigned ours = 0, sized = group_routes_sized_collectives();

    if (!group_routes_table() || !group->engine || group->options->engine != CORE_CHOICE_AUTO)
        return CORE_OK;
    for (enum core_coll coll = 0; coll < CORE_COLL_COUNT; coll++)
        if (group->slots[coll].run && !(core_settings.reproducible && core_coll_reduces(coll)))
            ours |= CORE_COLL_BIT(coll);

    int status = group_routes_select(group_routes_table(), (size_t)group->roster->host_count,
                                     (size_t)group->roster->widest, &group->rules);
    for (size_t i = 0; group->rules && i < group->rules->count; i++)
        group->rules->rules[i].collectives &=
            group_rule_goes_by_size(&group->rules->rules[i]) ? ours & sized : ours;
    return status;
}

static int open_engine(struct group *group, const struct group_job *job,
                       struct core_route *out_route, bool *out_is_joint)
{
    int status;

    if (group->roster->host_count == 1) {
        *out_route = core_route_on(CORE_ENGINE_SHM);
        status = join_host(group, job, &group->engine);
        *out_is_joint = status != CORE_ERR_STATE;
        return status;
    }
    status = group_link_is_forced(group->options) ? open_forced_link(group, out_route)
                                                  : open_between_hosts(group, job, out_route);
    *out_is_joint = !core_team_out_of_step();
    return status;
}

/* A guard must know beforehand which calls wait inside stock MPI. */
static void plan_races(struct group *group, const struct group_job *job)
{
    const struct group_roster *roster = group->roster;

    group->is_racing = core_settings.measure && group->engine && roster->host_count > 1 &&
                       group->options->engine == CORE_CHOICE_AUTO && !core_settings.verify &&
                       !group_hang_is_watched() &&
                       !group_routes_cover(group_routes_table(), (size_t)roster->host_count,
                                           (size_t)roster->widest);
    /* With neither shared memory nor more bandwidth, we stay only to keep the bits of sums. */
    for (enum core_coll coll = 0; coll < CORE_COLL_COUNT; coll++)
        if (group->is_racing && roster->widest == 1 && !job->fabric.takes_large &&
            !core_coll_reduces(coll) && group->slots[coll].run)
            group->slots[coll] =
                (struct group_slot){.route = core_route_stock(CORE_REASON_MEASURED)};
}

static int conclude(struct group *group, const struct group_job *job, struct core_route route,
                    int status, bool *is_joint)
{
    if (status != CORE_OK && (!*is_joint || group->options->engine != CORE_CHOICE_AUTO))
        return status;
    if (status != CORE_OK)
        route = core_route_stock(status == CORE_ERR_MEMORY ? CORE_REASON_MEMORY_CAP
                                                           : CORE_REASON_NO_SHM);
    group_announce(group, route, status);
    group->ledger = group->engine ? group->engine->ledger : NULL;
    group->gpu.is_present = group->roster->has_gpu;
    group->is_unsettled = group->calls_to_connect > 0;
    group_set_route(group, route);
    plan_races(group, job);
    *is_joint = false;
    return use_table(group);
}

int group_open(struct group *group, const struct group_job *job, bool *out_is_joint)
{
    struct core_route route = core_route_on(CORE_ENGINE_SHM);
    int status = open_engine(group, job, &route, out_is_joint);

    return conclude(group, job, route, status, out_is_joint);
}

int group_open_whole(struct group *group, struct group_job *job, bool *out_is_joint)
{
    struct core_route route = core_route_on(CORE_ENGINE_SHM);

    job->has_card = true;
    job->fabric = (struct group_fabric){.takes_small = true, .takes_large = true};

    int status = open_engine(group, job, &route, out_is_joint);

    if (group->calls_to_connect == 0) {
        job->has_card = false;
        job->fabric = (struct group_fabric){0};
    } else if ((status = group_connect_whole(group, job)) == CORE_OK) {
        group_rename_for_rdma(&route);
    } else if ((*out_is_joint = !core_team_out_of_step())) {
        /* Again, with the schedules that suit the MPI's link. */
        job->fabric.takes_small = job->fabric.takes_large = false;
        core_engine_close(&group->engine);
        group->coord->id = core_mix(group->coord->id, UINT64_MAX);
        return group_open(group, job, out_is_joint);
    }
    return conclude(group, job, route, status, out_is_joint);
}
