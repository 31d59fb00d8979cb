#include "group/group.h"

#include "core/log.h"
#include "group/device/device.h"
#include "group/guards/guard.h"
#include "group/guards/hang.h"
#include "group/race.h"
#include "group/relay.h"
#include "sched/sched.h"

#include <stdlib.h>

static bool has_relays(const struct group *group)
{
    for (enum core_coll coll = 0;
         group->engine && !group->options->has_stock && coll < CORE_COLL_COUNT; coll++)
        if (group_relays(group, coll))
            return true;
    return false;
}

static bool is_guarded(const struct group *group)
{
    return core_settings.verify || core_settings.reproducible || has_relays(group) ||
           (!group->options->has_stock && group_hang_is_watched());
}

/* The route of one collective, given the group's. */
static struct core_route route_of(const struct group *group, struct core_route route,
                                  enum core_coll coll)
{
    bool is_chosen = !group->options->has_stock || core_settings.collectives & CORE_COLL_BIT(coll);

    if (route.reason == CORE_REASON_INTERCOMM || route.reason == CORE_REASON_OUTSIDE_WORLD)
        return route;
    if (!is_chosen && !core_reason_is_forced(route.reason))
        route = core_route_stock(CORE_REASON_DESELECTED);
    else if (!core_route_is_stock(route) && !group->engine->ops->offers[coll].run &&
             !group_relays(group, coll))
        route = core_route_stock(CORE_REASON_NO_OFFER);
    /* Where none of our engines runs, stock MPI can still move the bytes. */
    if (core_settings.reproducible && core_coll_reduces(coll) &&
        route.reason > CORE_REASON_BEFORE_SETUP)
        return core_route_on(CORE_ENGINE_ORDERED);
    return route;
}

void group_set_route(struct group *group, struct core_route route)
{
    bool has_guards = is_guarded(group);
    /* Every new communicator comes here twice, and mostly all its collectives go the same way. */
    bool is_usual = !has_guards && core_settings.collectives == CORE_COLL_ALL;
    const struct core_offer *offers =
        core_route_is_stock(route) ? NULL : group->engine->ops->offers;

    group->front = has_guards ? &group->guards : group->engine;
    for (enum core_coll coll = 0; coll < CORE_COLL_COUNT; coll++) {
        if (is_usual && (!offers || offers[coll].run)) {
            group->slots[coll] = (struct group_slot){offers ? offers[coll].run : NULL, route};
            continue;
        }

        struct group_slot slot = {.route = route_of(group, route, coll)};

        if (!core_route_is_stock(slot.route))
            slot.run = has_guards ? group_guard_run : group->engine->ops->offers[coll].run;
        group->slots[coll] = slot;
    }
    group->is_without_fabric = route.reason == CORE_REASON_NO_FABRIC;
}

void group_leave_to_stock(struct group *group, enum core_reason reason)
{
    group_set_route(group, core_route_stock(reason));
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

    if (options->engine == CORE_CHOICE_MPI) {
        group_leave_to_stock(group,
                             options->is_left_out ? CORE_REASON_LEFT_OUT : CORE_REASON_FORCED);
    } else if (group->size == 1) {
        group->engine = &core_engine_alone;
        group->gpu.is_present = core_place_here()->has_gpu;
        group_set_route(group, core_route_on(CORE_ENGINE_SHM));
    } else {
        group_set_route(group, core_route_stock(CORE_REASON_BEFORE_SETUP));
        group->is_unsettled = true;
    }
}

void group_close(struct group *group)
{
#ifdef HAVE_GPU
    group_device_close(group);
#endif
    core_engine_close(&group->engine);
    group_roster_release(group->roster);
    group_race_close(group);
    free(group->places);
    free(group->rules);
    group->rules = NULL;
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
    if (link && (status = sched_connect(link)) != CORE_OK)
        link->ops->close(link);
    else if (link)
        status = sched_open(link, team, out_engine);
    status = core_team_vote(team, status);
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

void group_announce(const struct group *group, struct core_route route, int status)
{
    if (group->rank == 0 && !core_route_is_stock(route))
        core_log(CORE_LOG_INFO, "a group of %d ranks uses %s", group->size,
                 core_engine_names[route.engine]);
    else if (group->rank == 0)
        core_log(CORE_LOG_INFO, "a group of %d ranks stays with stock MPI: %s", group->size,
                 status != CORE_OK ? core_error_text() : core_reasons[route.reason].text);
}
