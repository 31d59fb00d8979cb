#include "core/wait.h"

#include "core/clock.h"

#include <errno.h>
#include <sched.h>

enum {
    SPINS = 1024,        /* 20 to 50 us */
    YIELDS = 100 * 1000, /* 30 ms or more */
    YIELDS_A_LOOK = 256, /* at the clock */
    PAUSES_A_POLL = 16,
    POLLS_A_YIELD = 16,
    BUSY_POLLS_A_YIELD = 256, /* while peers count on this rank's MPI */
    MAX_YIELD_NS = 100 * 1000 * 1000,
    MAX_SLEEP_NS = 1000 * 1000,
    SLEEP_SHARE = 4096, /* a sleep lasts this part of the wait so far, which bounds what it costs */
    BURST_NS = 10 * 1000,
};

_Atomic unsigned core_wait_spins = SPINS;
static bool (*_Atomic progress_hook)(void);
static _Thread_local struct core_watch *watches;
static atomic_bool timing, watchful;
static _Thread_local uint64_t total_ns;

void core_watch_push(struct core_watch *watch)
{
    watch->outer = watches;
    watches = watch;
}

void core_watch_pop(struct core_watch *watch)
{
    watches = watch->outer;
}

void core_wait_set_progress(bool (*progress)(void))
{
    progress_hook = progress;
}

bool core_wait_progress(void)
{
    bool (*progress)(void) = progress_hook;

    return progress && progress();
}

void core_wait_set_watchful(void)
{
    watchful = true;
}

void core_wait_set_crowded(void)
{
    core_wait_spins = 0;
}

/*
 * A peer may be streaming messages that this rank does not yet expect, and a sleep whenever the
 * queue is full would slow it a hundredfold. MPI does not say whether a poll found work, but such a
 * poll takes longer than an idle one.
 */
static bool mpi_is_busy(void)
{
    static _Thread_local uint64_t idle_ns = BURST_NS;
    uint64_t busy_ns = 0;
    int busy_polls = 0;

    if (!progress_hook)
        return false;
    for (uint64_t start = core_clock_ns(), last = start; last - start < BURST_NS;) {
        core_wait_progress();
        uint64_t took_ns = core_clock_ns() - last;

        last += took_ns;
        idle_ns = took_ns < idle_ns ? took_ns : idle_ns;
        if (took_ns > 2 * idle_ns + 100) {
            busy_polls++;
            busy_ns += took_ns;
        }
    }
    /* Open MPI takes dozens of messages in one poll, which may fill the burst. */
    return busy_polls >= 3 || busy_ns > BURST_NS / 2;
}

static int ask_watches(const struct core_wait *wait, uint64_t waited_ns, bool asks_all)
{
    int status = CORE_OK;

    for (struct core_watch *watch = watches; watch && status == CORE_OK; watch = watch->outer)
        if (asks_all || watch->is_eager)
            status = watch->check(watch, wait, waited_ns);
    return status;
}

static int doze(struct core_wait *wait)
{
    uint64_t now_ns = core_clock_ns();

    if (wait->since_ns == 0)
        wait->since_ns = now_ns;
    uint64_t waited_ns = now_ns - wait->since_ns;
    int status = ask_watches(wait, waited_ns, true);

    if (status != CORE_OK)
        return status;
    if (core_wait_progress() || mpi_is_busy()) {
        wait->rounds -= YIELDS_A_LOOK; /* back to yielding, for a while */
    } else {
        int saved_errno = errno;
        size_t sleep_ns = core_min(waited_ns / SLEEP_SHARE + 1, MAX_SLEEP_NS);

        nanosleep(&(struct timespec){.tv_nsec = (long)sleep_ns}, NULL);
        errno = saved_errno;
    }
    return CORE_OK;
}

/* Beside a busy process one yield lasts milliseconds, and YIELDS of them would keep the watches
 * from a dead peer for minutes. */
static bool has_yielded_enough(struct core_wait *wait)
{
    uint64_t now_ns = core_clock_ns();

    if (wait->since_ns == 0)
        wait->since_ns = now_ns;
    return now_ns - wait->since_ns > MAX_YIELD_NS;
}

/* A rank that is in the kernel as its peer comes loses more time than a small call takes. So with a
 * core of its own it yields only now and then, which still lets a peer run that has none. */
static bool poll_before_yield(struct core_wait *wait, unsigned spins)
{
    /* On a crowded machine MPI's own poll may yield too, and most waits end in a few turns. */
    if (spins == 0) {
        if (wait->rounds > 64 || wait->rounds % 8 == 0)
            core_wait_progress();
        return true;
    }
    if (core_wait_progress())
        return wait->polls++ % BUSY_POLLS_A_YIELD == 0;
    wait->pauses = wait->polls_slowly ? 0 : PAUSES_A_POLL;
    return wait->polls_slowly || wait->polls++ % POLLS_A_YIELD == 0;
}

static int back_off(struct core_wait *wait)
{
    unsigned spins = atomic_load_explicit(&core_wait_spins, memory_order_relaxed);

    if (wait->rounds < spins) {
        core_wait_progress();
    } else if (wait->rounds >= spins + YIELDS) {
        wait->rounds = spins + YIELDS;
        return doze(wait);
    } else if (!poll_before_yield(wait, spins)) {
        wait->rounds--;
    } else {
        sched_yield();
        if (wait->rounds % 16 == 0 && atomic_load_explicit(&watchful, memory_order_relaxed))
            return ask_watches(wait, 0, true);
        if ((wait->rounds - spins + 1) % YIELDS_A_LOOK == 0 && has_yielded_enough(wait))
            wait->rounds = spins + YIELDS;
    }
    return ask_watches(wait, 0, false);
}

void core_wait_start_timing(void)
{
    timing = true;
}

uint64_t core_wait_total_ns(void)
{
    return total_ns;
}

int core_wait_slow_step(struct core_wait *wait)
{
    if (!atomic_load_explicit(&timing, memory_order_relaxed))
        return back_off(wait);

    uint64_t from_ns = wait->timed_ns ? wait->timed_ns : core_clock_ns();
    int status = back_off(wait);

    wait->timed_ns = core_clock_ns();
    total_ns += wait->timed_ns - from_ns;
    return status;
}
