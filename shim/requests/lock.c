#include "shim/requests/lock.h"

struct shim_lock shim_lock = {.mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP};

bool shim_lock_try(void)
{
    if (shim_lock.is_threaded && pthread_mutex_trylock(&shim_lock.mutex) != 0)
        return false;
    if (++shim_lock.depth == 1)
        return true;
    shim_lock_give();
    return false;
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
