/*
 * The one lock of this folder and of shm/board/board.h. Its holder may take it again. Free of
 * mpi.h.
 *
 * It is given back with a plain store. A mutex's fence there would wait for the line of the notice
 * that was just written.
 */
#pragma once

#include "core/util.h"

#include <pthread.h>
#include <stdatomic.h>

struct shim_chore {
    void (*run)(struct shim_chore *chore);
    struct shim_chore *next;
};

extern struct shim_lock {
    bool is_threaded; /* or else it only counts */
    unsigned depth;
    _Atomic pthread_t holder; /* or 0 */
    struct shim_chore *_Atomic chores;
} shim_lock CORE_HIDDEN;

void shim_lock_wait(void);

CORE_INLINE void shim_lock_take(void)
{
    if (shim_lock.is_threaded)
        shim_lock_wait();
    shim_lock.depth++;
}

/* Fails also for its holder. */
bool shim_lock_try(void);

void shim_lock_do_chores(void);

CORE_INLINE void shim_lock_give(void)
{
    if (CORE_UNLIKELY(atomic_load_explicit(&shim_lock.chores, memory_order_relaxed)) &&
        shim_lock.depth == 1)
        shim_lock_do_chores();
    if (--shim_lock.depth == 0)
        atomic_store_explicit(&shim_lock.holder, 0, memory_order_release);
}

/* Runs it under the lock: now, or as that is next given back. This is for MPI's callbacks, which
 * may hold a lock of MPI's for which our holder waits. */
void shim_lock_soon(struct shim_chore *chore);
