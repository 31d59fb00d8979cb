/*
 * What the MPI test programs share: assertions, random numbers, and running cases by name.
 *
 * A program's own bookkeeping calls PMPI, so that only the calls under test are counted.
 */
#pragma once

#include "core/util.h"
#include "tests/mpi/tally.h"

#include <mpi.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int world_rank, world_size;

/* What this thread is doing, for the message of a failure. */
static _Thread_local char doing[256];

#define DOING(...) snprintf(doing, sizeof(doing), __VA_ARGS__)
#define REQUIRE(condition) REQUIRE_THAT(condition, "%s", #condition)
#define REQUIRE_THAT(condition, ...) \
    ((condition) ? (void)0 : fail_at(__FILE__, __LINE__, __VA_ARGS__))
#define REQUIRE_EQUAL(got, want) require_equal(__FILE__, __LINE__, #got, got, want)

static inline _Noreturn CORE_PRINTF(3) void fail_at(const char *file, int line, const char *format,
                                                    ...)
{
    char message[512];
    va_list args;

    va_start(args, format);
    vsnprintf(message, sizeof(message), format, args);
    va_end(args);
    fprintf(stderr, "WRONG on rank %d of %d: %s:%d: %s [%s]\n", world_rank, world_size, file, line,
            message, doing);
    _exit(1);
}

static inline void require_equal(const char *file, int line, const char *what, long got, long want)
{
    if (got != want)
        fail_at(file, line, "%s is %ld, not %ld", what, got, want);
}

static inline void *allocate(size_t bytes)
{
    void *memory = calloc(bytes + 1, 1);

    REQUIRE(memory);
    return memory;
}

/* The finaliser of SplitMix64. */
static inline uint64_t scramble(uint64_t x)
{
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9U;
    x = (x ^ (x >> 27)) * 0x94d049bb133111ebU;
    return x ^ (x >> 31);
}

/* A random number that depends on nothing but its arguments. */
static inline uint64_t mix(uint64_t seed, uint64_t step)
{
    return scramble(scramble(seed) + (step + 1) * 0x9e3779b97f4a7c15U);
}

/* The next number of a random sequence, from 0 to `limit` - 1. */
static inline int draw(uint64_t *state, size_t limit)
{
    *state += 0x9e3779b97f4a7c15U;
    return (int)(scramble(*state) % limit);
}

static inline bool one_in(uint64_t *state, size_t odds)
{
    return draw(state, odds) == 0;
}

static inline int rank_in(MPI_Comm comm)
{
    int rank;

    MPI_Comm_rank(comm, &rank);
    return rank;
}

static inline int size_of(MPI_Comm comm)
{
    int size;

    MPI_Comm_size(comm, &size);
    return size;
}

static inline void start_mpi(int thread_level)
{
    int granted = MPI_THREAD_SINGLE;

    if (thread_level == MPI_THREAD_SINGLE)
        MPI_Init(NULL, NULL);
    else
        MPI_Init_thread(NULL, NULL, thread_level, &granted);
    world_rank = rank_in(MPI_COMM_WORLD);
    world_size = size_of(MPI_COMM_WORLD);
    REQUIRE(granted >= thread_level);
}

/* One checked Allreduce, whose answer differs with `salt`. */
static inline void check_sum(MPI_Comm comm, long salt)
{
    long size = size_of(comm), mine = rank_in(comm) + salt, sum = -1;

    REQUIRE_EQUAL(MPI_Allreduce(&mine, &sum, 1, MPI_LONG, MPI_SUM, comm), MPI_SUCCESS);
    REQUIRE_EQUAL(sum, size * (size - 1) / 2 + size * salt);
}

struct test_case {
    const char *name;
    void (*run)(void);
};

/* clang-format off */
#define CASE(function) {#function, function}
/* clang-format on */

/* Runs the cases that `names` lists, between Init and Finalize. Both lists end with NULL. */
static inline int run_cases(const struct test_case *cases, char **names, int thread_level)
{
    start_mpi(thread_level);
    REQUIRE_THAT(*names, "no case was named");
    for (; *names; names++) {
        const struct test_case *test = cases;

        while (test->name && strcmp(test->name, *names) != 0)
            test++;
        REQUIRE_THAT(test->name, "there is no case %s", *names);
        DOING("%s", test->name);
        test->run();
        if (world_rank == 0) {
            printf("done: %s\n", test->name);
            fflush(stdout);
        }
    }
    return MPI_Finalize();
}
