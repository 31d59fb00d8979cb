/*
 * What the names of non-blocking and persistent collectives lead to, and those of the calls that
 * take requests. Free of mpi.h.
 *
 * The latter are ours under their `MPI_` and their `PMPI_` name, so every binding and tool comes
 * by, with C's handles.
 */
#pragma once

#include "shim/names/entry.h"

#include <stdatomic.h>

enum { SHIM_MOST_WORDS = 12 }; /* of a collective: Fortran's MPI_Alltoallw_init */

/* The name of a collective that gives a request. */
struct shim_request_name {
    enum core_coll coll : 8;
    enum core_form form : 8;
    enum shim_binding binding : 8;
};

enum shim_request_use {
#define COUNTED(name, ...) SHIM_USE_##name,
#define UNCOUNTED COUNTED
#include "shim/requests/calls.def"
#undef COUNTED
#undef UNCOUNTED
    SHIM_REQUEST_USE_COUNT
};

/* Arguments past the call's own may be anything. */
typedef int shim_use_fn(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e,
                        shim_function *next);

struct shim_request_calls {
    /* Makes the call, with `next` if it is to be MPI's. Gives MPI's code. */
    int (*begin)(struct shim_request_name name, shim_function *next, uintptr_t *words,
                 bool *out_is_ours);
    shim_use_fn *uses[SHIM_REQUEST_USE_COUNT];
};

/* Of the requests that we know: all, the persistent ones, and those that hold a type or an op. */
enum shim_concern { SHIM_KNOWN, SHIM_PERSISTENT, SHIM_HOLDING, SHIM_CONCERN_COUNT };

extern struct shim_request_state {
    const struct shim_request_calls *_Atomic calls; /* NULL unless the job is being served */
    _Atomic unsigned counts[SHIM_CONCERN_COUNT];
} shim_request_state CORE_HIDDEN;

/* Whether the call must go to its entry of `uses`. */
CORE_INLINE bool shim_requests_concern(enum shim_request_use use)
{
    static const enum shim_concern concerns[] = {
#define COUNTED(name, n, concern, action) SHIM_##concern,
#define UNCOUNTED COUNTED
#include "shim/requests/calls.def"
#undef COUNTED
#undef UNCOUNTED
    };

    return CORE_UNLIKELY(
        atomic_load_explicit(&shim_request_state.counts[concerns[use]], memory_order_relaxed));
}

CORE_INLINE int shim_requests_use(enum shim_request_use use, shim_function *next,
                                  const uintptr_t words[static 5])
{
    return shim_request_state.calls->uses[use](words[0], words[1], words[2], words[3], words[4],
                                               next);
}

/* A tool after us may turn a Fortran call that we pass on into a C call, which must pass too. */
extern _Thread_local bool shim_fortran_is_passing CORE_HIDDEN;

/* Calls a collective's next definition. */
int shim_requests_pass(struct shim_request_name name, shim_function *next, const uintptr_t *words);

/* Whether a tool before us may take such a collective, or a wait, to the MPI behind our back. */
bool shim_requests_are_hidden(void);
