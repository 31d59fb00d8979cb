#include "group/group.h"

#include "core/log.h"
#include "group/device/device.h"
#include "group/guards/hang.h"
#include "sched/sched.h"
#include "shm/shm.h"

#include <stdlib.h>

/* The route of one collective, where the settings may take it from the group's. */
static enum core_route exception(const struct group *group, enum core_route route,
                                 enum core_coll coll)
{
    bool has_strangers = route == CORE_STOCK_INTERCOMM || route == CORE_STOCK_OUTSIDE_WORLD;
    bool chosen = !group->options->has_stock || core_settings.collectives & CORE_COLL_BIT(coll);
    enum core_route own = chosen || route == CORE_STOCK_FORCED ? route : CORE_STOCK_DESELECTED;

    /* Where none of our engines runs, stock MPI can still move the bytes. */
    if (core_settings.reproducible && core_coll_reduces(coll) && core_route_is_stock(own) &&
        own != CORE_STOCK_BEFORE_SETUP && !has_strangers)
        return CORE_ROUTE_MPI_ORDERED;
    return own;
}

void group_set_route(struct group *group, enum core_route route)
{
    bool has_exceptions = core_settings.collectives != CORE_COLL_ALL || core_settings.reproducible;

    for (enum core_coll coll = 0; coll < CORE_COLL_COUNT; coll++)
        group->routes[coll] = CORE_UNLIKELY(has_exceptions) ? exception(group, route, coll) : route;
    group->is_without_fabric = route == CORE_STOCK_NO_FABRIC;
}

void group_leave_to_stock(struct group *group, enum core_route reason)
{
    group_set_route(group, reason);
    group->is_unsettled = false;
}

void group_init(struct group *group, struct core_coord *coord, const struct group_options *options)
{
    *group = (struct group){
        .rank = coord->rank, .size = coord->size, .coord = coord, .options = options};
    if (group->size > 1)
        coord->group_count++;
    if (group_hang_is_watched())
        core_wait_set_watchful();
    group->guarded = core_settings.verify || core_settings.reproducible ||
                     (!options->has_stock && group_hang_is_watched());
    if (options->engine == CORE_CHOICE_MPI) {
        group_set_route(group, CORE_STOCK_FORCED);
    } else if (group->size == 1) {
        group->engine = &shm_engine_alone;
        group->gpu.is_present = core_place_here()->has_gpu;
        group_set_route(group, CORE_ROUTE_SHM);
    } else {
        group_set_route(group, CORE_STOCK_BEFORE_SETUP);
        group->is_unsettled = true;
    }
}

void group_close(struct group *group)
{
    group_device_close(group);
    core_engine_close(&group->engine);
    group_roster_release(group->roster);
    free(group->places);
    free(group->rules);
    free(group->scratch);
    group->rules = NULL;
    group->scratch = NULL;
    group->scratch_bytes = 0;
    group->roster = NULL;
    group->ledger = NULL;
    group->places = NULL;
}

int group_open_schedule(const struct core_team *team, core_link_open_fn *open_link,
                        struct core_engine **out_engine)
{
    struct core_link *link = NULL;
    int status = open_link(team, &link);

    *out_engine = NULL;
    if (status != CORE_OK)
        return status;
    status = core_team_vote(team, link ? sched_open(link, team, out_engine) : CORE_OK);
    if (status != CORE_OK)
        core_engine_close(out_engine);
    return status;
}

int group_fail_without_shm(const struct group *group)
{
    return core_fail(CORE_ERR_UNAVAILABLE,
                     "PGSHIM_ENGINE=shm, but no two of a group's %d ranks share a host; unset it",
                     group->size);
}

void group_announce(const struct group *group, enum core_route route, int status)
{
    if (group->rank == 0 && !core_route_is_stock(route))
        core_log(CORE_LOG_INFO, "a group of %d ranks uses %s", group->size,
                 core_routes[route].engine);
    else if (group->rank == 0)
        core_log(CORE_LOG_INFO, "a group of %d ranks stays with stock MPI: %s", group->size,
                 status != CORE_OK ? core_error_text() : core_routes[route].reason);
}

void *group_scratch(struct group *group, size_t bytes)
{
    if (bytes > group->scratch_bytes) {
        free(group->scratch);
        group->scratch = aligned_alloc(64, core_round_up(bytes, 64));
        group->scratch_bytes = group->scratch ? bytes : 0;
    }
    return group->scratch;
}
