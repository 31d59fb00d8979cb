#include "group/connect.h"

#include "core/log.h"
#include "rdma/rdma.h"
#include "sched/sched.h"

#include <stdlib.h>

struct core_team group_leaders_of(const struct group *group)
{
    const struct group_roster *roster = group->roster;

    if (!roster->leaders)
        return (struct core_team){.coord = group->coord, .rank = -1};
    return (struct core_team){group->coord, roster->host, roster->host_count,
                              .job_ranks = roster->leaders};
}

/* Collective, and joint. A rank that does not lead gets NULL. */
static int open_rdma(const struct group *group, struct core_link **out_link)
{
    const struct group_roster *roster = group->roster;
    struct core_team team = group_leaders_of(group);
    int *members = calloc(2 * (size_t)roster->host_count, sizeof *members);
    int status = core_team_vote(
        &team, members ? CORE_OK : core_fail(CORE_ERR_MEMORY, "out of memory in set-up of RDMA"));

    for (int rank = 0; members && rank < group->size; rank++)
        if (members[roster->host_count + roster->host_of[rank]]++ == roster->local_rank)
            members[roster->host_of[rank]] = rank;
    team.members = members;
    if (status == CORE_OK)
        status = rdma_link_open_hardware(&team, out_link);
    if (status == CORE_OK)
        status = core_team_vote(&team, *out_link ? sched_connect(*out_link) : CORE_OK);
    free(members);
    return status;
}

/* Ends a group's try at RDMA, whose outcome so far is `status`. */
static int adopt_rdma(struct group *group, const struct group_job *job, struct core_link *link,
                      int status)
{
    struct core_team everyone = {group->coord, .rank = group->rank, .size = group->size};
    struct group_fabric fabric = job->fabric;

    if (status == CORE_OK && !group_fabric_takes_rdma(job->fabric))
        status = core_fail(CORE_ERR_UNAVAILABLE, "the MPI's own link is faster");
    if (status == CORE_OK && fabric.takes_small != fabric.takes_large)
        status = core_team_vote(
            &everyone, link ? group_fabric_join(fabric, group->mpi_link, link, &link) : CORE_OK);
    if (link && status == CORE_OK)
        sched_add_link(group->between, link);
    else if (link)
        link->ops->close(link);
    if (status != CORE_OK && group->rank == 0)
        core_log(CORE_LOG_INFO, "a group of %d ranks goes without RDMA: %s", group->size,
                 core_error_text());
    group->calls_to_connect = 0;
    group->is_unsettled = false;
    return status;
}

/* Without a card, a job with one rank a host has no use for any figure. */
int group_connect_whole(struct group *group, struct group_job *job)
{
    struct core_link *link = NULL;
    int status = open_rdma(group, &link);
    bool is_open = status == CORE_OK;

    if (is_open && core_settings.measure)
        status = group_fabric_measure(group, group->mpi_link, link, &job->fabric);
    job->has_card = status == CORE_OK;
    status = adopt_rdma(group, job, link, status);
    if (!is_open && core_settings.measure && group->roster->widest > 1 && !core_team_out_of_step())
        group_fabric_measure(group, group->mpi_link, NULL, &job->fabric);
    return status;
}

void group_rename_for_rdma(struct core_route *route)
{
    if (route->engine == CORE_ENGINE_SHM_MPI)
        route->engine = CORE_ENGINE_SHM_RDMA;
    else if (route->engine == CORE_ENGINE_MPI_LINK)
        route->engine = CORE_ENGINE_RDMA;
}

int group_connect_if_due(struct group *group, const struct group_job *job, enum core_coll coll)
{
    if (group->calls_to_connect == 0 || !core_coll_synchronises(coll) ||
        --group->calls_to_connect > 0)
        return CORE_OK;
    group->is_unsettled = false;
    /* Ranks that disagree on this call find out here, and the engine then refuses it. */
    if (group_run_bare(group, &(struct core_call){.coll = CORE_BARRIER}) != CORE_OK)
        return CORE_OK;

    struct core_link *link = NULL;
    int status = open_rdma(group, &link);

    status = adopt_rdma(group, job, link, status);
    for (enum core_coll each = 0; status == CORE_OK && each < CORE_COLL_COUNT; each++)
        group_rename_for_rdma(&group->slots[each].route);
    return core_team_out_of_step() ? status : CORE_OK;
}
