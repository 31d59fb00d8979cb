#include "shim/start/aside.h"

#include "core/log.h"
#include "mpi/gpu.h"
#include "shim/datatype/types.h"
#include "shim/names/unserved.h"
#include "shim/start/site.h"
#include "shim/stock/stock.h"
#include "shim/world.h"

_Static_assert(CORE_REASON_COUNT <= 64, "a set of reasons is one word");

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
    bool has_wide_fortran = mpi_library_beside_fortran("PMPI_Init") && shim_integer_is_wide();

    return (uint64_t)tolerates_faults() << CORE_REASON_FAULT_TOLERANCE |
           (uint64_t)has_other_gpu << CORE_REASON_OTHER_GPU |
           (uint64_t)has_wide_fortran << CORE_REASON_WIDE_FORTRAN;
}

void shim_aside_start(uint64_t reasons)
{
    enum core_reason reason = (enum core_reason)__builtin_ctzll(reasons);

    shim_world.mode = SHIM_ASIDE;
    shim_world.aside_reason = reason;
    shim_unserved_reason = core_reasons[reason].text;
    if (shim_world.rank == 0 && !shim_site_keeps_stock())
        core_log(CORE_LOG_WARN, "every call goes to stock MPI: %s; for pgshim's speed, %s",
                 core_reasons[reason].text, core_reasons[reason].advice);
    shim_stock_use_next();
}
