#include "shim/dispatch.h"

#include "core/clock.h"
#include "core/log.h"
#include "core/wait.h"
#include "shim/comm/setup.h"
#include "shim/names/unserved.h"
#include "shim/pack/ragged.h"
#include "shim/start/aside.h"
#include "shim/watch/guard.h"
#include "shim/watch/report.h"

int shim_raise(const struct shim_args *args, int status)
{
    int code = status == CORE_ERR_ARGUMENT || status == CORE_ERR_TRUNCATED ? MPI_ERR_TRUNCATE
                                                                           : MPI_ERR_OTHER;

    /* A program that ignores errors must not get past a wrong result. */
    if (core_settings.verify)
        shim_guard_stop("PGSHIM_VERIFY", shim_comm_find(args->comm), args->coll, true);
    core_log(CORE_LOG_ERROR, "%s failed: %s", core_coll_names[args->coll], core_error_text());
    shim_guard_leave();
    pmpi.Comm_call_errhandler(args->comm, code);
    return code;
}

int shim_recover(struct shim_comm *comm, const struct shim_args *args,
                 const struct shim_call *described, int status)
{
    if (status == CORE_ERR_LENGTHS)
        status = shim_drain_after(comm, args, shim_run_ragged(comm, args, described));
    return status == CORE_OK ? MPI_SUCCESS : shim_raise(args, status);
}

void shim_enter_unsettled(struct shim_comm *comm, const struct core_call *call,
                          enum core_route verdict)
{
    shim_setup_in_call(comm, call->coll, verdict);
    shim_enter(&comm->group, call, verdict);
    if (verdict == SHIM_DESCRIBED && group_connect_if_due(&comm->group, call->coll) != CORE_OK)
        shim_world_stop(true);
}

int shim_run_foreign(struct shim_comm *comm, const struct shim_args *args)
{
    int status = group_agree_foreign(&comm->group, args->coll, args->root);

    return status == CORE_OK ? shim_stock(args) : shim_raise(args, status);
}

/* Of a reduction that shim_describe gave up on before it knew. */
static size_t size_of_foreign_reduction(const struct shim_comm *comm, const struct shim_args *args)
{
    struct shim_layout layout;

    if (!shim_layout_of_derived(args->type, 0, &layout))
        return 0;
    return (size_t)shim_whole_count(comm, args) * layout.element_bytes;
}

/* SHIM_DESCRIBED, or why no engine can run the call. */
static enum core_route judge(struct shim_comm *comm, const struct shim_args *args,
                             struct shim_call *described)
{
    if (!comm || comm->is_inter)
        return comm ? CORE_STOCK_INTERCOMM : CORE_STOCK_ARGUMENT;

    enum core_route verdict = shim_describe(comm, args, described);
    if (shim_is_foreign(verdict))
        described->call.bytes = size_of_foreign_reduction(comm, args);
    return verdict;
}

static enum core_route choose_route(struct shim_comm *comm, const struct core_call *call,
                                    enum core_route verdict)
{
    if (!comm || comm->is_inter)
        return verdict;
    return shim_is_left_to_stock(comm, call->coll) ? comm->group.routes[call->coll]
                                                   : shim_route(comm, call, verdict);
}

int shim_run_watched(struct shim_comm *comm, const struct shim_args *args,
                     const struct shim_call *described, enum core_route route)
{
    if (core_route_is_stock(route))
        shim_guard_leave();
    return shim_run_routed(comm, args, described, route);
}

/* A device buffer changes the route. */
static int run(struct shim_comm *comm, const struct shim_args *args, struct shim_call *described,
               enum core_route verdict, enum core_route *route)
{
#ifdef HAVE_CUDA
    if (shim_world.has_gpu)
        return shim_device_run(comm, args, described, verdict, route);
#endif
    (void)verdict;
    return shim_run_watched(comm, args, described, *route);
}

int shim_dispatch_device(const struct shim_args *args, enum core_route route)
{
    struct shim_comm *comm = shim_comm_find(args->comm);
    struct shim_call described = {0};
    int code = run(comm, args, &described, judge(comm, args, &described), &route);

    comm->last_route = route;
    return code;
}

int shim_dispatch_watched(const struct shim_args *args)
{
    if (shim_world.mode == SHIM_ASIDE)
        return shim_aside_dispatch(args);
    if (shim_world.mode == SHIM_OFF) {
        shim_missed_calls = true;
        return shim_stock(args);
    }

    uint64_t start_ns = shim_reporting ? core_clock_ns() : 0;
    uint64_t waited_ns = shim_reporting ? core_wait_total_ns() : 0;
    struct shim_comm *comm = shim_comm_find(args->comm);
    struct shim_call described = {0};
    enum core_route verdict = judge(comm, args, &described);

    if (shim_guards_are_on())
        shim_guard_enter(comm, args, &described.call, verdict);

    enum core_route route = choose_route(comm, &described.call, verdict);
    int code = run(comm, args, &described, verdict, &route);

    shim_guard_leave();
    if (comm)
        comm->last_route = route;
    if (shim_reporting)
        core_counters_add(args->coll, route, described.call.bytes, core_clock_ns() - start_ns,
                          core_wait_total_ns() - waited_ns);
    return code;
}
