/*
 * Our state for one of the program's communicators. It hangs on an attribute, so MPI tells us when
 * the handle dies, however it is freed. While a free that we see is under way, the freeing thread
 * keeps the state, whichever delete callback runs first.
 *
 * A cache spares the attribute look-up. A state's memory only ever holds states, and `handle` is
 * set (release) once the rest is ready and cleared before MPI can reuse the handle. So a thread
 * that finds its own handle there (acquire) has the right state, whatever others free meanwhile.
 * Only states that were attached at birth enter it: MPI never deletes an attribute that is set
 * during a free.
 */
#pragma once

#include "group/group.h"
#include "mpi/coord.h"
#include "shim/comm/peers.h"
#include "shim/datatype/user_op.h"
#include "shim/traffic/news.h"

#include <stdatomic.h>

enum { SHIM_COMM_CACHE_BITS = 10 };

/* One allocation. Each array has a place for every block of a send buffer, and then for every block
 * of a receive buffer. */
struct shim_edge_room {
    struct core_edges edges;
    int half_count;
    struct shim_layout *layouts; /* by block, where each has its own type */
    struct core_edge items[];
};

struct shim_comm {
    _Alignas(64) _Atomic(MPI_Comm) handle;
    struct core_route last_route;
    bool is_inter;
    bool has_had_idup; /* for shim/watch/meeting.c */
    struct shim_news news;
    struct group group;
    struct mpi_coord coord; /* its `comm` is 0 in a copy that has yet to be looked up */

    /* Each is made on first use. The first three are room for one call's description. */
    struct core_block *blocks;
    struct shim_edge_room *edge_room;
    struct shim_user_op *user_op;
    struct shim_topology *topology;
    struct shim_guard_state *guard;

    uint64_t serial; /* no other state of this process has had it */

    /* While the report counts. The lineage is equal on all ranks, and no other communicator's. */
    uint64_t lineage, birth_ns;
    struct shim_track *tracks; /* of shim/report/lateness.c */

    /* Of shim/requests/route.c. */
    struct shm_board *board;
    struct core_route board_route; /* stock, if it is never to have one */
    uint64_t persistent_count;

    /* Of shim/comm/setup.c. Equal on all ranks. */
    bool has_id;         /* `coord` has it; all ranks are then in the world */
    bool is_on_one_host; /* then it opens without its peers */
    unsigned pinned;     /* CORE_COLL_BIT of each reduction that stock MPI has had before set-up */
    uint64_t child_count;

    bool is_from_birth, is_being_freed, is_detached;
    struct shim_comm *next; /* among the unused, or those that this thread is freeing */
};

extern struct shim_comm *_Atomic
    shim_comm_cache[1 << SHIM_COMM_CACHE_BITS] PER_ABI(shim_comm_cache);

/* Without `sees_births`, every communicator but the world is taken as it comes. */
void shim_comms_start(bool sees_births) PER_ABI(shim_comms_start);

/* MPI_COMM_NULL_COPY_FN, which Open MPI would make us link to. */
int shim_attribute_not_copied(MPI_Comm comm, int key, void *extra, void *value, void *out_value,
                              int *out_copied) PER_ABI(shim_attribute_not_copied);

struct shim_comm *shim_comm_attach(MPI_Comm handle) PER_ABI(shim_comm_attach);

/* Makes the state if there is none. NULL if the handle is not valid. */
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
