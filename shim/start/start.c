#include "shim/start/start.h"

#include "shim/launch/launch.h"
#include "shim/names/unserved.h"
#include "shim/start/serve.h"
#include "shim/start/transport/transport.h"

#include <stdlib.h>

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

int shim_init(shim_function *next, void *a, void *b, uintptr_t c, void *d)
{
    int initialized = 0;

    launch_begin(pmpi.quirks.uses_pmix ? LAUNCH_PMIX : LAUNCH_PMI, pmpi.Comm_rank);
    shim_transport_begin();

    int code = ((int (*)(void *, void *, uintptr_t, void *))next)(a, b, c, d);

    shim_transport_end();
    /* Not from the code: Fortran has none, or it is in an argument that may be absent. */
    pmpi.Initialized(&initialized);
    if (initialized && !shim_has_started) {
        shim_has_started = true;
        confirm_launch();
        shim_serve();
    }
    return code;
}
