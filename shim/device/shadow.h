/* Host copies of a call's device buffers, for code that can only work on the host's memory. */
#pragma once

#include "gpu/lane.h"
#include "shim/comm/comm.h"
#include "shim/describe/side.h"

struct shim_shadows {
    struct shim_args args; /* the same call, on the copies */
    struct gpu_lane *lane;
    struct shim_shadow {
        bool is_device, is_read, is_written;
        bool is_split;         /* over several allocations, so each block has its own copy */
        struct shim_side side; /* the program's */
        int block_count;
        MPI_Aint lower; /* where the data starts, from its address */
        size_t bytes;   /* from the first byte of data to the last */
        char *copy;
    } send, recv;
    MPI_Count result_count; /* of a reduction, which in place may be shorter than its input */
};

/* Leaves `lane` NULL if no buffer is on a GPU. Otherwise shim_shadows_close must follow a success.
 */
int shim_shadows_open(const struct shim_comm *comm, const struct shim_args *args,
                      struct shim_shadows *out_shadows) PER_ABI(shim_shadows_open);

/* For a call that outlasts the program's lists: moves it to the heap, with copies of those. The
 * caller frees it after closing it. */
struct shim_shadows *shim_shadows_outlive(const struct shim_shadows *shadows)
    PER_ABI(shim_shadows_outlive);

/* For another run of the call: copies the input from the GPU again. */
int shim_shadows_refill(struct shim_shadows *shadows) PER_ABI(shim_shadows_refill);

/* Copies the result to the GPU. The gaps of a derived type stay untouched. */
int shim_shadows_keep(struct shim_shadows *shadows) PER_ABI(shim_shadows_keep);

/* Does that first, if `keep`. */
int shim_shadows_close(struct shim_shadows *shadows, bool keep) PER_ABI(shim_shadows_close);
