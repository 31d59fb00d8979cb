/*
 * Many programs send, meet in a collective, and then take the first "no" of MPI_Iprobe or MPI_Test
 * to mean that nothing was sent. The standard does not promise that, but on one host it holds,
 * because MPI's own collective takes in the messages that lie ahead of its own. Ours does not, so
 * the queries that follow it poll MPI first. A program that makes no query pays nothing.
 */
#pragma once

#include "core/util.h"

#include <stdatomic.h>

enum shim_lag {
    SHIM_LAG_NONE,
    SHIM_LAG_DRAINING, /* every query since the last collective has said yes */
    SHIM_LAG_FRESH,    /* there has been no query since the last collective */
};

extern _Atomic(enum shim_lag) shim_lag CORE_HIDDEN;

/* Notes a collective that MPI has not seen. Loads first, so that threads share the line. */
CORE_INLINE void shim_fall_behind(void)
{
    if (CORE_UNLIKELY(atomic_load_explicit(&shim_lag, memory_order_relaxed) != SHIM_LAG_FRESH))
        atomic_store_explicit(&shim_lag, SHIM_LAG_FRESH, memory_order_relaxed);
}

CORE_INLINE bool shim_is_behind(void)
{
    return atomic_load_explicit(&shim_lag, memory_order_relaxed) != SHIM_LAG_NONE;
}

/* Before the first collective: how many ranks may send to this one through shared memory. */
void shim_catch_up_start(int neighbours);

/* Around a query about so many requests. `answer` is its flag or count, or NULL if it has none. */
void shim_catch_up_before(int requests);
void shim_catch_up_after(const int *answer);
