/*
 * Our state for one of the program's communicators. It hangs on an attribute, so MPI tells us when
 * the handle dies, however it is freed.
 *
 * A cache spares the attribute look-up. A state's memory only ever holds states, and `handle` is
 * set (release) once the rest is ready and cleared before MPI can reuse the handle. So a thread
 * that finds its own handle there (acquire) has the right state, whatever others free meanwhile.
 */
#pragma once

#include "group/group.h"
#include "mpi/coord.h"
#include "shim/news.h"

#include <stdatomic.h>

enum { SHIM_COMM_CACHE_BITS = 10 };

struct shim_comm {
    _Alignas(64) _Atomic(MPI_Comm) handle;
    enum core_route last_route;
    bool is_inter;
    bool has_had_idup; /* known only where shim/meeting.c needs it */
    uint8_t uncached_calls;
    struct shim_news news;
    struct group group;
    struct mpi_coord coord;
    struct core_block *blocks;      /* room for one call's; made on first use */
    struct shim_guard_state *guard; /* made on first use, if a guard is on */
    struct shim_comm *next_free;
};

extern struct shim_comm *_Atomic
    shim_comm_cache[1 << SHIM_COMM_CACHE_BITS] PER_ABI(shim_comm_cache);

void shim_comms_start(void) PER_ABI(shim_comms_start);

/* MPI_COMM_NULL_COPY_FN, which Open MPI would make us link to. */
int shim_attribute_not_copied(MPI_Comm comm, int key, void *extra, void *value, void *out_value,
                              int *out_copied) PER_ABI(shim_attribute_not_copied);

struct shim_comm *shim_comm_attach(MPI_Comm handle) PER_ABI(shim_comm_attach);

/* Makes the state on first use. NULL if the handle is not valid. */
CORE_INLINE struct shim_comm *shim_comm_find(MPI_Comm handle)
{
    struct shim_comm *comm = atomic_load_explicit(
        &shim_comm_cache[MPI_HANDLE_HASH(handle, SHIM_COMM_CACHE_BITS)], memory_order_acquire);

    if (CORE_LIKELY(comm && handle &&
                    atomic_load_explicit(&comm->handle, memory_order_acquire) == handle))
        return comm;
    return shim_comm_attach(handle);
}

/* The world's number for each of `ranks`, or MPI_UNDEFINED. */
void shim_comm_world_ranks(const struct shim_comm *comm, int count, const int *ranks,
                           int *out_ranks) PER_ABI(shim_comm_world_ranks);

/* Collective. Stops the job where it cannot fall back. */
void shim_comm_setup(struct shim_comm *comm) PER_ABI(shim_comm_setup);

/* Stops the job if memory is short, since one rank cannot fall back alone. */
void *shim_allocate(size_t bytes) PER_ABI(shim_allocate);
