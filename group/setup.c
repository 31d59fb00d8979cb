/* Set-up of a group without MPI: learn where the ranks are, and open engines of its own. */
#include "core/log.h"
#include "core/wait.h"
#include "group/group.h"
#include "group/hosts.h"
#include "group/levels/levels.h"
#include "rdma/rdma.h"
#include "shm/shm.h"
#include "tcp/tcp.h"

#include <stdlib.h>

static int gather_places(struct group *group, const struct core_team *everyone)
{
    group->places = calloc((size_t)group->size, sizeof *group->places);

    int status = group->places ? CORE_OK : core_fail(CORE_ERR_SYSTEM, "out of memory");
    status = core_team_exchange(everyone, status, core_place_here(), group->places,
                                sizeof *group->places);
    if (status != CORE_OK || !group->places)
        return status;
    if (core_place_is_crowded(group->places, group->size, group->rank))
        core_wait_set_crowded();
    for (int rank = 0; rank < group->size; rank++)
        group->gpu.is_present |= group->places[rank].has_gpu;
    return CORE_OK;
}

static bool is_on_one_host(const struct group *group)
{
    for (int rank = 1; rank < group->size; rank++)
        if (group->places[rank].host != group->places[0].host)
            return false;
    return true;
}

/* RDMA if every rank of the team has it, or else TCP. `ids` names the two. */
static int open_best_link(struct group *group, const struct core_team *team,
                          const enum core_engine_id ids[2], struct core_engine **out_engine,
                          enum core_engine_id *out_id)
{
    if (!group->options->without_rdma) {
        int status = group_open_schedule(team, rdma_link_open, out_engine);

        *out_id = ids[0];
        if (status == CORE_OK || core_team_out_of_step())
            return status;
        if (group->rank == 0)
            core_log(CORE_LOG_INFO, "a group of %d ranks goes without RDMA: %s", group->size,
                     core_error_text());
    }
    *out_id = ids[1];
    return group_open_schedule(team, tcp_link_open, out_engine);
}

/* Every rank on the link, with no shared memory. */
static int open_flat(struct group *group, const struct core_team *everyone,
                     enum core_engine_id *out_id)
{
    static const enum core_engine_id ids[] = {CORE_ENGINE_RDMA, CORE_ENGINE_TCP};

    return open_best_link(group, everyone, ids, &group->engine, out_id);
}

static int open_two_levels(struct group *group, const struct group_hosts *hosts,
                           enum core_engine_id *out_id)
{
    static const enum core_engine_id ids[] = {CORE_ENGINE_SHM_RDMA, CORE_ENGINE_SHM_TCP};
    struct core_team host = group_hosts_host_team(hosts, group->coord);
    struct core_team leaders = group_hosts_leader_team(hosts, group->coord);
    struct core_engine *inside = NULL, *between = NULL;
    int status = shm_team_open(&host, group->places, &inside);

    if (status == CORE_OK)
        status = open_best_link(group, &leaders, ids, &between, out_id);
    if (status == CORE_OK)
        status = core_team_vote(
            &host, group_levels_open(&(struct group_levels_parts){group->roster, inside, between,
                                                                  .leader_count = 1},
                                     &group->engine));
    if (status != CORE_OK && group->engine) {
        core_engine_close(&group->engine);
    } else if (status != CORE_OK) {
        core_engine_close(&between);
        core_engine_close(&inside);
    }
    return status;
}

static int open_by_hosts(struct group *group, const struct core_team *everyone,
                         enum core_engine_id *out_id)
{
    struct group_hosts *hosts = NULL;

    if (is_on_one_host(group))
        return shm_team_open(everyone, group->places, &group->engine);

    int status = group_hosts_make(group->places, group->size, &hosts);
    if (status == CORE_OK)
        status = group_roster_make(hosts->host_of, group->rank, group->size, &group->roster);
    status = core_team_vote(everyone, status);
    if (status == CORE_OK && hosts && hosts->widest > 1)
        status = open_two_levels(group, hosts, out_id);
    else if (status == CORE_OK)
        status = group->options->engine == CORE_CHOICE_SHM ? group_fail_without_shm(group)
                                                           : open_flat(group, everyone, out_id);
    free(hosts);
    return status;
}

/* `id` is shm until a link is tried. */
static int open_engine(struct group *group, enum core_engine_id *id)
{
    enum core_engine_choice engine = group->options->engine;
    struct core_team everyone = {group->coord, .rank = group->rank, .size = group->size};
    int status = gather_places(group, &everyone);

    if (status != CORE_OK)
        return status;
    if (group_link_is_forced(group->options)) {
        *id = engine == CORE_CHOICE_RDMA ? CORE_ENGINE_RDMA : CORE_ENGINE_TCP;
        return group_open_schedule(
            &everyone, engine == CORE_CHOICE_RDMA ? rdma_link_open : tcp_link_open, &group->engine);
    }
    status = open_by_hosts(group, &everyone, id);
    if (status == CORE_OK || *id != CORE_ENGINE_SHM || engine != CORE_CHOICE_AUTO ||
        core_team_out_of_step())
        return status;
    if (group->rank == 0)
        core_log(CORE_LOG_INFO, "a group of %d ranks goes without shared memory: %s", group->size,
                 core_error_text());
    return open_flat(group, &everyone, id);
}

int group_setup(struct group *group)
{
    enum core_engine_id id = CORE_ENGINE_SHM;

    if (group->engine)
        return CORE_OK;

    int status = open_engine(group, &id);
    if (status != CORE_OK)
        return status;
    group_announce(group, core_route_on(id), CORE_OK);
    group->ledger = group->engine ? group->engine->ledger : NULL;
    group->is_unsettled = false;
    group_set_route(group, core_route_on(id));
    return CORE_OK;
}
