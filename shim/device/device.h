/* Calls in a job where some rank has a GPU, so that any buffer may be on one. */
#pragma once

#include "shim/args.h"
#include "shim/comm/comm.h"

/* Whether a routed call can run as in a job without GPUs, which it then must. */
bool shim_device_passes(struct shim_comm *comm, const struct core_call *call, bool is_indirect,
                        struct core_route route) PER_ABI(shim_device_passes);

/* The `stock_suits_gpu` of struct group_options. */
bool shim_device_suits_stock(bool reduces) PER_ABI(shim_device_suits_stock);

/* Runs any other, and gives MPI's code. `route` is that for host buffers. */
int shim_device_run(struct shim_comm *comm, const struct shim_args *args, struct core_route route)
    PER_ABI(shim_device_run);
