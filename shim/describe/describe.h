/*
 * From MPI's arguments to a struct core_call. Whether a call is ours must come out the same on
 * every rank, so it rests only on what MPI requires to be equal, or on arguments that MPI rejects.
 * All that is local (layout, overlap) only decides whether this rank packs.
 */
#pragma once

#include "shim/describe/blocks.h"
#include "shim/describe/edges.h"
#include "shim/describe/reduction.h"

/* Not for intercommunicators. A describer finds the call's `coll`, `root` and buffers filled in. */
CORE_INLINE enum shim_verdict shim_describe(struct shim_comm *comm, const struct shim_args *args,
                                            struct shim_call *described)
{
    described->call = (struct core_call){
        .coll = args->coll, .root = args->root, .send = args->send, .recv = args->recv};
    described->packs = described->is_ragged = described->has_user_op = false;
    switch (args->coll) {
#define COLLECTIVE(coll, c_name, name, NAME, large, arguments, describer, ...) \
    case coll:                                                                 \
        return (describer)(comm, args, described);
#include "core/collectives.def"
#undef COLLECTIVE
    default:
        __builtin_unreachable();
    }
}

/* The same out of line, for any handle. It also gives the `bytes` of a foreign reduction. */
enum shim_verdict shim_describe_any(struct shim_comm *comm, const struct shim_args *args,
                                    struct shim_call *out_described) PER_ABI(shim_describe_any);
