#include "shim/run.h"

#include "core/log.h"
#include "group/lengths.h"
#include "shim/pack/ragged.h"
#include "shim/watch/guard.h"
#include "shim/watch/known.h"

int shim_raise(const struct shim_args *args, int status)
{
    int code = shim_code_of(status);

    /* A program that ignores errors must not get past a wrong result. */
    if (core_settings.verify)
        shim_guard_stop("PGSHIM_VERIFY", shim_comm_find(args->comm), args->coll, true);
    core_log(CORE_LOG_ERROR, "%s failed: %s", core_coll_names[args->coll], core_error_text());
    shim_guard_leave();
    pmpi.Comm_call_errhandler(args->comm, code);
    return code;
}

/* Once more after the call, since an error handler may have made calls of its own. */
static int note_route(struct shim_comm *comm, struct core_route route, int code)
{
    comm->last_route = route;
    return code;
}

int shim_recover(struct shim_comm *comm, const struct shim_args *args,
                 const struct shim_call *described, int status)
{
    if (status == CORE_ERR_LENGTHS)
        status = shim_drain_after(comm, args, shim_run_ragged(comm, args, described));
    if (status == CORE_OK)
        return MPI_SUCCESS;

    struct core_route route = comm->last_route;
    return note_route(comm, route, shim_raise(args, status));
}

int shim_run_stock(struct shim_comm *comm, const struct shim_args *args, struct core_route route)
{
    shim_guard_leave();

    int status = shim_is_foreign(route) ? group_agree_foreign(&comm->group, args->coll, args->root)
                                        : CORE_OK;
    return note_route(comm, route, status == CORE_OK ? shim_stock(args) : shim_raise(args, status));
}
