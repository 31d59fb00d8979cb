#include "group/group.h"

#include "group/device.h"
#include "group/hang.h"
#include "group/spare.h"
#include "shm/shm.h"

#include <stdlib.h>

/* In a run of calls that do not make ranks wait for each other, set-up comes this much later. */
enum { UNSYNCHRONISED_FACTOR = 8 };

void group_set_route(struct group *group, enum core_route route)
{
    bool has_strangers = route == CORE_STOCK_INTERCOMM || route == CORE_STOCK_OUTSIDE_WORLD;

    for (enum core_coll coll = 0; coll < CORE_COLL_COUNT; coll++) {
        bool chosen = !group->options->has_stock || core_settings.collectives & CORE_COLL_BIT(coll);
        enum core_route own = chosen || route == CORE_STOCK_FORCED ? route : CORE_STOCK_DESELECTED;

        /* Where none of our engines runs, stock MPI can still move the bytes. */
        if (core_settings.reproducible && core_coll_reduces(coll) && core_route_is_stock(own) &&
            own != CORE_STOCK_BEFORE_SETUP && !has_strangers)
            own = CORE_ROUTE_MPI_ORDERED;
        group->routes[coll] = own;
    }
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
    if (options->engine == CORE_ENGINE_MPI) {
        group_set_route(group, CORE_STOCK_FORCED);
    } else if (group->size == 1) {
        group->engine = &shm_engine_alone;
        group_set_route(group, CORE_ROUTE_SHM);
    } else {
        group_set_route(group, CORE_STOCK_BEFORE_SETUP);
    }
}

void group_close(struct group *group)
{
    group_device_close(group);
    group_spare_keep(group);
    if (group->engine)
        group->engine->ops->close(group->engine);
    free(group->places);
    free(group->rules);
    free(group->scratch);
    group->rules = NULL;
    group->scratch = NULL;
    group->scratch_bytes = 0;
    group->engine = NULL;
    group->ledger = NULL;
    group->places = NULL;
}

bool group_setup_is_due(struct group *group, enum core_coll coll)
{
    /* With uneven blocks, a rank may need nothing from another. */
    bool synchronises = coll != CORE_BCAST && coll != CORE_REDUCE && coll != CORE_ALLGATHERV &&
                        coll != CORE_REDUCE_SCATTER;
    unsigned due = (unsigned)core_settings.setup_calls * (synchronises ? 1 : UNSYNCHRONISED_FACTOR);

    return group->options->engine != CORE_ENGINE_AUTO || core_settings.verify ||
           core_settings.reproducible || group->early_calls++ >= due;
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
