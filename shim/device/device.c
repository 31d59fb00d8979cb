#include "shim/device/device.h"

#include "group/device/device.h"
#include "mpi/gpu.h"
#include "shim/device/shadow.h"
#include "shim/run.h"

struct device_call {
    struct shim_comm *comm;
    const struct shim_args *args;
    struct shim_call described;
    enum shim_verdict verdict;
    struct core_route route; /* for host buffers, until another is taken */
};

/* An error handler or a user's op may throw past a call. The thread's next one tidies up. */
static _Thread_local struct shim_shadows lent;

static bool is_stock_by_choice(struct core_route route)
{
    return core_reason_is_forced(route.reason) || route.reason == CORE_REASON_DESELECTED;
}

static bool may_vote(const struct shim_comm *comm, struct core_route route)
{
    return comm->group.gpu.is_present && !is_stock_by_choice(route) && !shim_is_foreign(route);
}

bool shim_device_passes(struct shim_comm *comm, const struct core_call *call, bool is_indirect,
                        struct core_route route)
{
    if (core_route_is_stock(route))
        return !may_vote(comm, route) && !gpu_is_started();
    group_device_count_call(&comm->group, call->coll);
    return !is_indirect && group_device_passes(&comm->group, call);
}

/* `status` is that of an earlier try. */
static int run_on_host(const struct device_call *self, const struct shim_args *args, int status)
{
    return status == CORE_OK ? shim_run(self->comm, args, &self->described, self->route)
                             : shim_recover(self->comm, args, &self->described, status);
}

/* For a call that no device route has run, or that has ended with CORE_ERR_LENGTHS as `outcome`. */
static int run_on_shadows(struct device_call *self, int outcome)
{
    bool is_stock = core_route_is_stock(self->route);
    /* A CUDA-aware MPI may still crash on a derived type, as Open MPI 5 does from MPI_BOTTOM. */
    bool is_safe = is_stock_by_choice(self->route) ||
                   (self->verdict == SHIM_FIT && !shim_is_indirect(&self->described));
    struct shim_shadows shadows;

    if (!gpu_is_started() || (is_stock && is_safe && mpi_gpu_is_aware()))
        return run_on_host(self, self->args, outcome);

    if (lent.lane)
        (void)shim_shadows_close(&lent, false);
    lent.lane = NULL;

    int status = shim_shadows_open(self->comm, self->args, &shadows);
    if (status != CORE_OK || (shadows.lane && is_stock &&
                              shim_shadows_suit_stock(self->comm, &shadows, true) != CORE_OK))
        shim_world_stop(true);
    if (!shadows.lane)
        return run_on_host(self, self->args, outcome);
    group_device_note_buffer(NULL);
    if (!is_stock)
        shim_describe_any(self->comm, &shadows.args, &self->described);
    lent = shadows;

    int code = run_on_host(self, &shadows.args, outcome);
    self->route = core_route_on(CORE_ENGINE_CUDA_STAGED);
    if (!lent.lane) /* the error handler has made a call of its own */
        return code;
    lent.lane = NULL;
    status = shim_shadows_close(&shadows, code == MPI_SUCCESS || code == MPI_ERR_TRUNCATE);
    return status == CORE_OK ? code : shim_raise(self->args, status);
}

/* Collective. */
static int try_device_routes(struct device_call *self, bool *out_done)
{
    struct shim_comm *comm = self->comm;
    struct core_route *route = &self->route;
    bool is_ours = !core_route_is_stock(*route);

    if (is_ours)
        shim_drain_before(comm, self->args);

    int status = shim_is_indirect(&self->described)
                     ? group_device_decline(&comm->group, &self->described.call, route)
                     : group_device_try(&comm->group, &self->described.call, route, out_done);
    bool is_staged = route->engine == CORE_ENGINE_CUDA_STAGED,
         is_left = route->reason == CORE_REASON_GPU_AWARE;

    /* Staging, or the wait before stock MPI, has failed on this rank alone, and an error that
     * returned would leave the rest waiting. */
    if (status == CORE_ERR_MEMORY || (status == CORE_ERR_SYSTEM && (is_staged || is_left)))
        shim_world_stop(true);
    if (is_staged || is_left)
        return shim_drain_after(comm, self->args, status);
    return *out_done && status == CORE_OK
               ? shim_drain_jointly(comm, self->args->coll, self->args->root)
               : status;
}

static int run(struct device_call *self)
{
    enum core_coll coll = self->args->coll;
    bool done = false;

    if (!core_coll_has_data(coll) || self->verdict == SHIM_INVALID || self->verdict == SHIM_EMPTY)
        return run_on_host(self, self->args, CORE_OK);
    if (self->verdict != SHIM_FIT || !group_device_offers(coll) ||
        !may_vote(self->comm, self->route))
        return run_on_shadows(self, CORE_OK);

    int status = try_device_routes(self, &done);
    if (status == CORE_ERR_LENGTHS)
        return run_on_shadows(self, status);
    if (status != CORE_OK)
        return shim_raise(self->args, status);
    if (done)
        return MPI_SUCCESS;
    /* Those routes would have staged any other call's device buffers. */
    return core_route_is_stock(self->route) || shim_is_indirect(&self->described) ||
                   core_coll_has_edges(coll)
               ? run_on_shadows(self, CORE_OK)
               : run_on_host(self, self->args, CORE_OK);
}

bool shim_device_suits_stock(bool reduces)
{
    return mpi_gpu_is_aware() && (!reduces || !pmpi.quirks.reduces_on_host);
}

int shim_device_run(struct shim_comm *comm, const struct shim_args *args, struct core_route route)
{
    struct device_call self = {comm, args, .route = route};

    self.verdict = shim_describe_any(comm, args, &self.described);

    int code = run(&self);
    comm->last_route = self.route;
    return code;
}
