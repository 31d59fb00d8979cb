/*
 * Gives libpgshim.so a clock that the ranks move on together, by steps so long that real time does
 * not show. Link with -rdynamic; all ranks run on this machine, in one directory.
 */
#pragma once

#include "tests/mpi/harness.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>

static struct {
    atomic_long ahead_s, entries, arrivals;
} * shared;

static long skew_s;
static _Thread_local bool is_entering;
static _Thread_local int readings_to_skip; /* before the one that counts as the entry */
static _Thread_local long step_after_entry_s;

int clock_gettime(clockid_t clock, struct timespec *out)
{
    static _Thread_local void *last_caller;
    static _Thread_local bool is_pgshim;
    int result = (int)syscall(SYS_clock_gettime, clock, out);
    Dl_info caller;

    if (last_caller != __builtin_return_address(0)) {
        last_caller = __builtin_return_address(0);
        is_pgshim = dladdr(last_caller, &caller) && strstr(caller.dli_fname, "libpgshim");
    }
    if (clock != CLOCK_MONOTONIC || !is_pgshim)
        return result;
    out->tv_sec += skew_s + (shared ? shared->ahead_s : 0);
    if (is_entering && readings_to_skip > 0) {
        readings_to_skip--;
    } else if (is_entering) {
        is_entering = false;
        shared->ahead_s += step_after_entry_s;
        shared->entries++;
    }
    return result;
}

/* Before MPI_Init. With TEST_SKEW, each host's clock is years from the next one's. */
static void open_clock(void)
{
    int fd = open("clock", O_RDWR | O_CREAT, 0600);
    char host[64];

    REQUIRE(fd >= 0 && ftruncate(fd, sizeof *shared) == 0);
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    REQUIRE(shared != MAP_FAILED && gethostname(host, sizeof host) == 0);
    if (getenv("TEST_SKEW"))
        skew_s = host[strlen(host) - 1] % 10 * 100000000L;
}

static void await_count(const atomic_long *count, long least)
{
    while (*count < least)
        sched_yield();
}

/*
 * All ranks call this, and then one timed call. Rank `late` comes to that `late_s` after the
 * others, and it takes `moving_s` from then on, if they all need that rank.
 */
static void stage(int late, long late_s, long moving_s)
{
    static long round;

    round++;
    shared->arrivals++;
    await_count(&shared->arrivals, round * world_size);
    if (world_rank == late) {
        await_count(&shared->entries, round * world_size - 1);
        shared->ahead_s += late_s;
    }
    step_after_entry_s = world_rank == late ? moving_s : 0;
    is_entering = true;
}
