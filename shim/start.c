#include "shim/start.h"

#include "shim/launch/launch.h"
#include "shim/unserved.h"
#include "shim/world.h"

#include <stdlib.h>

void shim_before_init(void)
{
#ifdef OPEN_MPI
    launch_begin(LAUNCH_PMIX, pmpi.Comm_rank);
#else
    launch_begin(LAUNCH_PMI, pmpi.Comm_rank);
#endif
}

/* Fortran's bindings go straight to PMPI_Finalize. */
static void end_launch_at_exit(void)
{
    int finalized = 0;

    pmpi.Finalized(&finalized);
    if (finalized)
        launch_end();
}

static void confirm_launch(void)
{
    int rank, size;

    pmpi.Comm_rank(pmpi.comm_world, &rank);
    pmpi.Comm_size(pmpi.comm_world, &size);
    if (launch_confirm(rank, size))
        atexit(end_launch_at_exit);
}

int shim_after_init(int code)
{
    if (code == MPI_SUCCESS && !shim_has_started) {
        shim_has_started = true;
        confirm_launch();
        shim_world_start();
    }
    return code;
}

/* A PMPI tool before us in LD_PRELOAD takes MPI_Init straight to PMPI. We then start in the first
 * call that holds every rank of the world at one point of the program. */
bool shim_start_late(const struct shim_args *args)
{
    int initialized = 0, finalized = 0, thread_level;

    if (shim_has_started)
        return false;
    shim_missed_calls = true;
    pmpi.Initialized(&initialized);
    pmpi.Finalized(&finalized);
    if (!initialized || finalized || args->comm != pmpi.comm_world ||
        !(args->coll == CORE_BARRIER || (args->coll == CORE_ALLREDUCE && args->count > 0)))
        return false;
    /* Other threads' collectives would see the start at another call on each rank. */
    pmpi.Query_thread(&thread_level);
    if (thread_level == MPI_THREAD_MULTIPLE)
        return false;
    shim_after_init(MPI_SUCCESS);
    return true;
}
