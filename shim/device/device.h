/* Calls in a job where some rank has a GPU, so that any buffer may be on one. */
#pragma once

#include "group/device/device.h"
#include "shim/pack/pack.h"
#include "shim/world.h"

/* Whether a call that goes to stock MPI has no vote, and no buffer that could be a GPU's. */
bool shim_device_passes_stock(struct shim_comm *comm, enum core_route route)
    PER_ABI(shim_device_passes_stock);

/* Whether a routed call can run as in a job without GPUs, which it then must. */
CORE_INLINE bool shim_device_passes(struct shim_comm *comm, const struct shim_call *described,
                                    enum core_route route)
{
#ifdef HAVE_CUDA
    if (CORE_UNLIKELY(shim_world.has_gpu))
        return core_route_is_stock(route)
                   ? shim_device_passes_stock(comm, route)
                   : !described->packs && group_device_passes(&comm->group, &described->call);
#endif
    (void)comm, (void)described, (void)route;
    return true;
}

/* Whether this process may hold any buffer on a GPU. */
static inline bool shim_device_is_in_use(void)
{
#ifdef HAVE_CUDA
    return shim_world.has_gpu && gpu_is_started();
#else
    return false;
#endif
}

/*
 * Runs a call that has been routed, and gives MPI's code. `verdict` is what shim_describe said.
 * `route` comes in as the route for host buffers, and leaves as the one taken.
 */
int shim_device_run(struct shim_comm *comm, const struct shim_args *args,
                    struct shim_call *described, enum core_route verdict, enum core_route *route)
    PER_ABI(shim_device_run);

/* Host copies of a call's device buffers, for code that can only work on the host's memory. */
struct shim_shadows {
    struct shim_args args; /* the same call, on the copies */
    struct gpu_lane *lane;
    struct shim_shadow {
        bool is_device, is_read, is_written;
        MPI_Datatype type;
        MPI_Count count; /* of the elements that may be read; a result may be shorter */
        MPI_Aint buffer; /* the program's */
        MPI_Aint lower;  /* where the data starts, from there */
        size_t bytes;    /* from the first byte of data to the last */
        char *copy;
    } send, recv;
    MPI_Count result_count;
    int peers;
};

/* Leaves `lane` NULL if no buffer is on a GPU. Otherwise shim_shadows_close must follow a success.
 */
int shim_shadows_open(const struct shim_comm *comm, const struct shim_args *args,
                      struct shim_shadows *out_shadows) PER_ABI(shim_shadows_open);

/* If `keep`, copies the result to the GPU. The gaps of a derived type stay untouched. */
int shim_shadows_close(struct shim_shadows *shadows, bool keep) PER_ABI(shim_shadows_close);
