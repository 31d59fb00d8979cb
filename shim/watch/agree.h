/* Whether all ranks make the same call. It catches the program's own mistakes. */
#pragma once

#include "shim/args.h"
#include "shim/comm/comm.h"

/* -1 for a collective that has none. */
static inline int shim_root_of(const struct core_call *call)
{
    return core_coll_has_root(call->coll) ? call->root : -1;
}

/* Collective. If ranks differ in collective, bytes, op, type or root, stops the job with a message
 * that starts with `heading` and shows both sides. */
void shim_agree(const char *heading, struct shim_comm *comm, const struct shim_args *args,
                const struct core_call *call) PER_ABI(shim_agree);
