#include "shim/report/report.h"

#include "core/clock.h"
#include "core/log.h"
#include "core/wait.h"
#include "shim/names/unserved.h"
#include "shim/report/file.h"
#include "shim/world.h"

#include <string.h>

bool shim_reporting;
static uint64_t start_ns;

int shim_report_start(void)
{
    shim_reporting = shim_report_kind() != SHIM_REPORT_OFF;
    if (!shim_reporting)
        return CORE_OK;
    start_ns = core_clock_ns();
    core_wait_start_timing();
    return shim_world.rank == 0 ? shim_report_prepare() : CORE_OK;
}

void shim_report_finish(void)
{
    /* Static for their size. The first is MPICH's limit, the larger of the ABIs'. */
    static char version[8192];
    static struct core_counters sum;
    MPI_Request request;
    int length;

    if (!shim_reporting)
        return;

    int status = CORE_OK;
    if (shim_world.comm == pmpi.comm_self)
        memcpy(&sum, &core_counters, sizeof sum);
    else
        status = mpi_complete(pmpi.Ireduce(&core_counters, &sum, sizeof sum / (sizeof(uint64_t)),
                                           MPI_UINT64_T, MPI_SUM, 0, shim_world.comm, &request),
                              &request, "collect the report");
    if (status == CORE_OK && shim_world.rank == 0) {
        pmpi.Get_library_version(version, &length);
        version[strcspn(version, ",\n")] = '\0';
        status = shim_report_write(&(struct shim_report){shim_world.size, shim_world.job.host_count,
                                                         version, core_clock_ns() - start_ns, &sum,
                                                         shim_unserved_reason});
    }
    if (status != CORE_OK)
        core_log(CORE_LOG_ERROR, "%s", core_error_text());
}
