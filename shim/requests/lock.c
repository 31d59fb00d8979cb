#include "shim/requests/lock.h"

#include "core/wait.h"

#include <sched.h>

enum { SPINS = 64 };

struct shim_lock shim_lock;

static bool seize(pthread_t self)
{
    return atomic_load_explicit(&shim_lock.holder, memory_order_relaxed) == 0 &&
           atomic_compare_exchange_strong_explicit(&shim_lock.holder, &(pthread_t){0}, self,
                                                   memory_order_acquire, memory_order_relaxed);
}

/* Not core_wait_step, which would come back here. */
void shim_lock_wait(void)
{
    pthread_t self = pthread_self();

    if (atomic_load_explicit(&shim_lock.holder, memory_order_relaxed) == self)
        return;
    for (unsigned spins = 0; !seize(self); spins++)
        if (spins < SPINS)
            core_wait_relax();
        else
            sched_yield();
}

bool shim_lock_try(void)
{
    if (shim_lock.is_threaded ? !seize(pthread_self()) : shim_lock.depth > 0)
        return false;
    shim_lock.depth++;
    return true;
}

void shim_lock_do_chores(void)
{
    for (struct shim_chore *chore = atomic_exchange(&shim_lock.chores, NULL), *next; chore;
         chore = next) {
        next = chore->next;
        chore->run(chore);
    }
}

void shim_lock_soon(struct shim_chore *chore)
{
    chore->next = shim_lock.chores;
    while (!atomic_compare_exchange_weak(&shim_lock.chores, &chore->next, chore))
        ;
    if (shim_lock_try())
        shim_lock_give();
}
