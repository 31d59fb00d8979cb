/* What the files of the schedule engine share: its state, and the steps that schedules are made of.
 */
#pragma once

#include "core/schedule.h"

/* Filling a chain should take no more than this part of the time that its data takes. */
#define CORE_CHAIN_FILL_SHARE 4

/* Whom a schedule talks to. Each includes those before it. */
enum core_reach {
    CORE_REACH_NEIGHBOURS,
    CORE_REACH_POWERS, /* the ranks a power of two away, in both directions */
    CORE_REACH_ALL,
};

struct core_schedule {
    struct core_engine engine;
    struct core_link *link;
    int rank, size;
    enum core_reach reach;
    char *scratch;
    size_t scratch_bytes;
    struct core_plan plans[CORE_COLL_COUNT];
    struct core_transfer sends[CORE_MAX_INFLIGHT], recvs[CORE_MAX_INFLIGHT];
    size_t edges[]; /* size + 1 of them: where the blocks of a halving schedule begin */
};

typedef int core_schedule_fn(struct core_schedule *self, const struct core_call *call);

core_schedule_fn core_tree_barrier, core_tree_allreduce, core_tree_bcast, core_tree_reduce;
core_schedule_fn core_halving_allreduce, core_halving_bcast, core_halving_reduce,
    core_halving_reduce_scatter, core_halving_allgather, core_halving_alltoall,
    core_halving_gather_and_reduce;
core_schedule_fn core_ring_bcast, core_ring_reduce, core_ring_reduce_scatter, core_ring_all,
    core_ring_alltoall;

static inline bool core_is_power_of_two(int value)
{
    return (value & (value - 1)) == 0;
}

/* The largest power of two that is no more than `value`, which is positive. */
static inline int core_floor_power(int value)
{
    return 1 << (31 - __builtin_clz((unsigned)value));
}

/* The rank `distance` places to the right, where -size <= distance <= size. */
static inline int core_schedule_peer(const struct core_schedule *self, int distance)
{
    int peer = self->rank + distance;

    if (peer < 0)
        return peer + self->size;
    return peer < self->size ? peer : peer - self->size;
}

/* A rank's place in the binomial tree. Its children are the powers of two below `ranks` away. */
struct core_branch {
    int parent; /* -1 at the root */
    int ranks;  /* in its subtree, which is the ranks from it to the right */
};

static inline struct core_branch core_schedule_branch(const struct core_schedule *self, int root)
{
    int place = core_schedule_peer(self, -root), span = place & -place;

    if (place == 0)
        return (struct core_branch){-1, self->size};
    return (struct core_branch){core_schedule_peer(self, -span),
                                span < self->size - place ? span : self->size - place};
}

/* The call's own block, or an even share of whole elements if the collective has no blocks. */
struct core_block core_schedule_block(const struct core_schedule *self,
                                      const struct core_call *call, int rank);

/* Makes `scratch` at least this large. Its contents are lost. */
int core_schedule_reserve(struct core_schedule *self, size_t bytes);

/* Tells the link of a user's buffer that transfers will use until the call ends. */
void core_schedule_pin(struct core_schedule *self, const void *buffer, size_t bytes,
                       enum core_pin use);

/* Each starts a transfer. One of no bytes is done at once, as both ends know that it is empty. */
int core_schedule_send(struct core_schedule *self, struct core_transfer *transfer, int peer,
                       const void *buffer, size_t bytes);
int core_schedule_recv(struct core_schedule *self, struct core_transfer *transfer, int peer,
                       void *buffer, size_t bytes);

int core_schedule_await(struct core_schedule *self, const struct core_transfer *transfer);
int core_schedule_await_all(struct core_schedule *self, const struct core_transfer *transfers,
                            int count);

/* Sends and receives at once, and waits for both. */
int core_schedule_swap(struct core_schedule *self, int to, const void *send, size_t send_bytes,
                       int from, void *recv, size_t recv_bytes);

static inline int core_schedule_give(struct core_schedule *self, int to, const void *buffer,
                                     size_t bytes)
{
    return core_schedule_swap(self, to, buffer, bytes, to, NULL, 0);
}

static inline int core_schedule_take(struct core_schedule *self, int from, void *buffer,
                                     size_t bytes)
{
    return core_schedule_swap(self, from, NULL, 0, from, buffer, bytes);
}
