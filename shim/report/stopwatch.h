/*
 * Times the program's calls so that each moment counts once. What a tool or the MPI itself calls
 * inside one is part of it. Collectives, and the calls of the program's callbacks, take their time
 * out of it. Free of mpi.h.
 */
#pragma once

#include "shim/names/entry.h"
#include "shim/report/counters.h"

/* What the stopwatch knows of one of MPI's names. */
struct shim_timed_name {
    const struct shim_timed *row; /* NULL if it is not timed */
    bool is_large, is_pmpi;
    bool is_mpis_own; /* no tool or layer comes next, which might have handles of its own */
};

/* One call. It lies on the caller's stack. */
struct shim_lap {
    int line; /* negative if this lap counts no time */
    bool is_outermost;
    uint64_t start_ns, claimed_ns;
    /* Of its data. The name is NULL once there is nothing more to find out. */
    const struct shim_timed_name *name;
    const uintptr_t *words;
    size_t bytes;
};

/* 0 if it cannot tell. Unless it `may_ask` MPI, it takes any value for a type. */
typedef size_t shim_type_bytes_fn(uintptr_t type, bool may_ask);

void shim_stopwatch_start(shim_type_bytes_fn *type_bytes, int proc_null);
void shim_stopwatch_stop(void);

struct shim_timed_name shim_stopwatch_find(const char *name, shim_function *next);

/* Around a call of any name, whose `words` last. The second returns `code`. */
void shim_stopwatch_begin_call(const struct shim_timed_name *name, const uintptr_t *words,
                               struct shim_lap *out_lap);
int shim_stopwatch_end_call(struct shim_lap *lap, int code);

/* Around a blocking collective, which its caller counts. The second gives its time. */
void shim_stopwatch_begin_collective(int line, struct shim_lap *out_lap);
uint64_t shim_stopwatch_end_collective(const struct shim_lap *lap);

/* Gives the time since then, which this thread has spent on collectives with requests. */
uint64_t shim_stopwatch_claim(uint64_t start_ns);

/* For any thread: the line of a call that is under way, or -1, and how long that has been. */
int shim_stopwatch_peek(uint64_t *out_ns);
