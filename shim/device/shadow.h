/* Host copies of a call's device buffers, for code that can only work on the host's memory. */
#pragma once

#include "shim/args.h"
#include "shim/comm/comm.h"
#include "shim/datatype/mirror.h"
#include "shim/device/copies.h"
#include "shim/device/dense.h"

/* It may be moved, and outlast the program's lists. */
struct shim_shadows {
    struct shim_args args;   /* the same call, on the shadows */
    struct gpu_lane *lane;   /* has the staging memory */
    struct gpu_lane **lanes; /* that one first, and one for each other context that has data */
    size_t lane_count;
    struct shim_shadow {
        bool is_device; /* in part at least; if not, it has no shadow */
        struct shim_copies reads, writes;
        intptr_t low;              /* its first byte of data */
        size_t span_bytes;         /* from there to the last */
        intptr_t shift;            /* from the data to the shadow */
        struct shim_mirror mirror; /* unused if the shadow is in the staging memory */
        struct shim_dense *dense;  /* the mirror's data, packed for stock MPI; or NULL */
        MPI_Datatype dense_type;   /* or 0 */
    } send, recv;
};

/* Leaves `lane` NULL if no buffer is on a GPU. Otherwise shim_shadows_close must follow a success.
 */
int shim_shadows_open(const struct shim_comm *comm, const struct shim_args *args,
                      struct shim_shadows *out_shadows) PER_ABI(shim_shadows_open);

/* Before `args`, in which only the buffers are new so far, go to stock MPI: may change their types
 * and lists too, if `may_pack`. Fails for a reduction whose span MPI could not allocate. */
int shim_shadows_suit_stock(const struct shim_comm *comm, struct shim_shadows *shadows,
                            bool may_pack) PER_ABI(shim_shadows_suit_stock);

/* Undoes that packing, if an engine is to run the call on its first `args` after all. */
void shim_shadows_drop_dense(struct shim_shadows *shadows) PER_ABI(shim_shadows_drop_dense);

/* For another run of the call: copies the input from the GPU again. */
int shim_shadows_refill(struct shim_shadows *shadows) PER_ABI(shim_shadows_refill);

/* Copies the result to the GPU. The gaps of a derived type stay untouched. */
int shim_shadows_keep(struct shim_shadows *shadows) PER_ABI(shim_shadows_keep);

/* Does that first, if `keep`. */
int shim_shadows_close(struct shim_shadows *shadows, bool keep) PER_ABI(shim_shadows_close);
