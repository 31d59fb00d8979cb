/*
 * When a communicator gets its id, its roster and its engine; see docs/architecture.md. Each of
 * these stops the job where it cannot fall back.
 */
#pragma once

#include "shim/describe/describe.h"

/* Collective, in MPI_Init. */
void shim_setup_world(struct shim_comm *world) PER_ABI(shim_setup_world);

/* In MPI_Finalize. */
void shim_setup_finish(void) PER_ABI(shim_setup_finish);

/* Local: what follows from being the parent's child of that number, or its copy. */
void shim_setup_inherit(struct shim_comm *comm, const struct shim_comm *parent, uint64_t number,
                        bool is_copy) PER_ABI(shim_setup_inherit);

/* Collective, inside the call that has made the communicator. */
void shim_setup_at_birth(struct shim_comm *comm, bool is_in_world) PER_ABI(shim_setup_at_birth);

/* Collective, before a call is entered on a group that `is_unsettled`. It waits for no rank that
 * the call would not wait for. */
void shim_setup_in_call(struct shim_comm *comm, enum core_coll coll, enum shim_verdict verdict)
    PER_ABI(shim_setup_in_call);

/* Local, and the same on every rank: if two worlds meet, each sees strangers. */
bool shim_comm_reaches_outside_world(const struct shim_comm *comm)
    PER_ABI(shim_comm_reaches_outside_world);

CORE_INLINE unsigned shim_claim_flags(enum shim_verdict verdict)
{
    if (verdict == SHIM_FIT)
        return CORE_CLAIM_MPI;
    return CORE_CLAIM_MPI | (verdict == SHIM_EMPTY ? CORE_CLAIM_EMPTY : CORE_CLAIM_FOREIGN);
}

CORE_INLINE void shim_enter(struct group *group, const struct core_call *call,
                            enum shim_verdict verdict)
{
    /* MPI refuses an invalid call at once, and the program may go on without it. */
    if (CORE_LIKELY(verdict == SHIM_FIT))
        group_enter(group, call, CORE_CLAIM_MPI);
    else if (verdict != SHIM_INVALID)
        group_enter(group, call, shim_claim_flags(verdict));
}

/* The same, on a group that has yet to be set up, or to connect. */
void shim_enter_unsettled(struct shim_comm *comm, const struct core_call *call,
                          enum shim_verdict verdict) PER_ABI(shim_enter_unsettled);
