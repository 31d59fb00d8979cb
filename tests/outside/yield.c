/* Linked into MPICH's tests. Debian's MPICH polls UCX and never yields, so with more ranks than
 * cores each message waits out a time slice. This gives the core up after an idle poll. */
#include <dlfcn.h>
#include <sched.h>

unsigned ucp_worker_progress(void *worker);

static unsigned (*progress)(void *worker);

__attribute__((constructor)) static void find_progress(void)
{
    *(void **)&progress = dlsym(RTLD_NEXT, "ucp_worker_progress");
}

unsigned ucp_worker_progress(void *worker)
{
    unsigned events = progress(worker);

    if (events == 0)
        sched_yield();
    return events;
}
