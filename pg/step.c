/* A checked call's way to the backend, and what follows a failure. */
#include "coord/star.h"
#include "pg/mean.h"

#include <stdio.h>
#include <string.h>

static int look_out(struct core_watch *watch, const struct core_wait *wait, uint64_t waited_ns)
{
    const pg_group *group = ((struct api_lookout *)watch)->group;
    struct core_coord *coord = group->coord->core;

    (void)wait;
    (void)waited_ns;
    return coord_is_star(coord) ? coord_star_check(coord, group->calls) : CORE_OK;
}

void api_lookout_push(struct api_lookout *lookout, const pg_group *group)
{
    *lookout = (struct api_lookout){.watch.check = look_out, .group = group};
    core_watch_push(&lookout->watch);
    api_mpi_drive(group->coord);
}

void api_lookout_pop(struct api_lookout *lookout)
{
    api_mpi_drive(NULL);
    core_watch_pop(&lookout->watch);
}

/* Tells the other ranks. What this rank saw may be a mere echo, and the hub knows what came first.
 */
int api_group_fail(pg_group *group, enum core_coll coll, int status)
{
    struct core_coord *coord = group->coord->core;
    char seen[CORE_MESSAGE_BYTES];

    snprintf(seen, sizeof seen, "%s", core_error_text());
    if (coord_is_star(coord)) {
        if (status == CORE_ERR_PEER)
            coord_star_abort_for_peer(coord, seen);
        else
            coord_star_abort(coord, 1, seen);
        if (coord_star_check(coord, 0) != CORE_OK && !strstr(core_error_text(), seen))
            core_error_set("%s (and here: %s)", core_error_text(), seen);
        else
            core_error_set("%s", seen);
    }
    core_error_set("%s failed: %s", core_coll_names[coll], core_error_text());
    snprintf(group->message, sizeof group->message, "%s", core_error_text());
    group->status = status;
    return status;
}

void api_call_begin(pg_group *group, const struct api_call *call)
{
    group->calls++;
    for (int rank = 0; call->core.blocks && rank < group->size; rank++)
        group->blocks[rank] =
            api_share_of(call->count, core_type_bytes[call->type], rank, group->size);
}

static int conclude(const struct api_call *call)
{
    char *result = call->core.recv;
    bool is_done = call->averages || call->shift_bytes == 0;
    int status = is_done ? CORE_OK : api_device_conclude(call, &is_done);

    if (is_done)
        return status;
    memmove(result + call->shift_bytes, result, call->result_bytes);
    return CORE_OK;
}

int api_call_step(pg_group *group, struct api_call *call, bool blocks, bool *out_done)
{
    struct api_lookout lookout;

    *out_done = true;
    if (group->status != CORE_OK)
        return core_fail(group->status, "an earlier %s", group->message);
    if (call->core.bytes == 0 && core_coll_has_data(call->core.coll) && !call->core.edges) {
        group_enter(&group->engines, &call->core, CORE_CLAIM_EMPTY);
        return CORE_OK;
    }
    if (!call->has_started) {
        api_call_begin(group, call);
        group_enter(&group->engines, &call->core, call->averages ? CORE_CLAIM_MEAN : 0);
    }
    api_lookout_push(&lookout, group);
    int status =
        (call->averages ? api_mean_step : group->backend->step)(group, call, blocks, out_done);
    if (status == CORE_OK && *out_done)
        status = conclude(call);
    api_lookout_pop(&lookout);
    call->has_started = true;
    if (status != CORE_OK) {
        *out_done = true;
        return api_group_fail(group, call->core.coll,
                              status == CORE_ERR_TRUNCATED ? CORE_ERR_ARGUMENT : status);
    }
    return CORE_OK;
}
