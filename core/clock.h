/* The monotonic clock. A route may depend on it only by what all ranks have agreed. */
#pragma once

#include <stdint.h>
#include <time.h>

#define CORE_NS_PER_S 1000000000U

static inline uint64_t core_clock_read_ns(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * CORE_NS_PER_S + (uint64_t)now.tv_nsec;
}

static inline uint64_t core_clock_ns(void)
{
    return core_clock_read_ns(CLOCK_MONOTONIC);
}
