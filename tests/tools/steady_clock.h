/*
 * A clock for libpgshim.so that load cannot outrun, so that a time limit expires only at a planted
 * fault. It runs while every rank is in position and reading it, and otherwise only creeps, at
 * under 1/200 of real time. Other libraries get the real one. Link with -rdynamic -ldl.
 */
#pragma once

#include "core/clock.h"
#include "tests/mpi/harness.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>

enum { STEP_US = 200, CREEP_US = 1, MAX_LEAD_US = 10 * 1000 };

static struct steady_rank {
    _Atomic uint64_t elapsed_us;
    atomic_bool is_absent;
} * _Atomic steady_ranks;
static uint64_t steady_start_ns;
static bool is_in_position;

/* All ranks call it after MPI_Init, in one directory. */
static void steady_clock(void)
{
    size_t bytes = (size_t)world_size * sizeof *steady_ranks;
    int fd = open("clock", O_RDWR | O_CREAT, 0600);

    REQUIRE(fd >= 0 && ftruncate(fd, (off_t)bytes) == 0);
    void *shared = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

    REQUIRE(shared != MAP_FAILED && close(fd) == 0);
    steady_start_ns = core_clock_ns();
    steady_ranks = shared;
}

/* This rank's next call is the one that hangs. */
static void take_position(void)
{
    is_in_position = true;
}

/* The clock no longer waits for this rank. */
static void be_absent(void)
{
    steady_ranks[world_rank].is_absent = true;
}

static uint64_t steady_ns(void)
{
    _Atomic uint64_t *mine = &steady_ranks[world_rank].elapsed_us;
    bool runs = is_in_position;

    usleep(STEP_US);
    for (const struct steady_rank *rank = steady_ranks; rank < steady_ranks + world_size; rank++)
        runs &= rank->is_absent || *mine < rank->elapsed_us + MAX_LEAD_US;
    *mine += runs ? STEP_US : CREEP_US;
    return steady_start_ns + 1000 * *mine;
}

int clock_gettime(clockid_t clock, struct timespec *out)
{
    Dl_info caller;

    if (!steady_ranks || !dladdr(__builtin_return_address(0), &caller) ||
        !strstr(caller.dli_fname, "libpgshim"))
        return (int)syscall(SYS_clock_gettime, clock, out);
    uint64_t now_ns = steady_ns();

    *out = (struct timespec){(time_t)(now_ns / CORE_NS_PER_S), (long)(now_ns % CORE_NS_PER_S)};
    return 0;
}
