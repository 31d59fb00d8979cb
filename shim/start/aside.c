#include "shim/start/aside.h"

#include "core/clock.h"
#include "core/counters.h"
#include "core/log.h"
#include "mpi/gpu.h"
#include "shim/abi/fortran.h"
#include "shim/names/unserved.h"
#include "shim/watch/report.h"
#include "shim/world.h"

_Static_assert(CORE_ROUTE_COUNT <= 64, "a set of reasons is one word");

static enum core_route route;

/* Our waits would not end when a rank dies, or a communicator is revoked. */
static bool tolerates_faults(void)
{
    const bool *is_on = mpi_library_symbol("ompi_ftmpi_enabled");

    return (is_on && *is_on) || mpi_library_switch("MPIR_CVAR_ENABLE_FT") ||
           mpi_library_switch("MPICH_ENABLE_FT");
}

uint64_t shim_aside_reasons(void)
{
    bool has_other_gpu =
        core_settings.gpu != CORE_GPU_OFF && mpi_gpu_is_out_of_reach(core_place_here()->has_gpu);

    return (uint64_t)tolerates_faults() << CORE_STOCK_FAULT_TOLERANCE |
           (uint64_t)has_other_gpu << CORE_STOCK_OTHER_GPU |
           (uint64_t)shim_fortran_is_wide() << CORE_STOCK_WIDE_FORTRAN;
}

/* A tool after us now gets the collectives too, as it would without us. */
#define GO_TO_NEXT(name)                                             \
    do {                                                             \
        struct mpi_definition next = mpi_library_next("MPI_" #name); \
                                                                     \
        if (next.is_mpis)                                            \
            pmpi.name = next.function;                               \
    } while (0)

void shim_aside_start(uint64_t reasons)
{
    route = (enum core_route)__builtin_ctzll(reasons);
    shim_world.mode = SHIM_ASIDE;
    shim_unserved_reason = core_routes[route].reason;
    if (shim_world.rank == 0)
        core_log(CORE_LOG_WARN, "every call goes to stock MPI: %s; for pgshim's speed, %s",
                 core_routes[route].reason, core_routes[route].advice);
    GO_TO_NEXT(Allgather);
    GO_TO_NEXT(Allgatherv);
    GO_TO_NEXT(Allreduce);
    GO_TO_NEXT(Alltoall);
    GO_TO_NEXT(Barrier);
    GO_TO_NEXT(Bcast);
    GO_TO_NEXT(Reduce);
    GO_TO_NEXT(Reduce_scatter);
    GO_TO_NEXT(Reduce_scatter_block);
}

int shim_aside_dispatch(const struct shim_args *args)
{
    if (!shim_reporting)
        return shim_stock(args);

    uint64_t start_ns = core_clock_ns();
    int code = shim_stock(args);

    core_counters_add(args->coll, route, 0, core_clock_ns() - start_ns, 0);
    return code;
}
