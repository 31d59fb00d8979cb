#include "shim/watch/watch.h"

#include "core/clock.h"
#include "shim/names/unserved.h"
#include "shim/report/report.h"
#include "shim/watch/guard.h"

static void start_clock(struct shim_watch *watch)
{
    if ((watch->is_counted = shim_reporting)) {
        watch->start_ns = core_clock_ns();
        watch->waited_ns = core_wait_total_ns();
    }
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
        start_clock(out_watch);
        return false;
    }

    struct shim_comm *comm = shim_comm_find(args->comm);
    struct shim_call described;
    enum shim_verdict verdict = shim_describe_any(comm, args, &described);

    out_watch->comm = comm;
    out_watch->route = core_route_stock(CORE_REASON_ARGUMENT);
    out_watch->bytes = described.call.bytes;
    start_clock(out_watch);
    if (shim_guards_are_on())
        shim_guard_enter(comm, args, &described.call, verdict);
    return comm;
}

int shim_watch_end(const struct shim_watch *watch, int code)
{
    shim_guard_leave();
    if (watch->is_counted)
        core_counters_add(CORE_BLOCKING, watch->coll,
                          watch->comm ? watch->comm->last_route : watch->route, watch->bytes,
                          core_clock_ns() - watch->start_ns,
                          core_wait_total_ns() - watch->waited_ns);
    return code;
}
