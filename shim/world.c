#include "shim/world.h"

#include "core/log.h"

#include <stdlib.h>
#include <unistd.h>

struct shim_world shim_world;

void shim_world_stop(bool speak_first)
{
    if (!speak_first)
        sleep(3);
    core_log(CORE_LOG_ERROR, "%s", core_error_text());
    /* Launchers drop output that is still on its way when the abort arrives. */
    usleep(100 * 1000);
    pmpi.Abort(pmpi.comm_world, EXIT_FAILURE);
    /* MPICH 5 may return. */
    _exit(EXIT_FAILURE);
}

void *shim_allocate(size_t bytes)
{
    void *memory = aligned_alloc(64, core_round_up(bytes, 64));

    if (!memory) {
        core_error_set("out of memory: a collective needs %zu bytes more; use smaller calls, or "
                       "leave it to MPI with PGSHIM_COLLECTIVES",
                       bytes);
        shim_world_stop(true);
    }
    return memory;
}
