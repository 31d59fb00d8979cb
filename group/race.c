#include "group/race.h"

#include "group/findings.h"

#include <stdlib.h>

enum {
    MARGIN_PERCENT = 5,
    LAP_CALLS = 2 * GROUP_RACE_TURN_CALLS,
    TIMED_CALLS = GROUP_RACE_LAPS * (GROUP_RACE_TURN_CALLS - 1), /* of each side */
};

_Static_assert(GROUP_RACE_WAIT_CALLS % LAP_CALLS == 0, "a lap begins with our turn");

/* Stock MPIs saturate narrow sums, and compare unsigned values as signed. */
bool group_race_takes(const struct core_call *call)
{
    const struct core_reduction *reduction = call->reduction;

    if (!reduction)
        return true;
    if (reduction->runs_apart)
        return false;
    if (reduction->type == CORE_UINT32 || reduction->type == CORE_UINT64)
        return reduction->op != CORE_MIN && reduction->op != CORE_MAX;
    return reduction->type == CORE_INT32 || reduction->type == CORE_INT64;
}

struct group_heat *group_race_heat(struct group *group, enum core_coll coll, int size_class)
{
    if (!group->race)
        group->race = calloc(1, sizeof *group->race);
    if (group->race && !group->race->heats[coll])
        group->race->heats[coll] = calloc(CORE_SIZE_CLASSES, sizeof(struct group_heat));
    if (group->race && group->race->heats[coll])
        return &group->race->heats[coll][size_class];
    core_error_set("out of memory for the times of %s", core_coll_names[coll]);
    return NULL;
}

void group_race_count(struct group *group, struct group_heat *heat, uint64_t took_ns)
{
    if (heat->state != GROUP_HEAT_OPEN)
        return;
    if (group_heat_is_timing(heat) && heat->calls % GROUP_RACE_TURN_CALLS > 0)
        heat->ns[(heat->calls - GROUP_RACE_WAIT_CALLS) / LAP_CALLS][group_heat_says_stock(heat)] +=
            took_ns;
    if (++heat->calls == GROUP_RACE_WAIT_CALLS + GROUP_RACE_LAPS * LAP_CALLS) {
        heat->state = GROUP_HEAT_DUE;
        group->race->is_due = true;
    }
}

static void judge(struct group *group, enum core_coll coll, int size_class, struct group_heat *heat)
{
    struct group_finding finding = {core_coll_names[coll], group->size, .max_bytes = SIZE_MAX,
                                    .takes_stock = true};

    for (int lap = 0; lap < GROUP_RACE_LAPS; lap++) {
        finding.takes_stock &= heat->ns[lap][1] * 100 < heat->ns[lap][0] * (100 - MARGIN_PERCENT);
        finding.our_ns += heat->ns[lap][0] / TIMED_CALLS;
        finding.stock_ns += heat->ns[lap][1] / TIMED_CALLS;
    }
    heat->state = finding.takes_stock ? GROUP_HEAT_STOCKS : GROUP_HEAT_OURS;
    if (size_class != GROUP_RACE_ALL_SIZES) {
        finding.min_bytes = core_size_class_end(size_class - 1) + 1;
        if (size_class < CORE_SIZE_CLASSES - 1)
            finding.max_bytes = core_size_class_end(size_class);
    } else if (finding.takes_stock) {
        group->slots[coll] = (struct group_slot){.route = core_route_stock(CORE_REASON_MEASURED)};
    }
    if (group->rank == 0)
        group_findings_add(finding);
}

void group_race_judge(struct group *group)
{
    struct core_call slowest = {.coll = CORE_ALLREDUCE,
                                .reduction = core_reduction_find(CORE_UINT64, CORE_MAX)};

    group->race->is_due = false;
    for (enum core_coll coll = 0; coll < CORE_COLL_COUNT; coll++) {
        for (int i = 0; group->race->heats[coll] && i < CORE_SIZE_CLASSES; i++) {
            struct group_heat *heat = &group->race->heats[coll][i];

            if (heat->state != GROUP_HEAT_DUE)
                continue;
            slowest.send = slowest.recv = heat->ns;
            slowest.bytes = sizeof heat->ns;
            if (group_run_bare(group, &slowest) != CORE_OK)
                return;
            judge(group, coll, i, heat);
        }
    }
}

void group_race_close(struct group *group)
{
    for (enum core_coll coll = 0; group->race && coll < CORE_COLL_COUNT; coll++)
        free(group->race->heats[coll]);
    free(group->race);
    group->race = NULL;
}
