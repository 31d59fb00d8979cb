/*
 * Tells shim/comm/comm.h as the program makes and frees communicators. Free of mpi.h.
 *
 * We stand directly before the MPI's own C functions, under both their names. Every binding and
 * tool ends up there, so ranks see the same events in whichever way each one calls.
 */
#pragma once

#include "shim/names/entry.h"

enum shim_birth {
    SHIM_BIRTH_COPY,      /* a duplicate */
    SHIM_BIRTH_LATE_COPY, /* one that cannot be used yet when the call returns */
    SHIM_BIRTH_PART,      /* some of the parent's ranks, in a call that all of them make */
    SHIM_BIRTH_OTHER,
    SHIM_BIRTH_SESSION, /* likewise, from a group that may be a session's */
};

/* Handles are widened, and `handle` is the address of one. */
struct shim_life {
    /* Around a copy. The first gives what the second takes. */
    uintptr_t (*expect_copy)(uintptr_t parent);
    void (*stop_expecting)(uintptr_t earlier);
    void (*was_made)(uintptr_t parent, const void *handle, enum shim_birth birth);
    /* Likewise. */
    void *(*will_be_freed)(const void *handle);
    void (*was_freed)(void *state, bool has_failed);
};

/* NULL unless communicators are being served. */
extern const struct shim_life *_Atomic shim_life CORE_HIDDEN;

/* Calls `next`, which is a function of at most ten arguments. The last takes the new handle. */
int shim_life_make(shim_function *next, bool is_mpis_own, const uintptr_t *words, int last,
                   enum shim_birth birth);

/* Likewise, for one whose only argument is the address of the handle that it frees. */
int shim_life_free(shim_function *next, bool is_mpis_own, uintptr_t handle);

/* Whether a name's next definition is the MPI's own. `known` keeps the answer. */
bool shim_life_is_mpis_own(shim_function *next, _Atomic int *known);

/* Whether a tool may take some of these calls to the MPI behind our back. */
bool shim_life_is_hidden(void);
