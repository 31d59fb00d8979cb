#include "shim/device/device.h"

#include "gpu/lane.h"
#include "mpi/gpu.h"
#include "shim/dispatch.h"

/* An error handler or a user's op may throw past a call. The thread's next one tidies up. */
static _Thread_local struct gpu_lane *lent_lane;

static bool is_stock_by_choice(enum core_route route)
{
    return route == CORE_STOCK_FORCED || route == CORE_STOCK_DESELECTED;
}

bool shim_device_passes_stock(struct shim_comm *comm, enum core_route route)
{
    bool has_no_vote =
        is_stock_by_choice(route) || shim_is_foreign(route) || !group_has_gpu(&comm->group);
    return has_no_vote && !gpu_is_started();
}

static int run_on_host(struct shim_comm *comm, const struct shim_args *args,
                       const struct shim_call *described, enum core_route route, int status)
{
    return status == CORE_OK ? shim_run_watched(comm, args, described, route)
                             : shim_recover(comm, args, described, status);
}

/* For a call that packs, or goes to stock MPI, or has ended with CORE_ERR_LENGTHS as `outcome`. */
static int run_on_shadows(struct shim_comm *comm, const struct shim_args *args,
                          struct shim_call *described, enum core_route verdict,
                          enum core_route *route, int outcome)
{
    bool is_stock = core_route_is_stock(*route);
    /* A CUDA-aware MPI may still crash on a derived type, as Open MPI 5 does from MPI_BOTTOM. */
    bool is_safe = is_stock_by_choice(*route) || (verdict == SHIM_DESCRIBED && !described->packs);
    struct shim_shadows shadows;

    if (!gpu_is_started() || (is_stock && is_safe && mpi_gpu_is_cuda_aware()))
        return run_on_host(comm, args, described, *route, outcome);

    if (lent_lane)
        gpu_lane_give_back(lent_lane);
    lent_lane = NULL;

    int status = shim_shadows_open(comm, args, &shadows);
    if (status != CORE_OK)
        shim_world_stop(true);
    if (!shadows.lane)
        return run_on_host(comm, args, described, *route, outcome);
    if (!is_stock) {
        shim_describe(comm, &shadows.args, described);
        described->packs = true;
    }

    lent_lane = shadows.lane;

    int code = run_on_host(comm, &shadows.args, described, *route, outcome);
    *route = CORE_ROUTE_CUDA_STAGED;
    if (!lent_lane) /* the error handler has made a call of its own */
        return code;
    lent_lane = NULL;
    status = shim_shadows_close(&shadows, code == MPI_SUCCESS || code == MPI_ERR_TRUNCATE);
    return status == CORE_OK ? code : shim_raise(args, status);
}

int shim_device_run(struct shim_comm *comm, const struct shim_args *args,
                    struct shim_call *described, enum core_route verdict, enum core_route *route)
{
    bool is_stock = core_route_is_stock(*route), done = false;
    int status = CORE_OK;

    if (args->coll == CORE_BARRIER || verdict == CORE_STOCK_ARGUMENT || verdict == CORE_STOCK_EMPTY)
        return shim_run_watched(comm, args, described, *route);
    /* A call that packs for one of our engines votes in shim_run_packed. */
    if (verdict == SHIM_DESCRIBED && !is_stock_by_choice(*route) && group_has_gpu(&comm->group)) {
        if (!is_stock)
            shim_drain_before(comm, args);
        if (!described->packs)
            status = group_device_try(&comm->group, &described->call, route, &done);
        else if (is_stock)
            status = group_device_decline(&comm->group, &described->call, false);
    }
    /* Staging has failed on this rank alone, and an error that returned would leave the rest
     * waiting. */
    if (status == CORE_ERR_MEMORY ||
        (status == CORE_ERR_SYSTEM && *route == CORE_ROUTE_CUDA_STAGED))
        shim_world_stop(true);
    if (done && *route == CORE_ROUTE_CUDA_STAGED)
        status = shim_drain_after(comm, args, status);
    else if (done && status == CORE_OK)
        status = shim_drain_jointly(comm, args->coll, args->root);
    if (status == CORE_ERR_LENGTHS)
        return run_on_shadows(comm, args, described, verdict, route, status);
    if (status != CORE_OK)
        return shim_raise(args, status);
    if (done)
        return MPI_SUCCESS;
    if (is_stock || described->packs)
        return run_on_shadows(comm, args, described, verdict, route, CORE_OK);
    return shim_run(comm, args, described);
}
