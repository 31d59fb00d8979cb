/*
 * The one way to wait: spin, then yield, then sleep, driving the program's MPI throughout.
 *
 *     struct core_wait wait = core_wait_for(peer);
 *     while (!ready())
 *         if ((status = core_wait_step(&wait)) != CORE_OK)
 *             return status;
 */
#pragma once

#include "core/status.h"

#include <stdatomic.h>

struct core_wait {
    int peer;        /* whom it waits for, as a rank of the engine's team; -1 if unknown */
    unsigned rounds; /* spins, and then yields */
    unsigned polls;  /* between those yields */
    unsigned pauses; /* that are left before the next of those polls */
    bool polls_slowly;
    uint64_t since_ns; /* when it first looked at the clock */
    uint64_t timed_ns; /* up to when it has been added to core_wait_total_ns */
};

/* Lets the thread's current call look in on a wait that has lasted long enough to sleep. */
struct core_watch {
    /* Called between sleeps. Anything but CORE_OK ends the wait with that status. */
    int (*check)(struct core_watch *watch, const struct core_wait *wait, uint64_t waited_ns);
    bool
        is_eager; /* it is also asked whenever the wait drives MPI or yields, with 0 for the time */
    struct core_watch *outer;
};

/* Pushes and pops a watch of this thread. Every watch on the stack is asked. */
void core_watch_push(struct core_watch *watch);
void core_watch_pop(struct core_watch *watch);

/* From now on watches are also asked while a wait still yields, which on a busy core can take
 * minutes. `waited_ns` is then 0. */
void core_wait_set_watchful(void);

/* Sets the function that drives MPI, or NULL. Only threads that may call MPI wait. While it returns
 * true, peers may be counting on this rank's MPI, and no wait sleeps. */
void core_wait_set_progress(bool (*progress)(void));

/* Drives MPI once, and returns what that function does. */
bool core_wait_progress(void);

/* From now on nobody spins: this machine's ranks outnumber their CPUs. */
void core_wait_set_crowded(void);

/* From now on waits are timed. The first few microseconds of each are not seen. */
void core_wait_start_timing(void);

/* How long this thread has waited since then. */
uint64_t core_wait_total_ns(void);

/* How many steps of a wait spin. */
extern _Atomic unsigned core_wait_spins CORE_HIDDEN;

static inline struct core_wait core_wait_for(int peer)
{
    return (struct core_wait){.peer = peer};
}

/* For polls that cost a system call, where a long spin would keep the core from a peer. */
static inline void core_wait_skip_spin(struct core_wait *wait)
{
    unsigned spins = atomic_load_explicit(&core_wait_spins, memory_order_relaxed);

    if (wait->rounds < spins)
        wait->rounds = spins;
    wait->polls_slowly = true;
}

/* One turn of a spin. */
static inline void core_wait_relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}

int core_wait_slow_step(struct core_wait *wait);

static inline int core_wait_step(struct core_wait *wait)
{
    if (wait->pauses > 0)
        wait->pauses--;
    else if (++wait->rounds % 128 == 0 ||
             wait->rounds >= atomic_load_explicit(&core_wait_spins, memory_order_relaxed))
        return core_wait_slow_step(wait);
    core_wait_relax();
    return CORE_OK;
}
