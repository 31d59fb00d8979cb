/* Starts the shim at the end of MPI_Init, in whichever of its forms we see first. */
#include "shim/launch/launch.h"
#include "shim/names/entry.h"
#include "shim/names/unserved.h"
#include "shim/world.h"

#include <stdlib.h>

static void begin_launch(void)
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

int ABI_NAME(shim_init)(shim_function *next, void *a, void *b, uintptr_t c, void *d)
{
    int initialized = 0;

    begin_launch();

    int code = ((int (*)(void *, void *, uintptr_t, void *))next)(a, b, c, d);

    /* Not from the code: Fortran has none, or it is in an argument that may be absent. */
    pmpi.Initialized(&initialized);
    if (initialized && !shim_has_started) {
        shim_has_started = true;
        confirm_launch();
        shim_world_start();
    }
    return code;
}
