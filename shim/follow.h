/* Runs a call whose route is known, wherever its buffers are. */
#pragma once

#include "shim/device/device.h"
#include "shim/run.h"

CORE_INLINE int shim_follow(struct shim_comm *comm, const struct shim_args *args,
                            const struct shim_call *described, struct core_route route)
{
#ifdef HAVE_GPU
    if (CORE_UNLIKELY(shim_world.has_gpu) &&
        !shim_device_passes(comm, SHIM_COPY_CALL(&described->call), shim_is_indirect(described),
                            route))
        return shim_device_run(comm, SHIM_COPY(args), route);
#endif
    comm->last_route = route;
    return shim_run(comm, args, described, route);
}
