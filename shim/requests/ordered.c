#include "shim/requests/ordered.h"

#include "shim/comm/setup.h"
#include "shim/stock/stock.h"
#include "shim/watch/guard.h"

#include <limits.h>

bool shim_ordered_applies(const struct shim_comm *comm, const struct shim_args *args,
                          enum shim_verdict verdict)
{
    if (verdict == SHIM_INVALID || verdict == SHIM_EMPTY ||
        (comm->group.size == 1 && !comm->is_inter))
        return false;

    enum core_reason obstacle = verdict != SHIM_FIT         ? shim_route_of_unfit(verdict).reason
                                : !shim_world.sees_requests ? CORE_REASON_UNSEEN_WAITS
                                : !comm->has_id && shim_comm_reaches_outside_world(comm)
                                    ? CORE_REASON_OUTSIDE_WORLD
                                    : CORE_REASON_NONE;
    if (obstacle != CORE_REASON_NONE)
        shim_guard_require_exact(comm, args, obstacle);
    return obstacle == CORE_REASON_NONE;
}

/* Not an Allgather, whose persistent form is wrong in MPICH 4.0 and Intel MPI. */
void shim_ordered_begin(struct shim_plan *plan, const struct shim_comm *comm,
                        const struct shim_args *args, const struct shim_call *described,
                        MPI_Request *out_handle)
{
    size_t size = (size_t)comm->group.size, bytes = described->call.bytes;

    if (bytes * size > INT_MAX) {
        core_error_set(
            "PGSHIM_REPRODUCIBLE: %s gathers %zu bytes here, and the limit is 2 GiB; use "
            "the blocking call, or smaller ones",
            core_form_mpi_name(args->form, args->coll), bytes * size);
        shim_world_stop(comm->group.rank == 0);
    }

    char *inputs = shim_plan_make_gathered(plan, comm, args, described);
    int *counts = shim_scratch(&plan->lists, CORE_SCRATCH_PLAN_LISTS, 2 * size * sizeof *counts);

    for (size_t rank = 0; rank < size; rank++) {
        counts[rank] = (int)bytes;
        counts[size + rank] = (int)(rank * bytes);
    }
    if (args->form == CORE_NONBLOCKING)
        shim_plan_pack(plan);

    struct shim_args gather = {.coll = CORE_ALLGATHERV,
                               .form = args->form,
                               .send = plan->sum.input,
                               .send_count = (MPI_Count)bytes,
                               .send_type = pmpi.byte,
                               .recv = inputs,
                               .counts = counts,
                               .displacements = counts + size,
                               .type = pmpi.byte,
                               .comm = args->comm};
    if (mpi_status(shim_stock_request(&gather, out_handle), "gather a reduction's inputs") !=
        CORE_OK)
        shim_world_stop(true);
}
