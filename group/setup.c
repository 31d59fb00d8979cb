/* Set-up: learn where the ranks are, and open the engines that suit. */
#include "core/log.h"
#include "core/schedule.h"
#include "core/wait.h"
#include "group/group.h"
#include "group/spare.h"
#include "group/two_level.h"
#include "rdma/rdma.h"
#include "shm/shm.h"
#include "tcp/tcp.h"

#include <stdlib.h>

/* What set-up has found, beside the engine. */
struct outcome {
    enum core_route route;  /* shm until a link is tried */
    int host_count, widest; /* as in struct group_layout; not found out for a forced link */
};

static int gather_places(struct group *group, const struct core_team *everyone)
{
    group->places = calloc((size_t)group->size, sizeof *group->places);

    int status = group->places ? CORE_OK : core_fail(CORE_ERR_SYSTEM, "out of memory");
    status = core_team_exchange(everyone, status, core_place_here(), group->places,
                                sizeof *group->places);
    if (status == CORE_OK && core_place_is_crowded(group->places, group->size, group->rank))
        core_wait_set_crowded();
    return status;
}

static bool is_on_one_host(const struct group *group)
{
    for (int rank = 1; rank < group->size; rank++)
        if (group->places[rank].host != group->places[0].host)
            return false;
    return true;
}

static void close_engine(struct core_engine **engine)
{
    if (*engine)
        (*engine)->ops->close(*engine);
    *engine = NULL;
}

/* The schedules over one kind of link. A rank outside the team gets NULL. */
static int open_schedule(const struct core_team *team, core_link_open_fn *open_link,
                         struct core_engine **out_engine)
{
    struct core_link *link = NULL;
    int status = open_link(team, &link);

    *out_engine = NULL;
    if (status != CORE_OK)
        return status;
    status = core_team_vote(team, link ? core_schedule_open(link, team, out_engine) : CORE_OK);
    if (status != CORE_OK)
        close_engine(out_engine);
    return status;
}

/* RDMA if every rank of the team has it, or else the group's own link. `routes` names the two, and
 * where the second is stock MPI, nothing is opened for it. */
static int open_best_link(struct group *group, const struct core_team *team,
                          const enum core_route routes[2], struct core_engine **out_engine,
                          enum core_route *out_route)
{
    const struct group_options *options = group->options;

    if (!options->without_rdma) {
        int status = open_schedule(
            team, options->has_stock ? rdma_link_open_hardware : rdma_link_open, out_engine);

        *out_route = routes[0];
        if (status == CORE_OK || core_team_out_of_step())
            return status;
        if (group->rank == 0)
            core_log(CORE_LOG_INFO, "a group of %d ranks goes without RDMA: %s", group->size,
                     core_error_text());
    }
    *out_route = routes[1];
    return core_route_is_stock(routes[1]) ? CORE_OK
                                          : open_schedule(team, options->open_link, out_engine);
}

/* Every rank on the link, with no shared memory. */
static int open_flat(struct group *group, const struct core_team *everyone,
                     enum core_route *out_route)
{
    const enum core_route routes[] = {CORE_ROUTE_RDMA, group->options->link_route};

    return open_best_link(group, everyone, routes, &group->engine, out_route);
}

/* Takes over the layout. */
static int open_two_levels(struct group *group, struct group_layout *layout,
                           enum core_route *out_route)
{
    const enum core_route routes[] = {CORE_ROUTE_SHM_RDMA, group->options->two_level_route};
    struct core_team host = group_layout_host_team(layout, group->coord);
    struct core_team leaders = group_layout_leader_team(layout, group->coord);
    struct core_engine *inside = NULL, *between = NULL;
    int status = shm_engine_open(&host, group->places, &inside);

    if (status == CORE_OK)
        status = open_best_link(group, &leaders, routes, &between, out_route);
    if (status == CORE_OK)
        status = core_team_vote(
            &host, group_two_level_open(layout, group->rank, inside, between, &group->engine));
    if (status != CORE_OK && group->engine) {
        close_engine(&group->engine);
    } else if (status != CORE_OK) {
        close_engine(&between);
        close_engine(&inside);
        free(layout);
    }
    return status;
}

static int open_by_layout(struct group *group, const struct core_team *everyone,
                          struct outcome *outcome)
{
    struct group_layout *layout = NULL;

    if (is_on_one_host(group))
        return shm_engine_open(everyone, group->places, &group->engine);

    int status = core_team_vote(everyone, group_layout_make(group->places, group->size, &layout));
    if (status == CORE_OK) {
        outcome->host_count = layout->host_count;
        outcome->widest = layout->widest;
        if (layout->widest > 1)
            return open_two_levels(group, layout, &outcome->route);
    }
    free(layout);
    if (status != CORE_OK)
        return status;
    if (group->options->engine == CORE_ENGINE_SHM)
        return core_fail(
            CORE_ERR_UNAVAILABLE,
            "PGSHIM_ENGINE=shm, but no two of a group's %d ranks share a host; unset it",
            group->size);
    return open_flat(group, everyone, &outcome->route);
}

static int open_engine(struct group *group, struct outcome *outcome)
{
    const struct group_options *options = group->options;
    struct core_team everyone = {group->coord, group->rank, group->size, NULL};
    /* Without MPI, closing a group gives back all that it took. */
    int status = options->has_stock ? group_spare_take(group, &everyone) : CORE_OK;

    if (status != CORE_OK || group->engine)
        return status;
    status = gather_places(group, &everyone);
    if (status != CORE_OK)
        return status;
    if (options->engine == CORE_ENGINE_RDMA || options->engine == CORE_ENGINE_TCP) {
        bool is_rdma = options->engine == CORE_ENGINE_RDMA;

        outcome->route = is_rdma ? CORE_ROUTE_RDMA : CORE_ROUTE_TCP;
        return open_schedule(&everyone, is_rdma ? rdma_link_open : tcp_link_open, &group->engine);
    }
    status = open_by_layout(group, &everyone, outcome);
    if (status != CORE_OK && outcome->route == CORE_ROUTE_SHM && options->has_stock &&
        !core_team_out_of_step()) {
        /* Spares may hold the memory that was short. */
        group_spare_drop_all();
        status = open_by_layout(group, &everyone, outcome);
    }
    if (status == CORE_OK || outcome->route != CORE_ROUTE_SHM || options->has_stock ||
        options->engine != CORE_ENGINE_AUTO || core_team_out_of_step())
        return status;
    if (group->rank == 0)
        core_log(CORE_LOG_INFO, "a group of %d ranks goes without shared memory: %s", group->size,
                 core_error_text());
    return open_flat(group, &everyone, &outcome->route);
}

/* Unless it is forced, Alltoall stays off the links: it would connect every pair of ranks. */
static void set_routes(struct group *group, enum core_route route)
{
    enum core_engine_choice engine = group->options->engine;

    group_set_route(group, route);
    if (group->options->has_stock && route != CORE_ROUTE_SHM && engine != CORE_ENGINE_RDMA &&
        engine != CORE_ENGINE_TCP && !core_route_is_stock(group->routes[CORE_ALLTOALL]))
        group->routes[CORE_ALLTOALL] = CORE_STOCK_BETWEEN_HOSTS;
}

/* Takes the rules that apply from the route table. */
static int use_table(struct group *group, const struct outcome *outcome)
{
    unsigned ours = 0;

    if (!group->engine || !group->options->has_stock || group->options->engine != CORE_ENGINE_AUTO)
        return CORE_OK;
    for (enum core_coll coll = 0; coll < CORE_COLL_COUNT; coll++)
        if (!core_route_is_stock(group->routes[coll]) &&
            !(core_settings.reproducible && core_coll_reduces(coll)))
            ours |= CORE_COLL_BIT(coll);

    int status = group_routes_select(group_routes_table(), (size_t)outcome->host_count,
                                     (size_t)outcome->widest, &group->rules);
    for (size_t i = 0; group->rules && i < group->rules->count; i++)
        group->rules->rules[i].collectives &= ours;
    return status;
}

int group_setup(struct group *group)
{
    struct outcome outcome = {CORE_ROUTE_SHM, .host_count = 1, .widest = group->size};

    if (group->engine)
        return CORE_OK;

    int status = open_engine(group, &outcome);
    enum core_route route = outcome.route;
    bool may_fall_back = group->options->has_stock && group->options->engine == CORE_ENGINE_AUTO;

    if (status != CORE_OK && (!may_fall_back || core_team_out_of_step()))
        return status;
    if (status != CORE_OK)
        route = status == CORE_ERR_MEMORY ? CORE_STOCK_MEMORY_CAP : CORE_STOCK_NO_SHM;
    if (group->rank == 0 && !core_route_is_stock(route))
        core_log(CORE_LOG_INFO, "a group of %d ranks uses %s", group->size,
                 core_routes[route].engine);
    else if (group->rank == 0)
        core_log(CORE_LOG_INFO, "a group of %d ranks stays with stock MPI: %s", group->size,
                 status != CORE_OK ? core_error_text() : core_routes[route].reason);
    group->ledger = group->engine ? group->engine->ledger : NULL;
    set_routes(group, route);
    return use_table(group, &outcome);
}
