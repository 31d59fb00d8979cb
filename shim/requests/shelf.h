/*
 * Programs repeat their calls. So a non-blocking one that has ended is kept on a shelf with its
 * plan, for the next call with the same arguments. All of this is under the lock.
 */
#pragma once

#include "shim/requests/pending.h"

enum { SHIM_SHELF_BITS = 5 };

extern struct shim_pending *shim_shelves[1 << SHIM_SHELF_BITS] PER_ABI(shim_shelves);

CORE_INLINE struct shim_pending **shim_shelf_of(const struct shim_args *args)
{
    uintptr_t sum = 3 * (uintptr_t)args->send + (uintptr_t)args->recv + (uintptr_t)args->count +
                    (uintptr_t)args->comm + args->coll + (unsigned)args->root;

    return &shim_shelves[MPI_HANDLE_HASH(sum, SHIM_SHELF_BITS)];
}

/* Gives one that has just started its `shelf`, if the arguments alone say what the call is, now and
 * later. */
void shim_shelf_assign(struct shim_pending *pending, const struct shim_args *args)
    PER_ABI(shim_shelf_assign);

bool shim_shelf_has_lists(const struct shim_pending *pending, const struct shim_args *args)
    PER_ABI(shim_shelf_has_lists);

CORE_INLINE bool shim_shelf_repeats(const struct shim_pending *pending,
                                    const struct shim_comm *comm, const struct shim_args *args)
{
    const struct shim_args *then = &pending->args;

    return args->send == then->send && args->recv == then->recv && args->count == then->count &&
           args->coll == then->coll && args->root == then->root && args->type == then->type &&
           args->op == then->op && args->send_count == then->send_count &&
           args->send_type == then->send_type && comm->serial == pending->comm_serial &&
           (!then->counts || shim_shelf_has_lists(pending, args));
}
