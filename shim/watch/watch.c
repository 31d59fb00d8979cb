#include "shim/watch/watch.h"

#include "core/wait.h"
#include "shim/names/unserved.h"
#include "shim/report/lateness.h"
#include "shim/watch/guard.h"

static void start_clock(struct shim_comm *comm, const struct shim_args *args,
                        enum shim_verdict verdict, struct shim_watch *watch)
{
    if (!(watch->is_counted = shim_counters.is_on))
        return;
    shim_stopwatch_begin_collective(shim_line_of(CORE_BLOCKING, args->coll, watch->route, false),
                                    &watch->lap);
    watch->visit = shim_lateness_visit(comm, args, verdict, watch->lap.start_ns);
    watch->waited_ns = core_wait_total_ns();
}

bool shim_watch_begin(const struct shim_args *args, struct shim_watch *out_watch)
{
    *out_watch = (struct shim_watch){.coll = args->coll};
    if (shim_world.mode == SHIM_OFF) {
        shim_missed_calls = true;
        return false;
    }
    if (shim_world.mode == SHIM_ASIDE) {
        out_watch->route = core_route_stock(shim_world.aside_reason);
        start_clock(NULL, args, SHIM_INVALID, out_watch);
        return false;
    }

    struct shim_comm *comm = shim_comm_find(args->comm);
    struct shim_call described;
    enum shim_verdict verdict = shim_describe_any(comm, args, &described);

    out_watch->comm = comm;
    out_watch->route = core_route_stock(CORE_REASON_ARGUMENT);
    out_watch->bytes = described.call.bytes;
    start_clock(comm, args, verdict, out_watch);
    if (shim_guards_are_on())
        shim_guard_enter(comm, args, &described.call, verdict);
    return comm;
}

int shim_watch_end(struct shim_watch *watch, int code)
{
    shim_guard_leave();
    if (!watch->is_counted)
        return code;

    uint64_t time_ns = shim_stopwatch_end_collective(&watch->lap);
    struct core_route route = watch->comm ? watch->comm->last_route : watch->route;

    watch->visit.end_ns = watch->lap.start_ns + time_ns;
    shim_visit_end(&watch->visit,
                   shim_line_of(CORE_BLOCKING, watch->coll, route, watch->visit.is_alone),
                   watch->bytes, time_ns, core_wait_total_ns() - watch->waited_ns);
    return code;
}
