#include "shim/catch_up.h"

#include "core/wait.h"

/* MPI does not say whether a poll found work, and MPICH takes one message in each. So the first
 * query allows for one from each neighbour, one for each of its requests, and a few more. */
enum { SPARE_POLLS = 8, MAX_REQUESTS = 256 };

_Atomic(enum shim_lag) shim_lag;
static int neighbour_count;

void shim_catch_up_start(int neighbours)
{
    neighbour_count = neighbours;
}

void shim_catch_up_before(int requests)
{
    int polls = 1; /* for the message that the last yes took */

    if (atomic_load_explicit(&shim_lag, memory_order_relaxed) == SHIM_LAG_FRESH)
        polls = SPARE_POLLS + neighbour_count + (requests < MAX_REQUESTS ? requests : MAX_REQUESTS);
    /* A poll may run a callback of the program that makes a query itself. */
    atomic_store_explicit(&shim_lag, SHIM_LAG_NONE, memory_order_relaxed);
    while (polls-- > 0)
        core_wait_progress();
}

void shim_catch_up_after(const int *answer)
{
    enum shim_lag none = SHIM_LAG_NONE;

    if (!answer || *answer != 0)
        atomic_compare_exchange_strong(&shim_lag, &none, SHIM_LAG_DRAINING);
}
