/* What the files of the schedule engine share: its state, and the steps that schedules are made of.
 */
#pragma once

#include "sched/lookout.h"
#include "sched/sched.h"

/* Filling a chain should take no more than this part of the time that its data takes. */
#define SCHED_CHAIN_FILL_SHARE 4

/* Whom a schedule talks to. Each includes those before it. A link's `reach` is one of these. */
enum sched_reach {
    SCHED_REACH_NEIGHBOURS,
    SCHED_REACH_POWERS, /* the ranks a power of two away, in both directions */
    SCHED_REACH_ALL,
};

enum { SCHED_NOBODY = -1 };

/* Of sched/frame.c. */
struct sched_frame {
    struct core_excerpt excerpt;
    uint32_t news;
    uint64_t lengths; /* those of the ledger; in a Bcast, the root's length */
    uint64_t bytes;   /* of the payload */
    char payload[];
};

struct sched_engine {
    struct core_engine engine;
    struct core_link *link;                   /* the one in use */
    struct core_link *first_link, *last_link; /* mostly the same */
    int rank, size;
    bool holds_pins;
    int status;                /* of the failure that left this rank out of step */
    struct core_ledger ledger; /* use `engine.ledger`, which may be another engine's */
    uint64_t lengths;          /* for the current call's frames */
    size_t rider_bytes;        /* the most that a frame holds; equal on all ranks */
    struct sched_frame *outgoing, *incoming;
    void *refuse; /* takes a payload that nobody wants */
    struct sched_lookout lookout;
    struct core_history history;
    char *scratch;
    size_t scratch_bytes;
    struct sched_limits limits[CORE_COLL_COUNT];
    struct core_transfer sends[CORE_MAX_INFLIGHT], recvs[CORE_MAX_INFLIGHT];
    size_t *edges; /* during a halving schedule, size + 1 of them: where its blocks begin */
};

typedef int sched_fn(struct sched_engine *self, const struct core_call *call);

sched_fn sched_tree_barrier, sched_tree_allreduce, sched_tree_reduce, sched_tree_compare;
sched_fn sched_halving_allreduce, sched_halving_bcast, sched_halving_reduce,
    sched_halving_reduce_scatter, sched_halving_allgather, sched_halving_alltoall,
    sched_halving_gather_and_reduce;
sched_fn sched_ring_bcast, sched_ring_reduce, sched_ring_reduce_scatter, sched_ring_all,
    sched_ring_alltoall;

/* The steps of a Bcast's binomial tree. The first learns the root's length. The second takes the
 * data, and passes it on, only if it `carries`. */
int sched_tree_bcast_listen(struct sched_engine *self, const struct core_call *call);
int sched_tree_bcast_relay(struct sched_engine *self, const struct core_call *whole, bool carries);

static inline bool sched_is_power_of_two(int value)
{
    return (value & (value - 1)) == 0;
}

/* The largest power of two that is no more than `value`, which is positive. */
static inline int sched_floor_power(int value)
{
    return 1 << (31 - __builtin_clz((unsigned)value));
}

/* The rank `distance` places to the right, where -size <= distance <= size. */
static inline int sched_peer(const struct sched_engine *self, int distance)
{
    int peer = self->rank + distance;

    if (peer < 0)
        return peer + self->size;
    return peer < self->size ? peer : peer - self->size;
}

/* A rank's place in the binomial tree. Its children are the powers of two below `ranks` away. */
struct sched_branch {
    int parent; /* SCHED_NOBODY at the root */
    int ranks;  /* in its subtree, which is the ranks from it to the right */
};

static inline struct sched_branch sched_branch(const struct sched_engine *self, int root)
{
    int place = sched_peer(self, -root), span = place & -place;

    if (place == 0)
        return (struct sched_branch){SCHED_NOBODY, self->size};
    return (struct sched_branch){sched_peer(self, -span),
                                 span < self->size - place ? span : self->size - place};
}

/* The call's own block, or an even share of whole elements if the collective has no blocks. */
struct core_block sched_block(const struct sched_engine *self, const struct core_call *call,
                              int rank);

/* Makes `scratch` at least this large. Its contents are lost. */
int sched_reserve(struct sched_engine *self, size_t bytes);

/* Tells the link of a user's buffer that transfers will use until the call ends. */
void sched_pin(struct sched_engine *self, const void *buffer, size_t bytes, enum core_pin use);

/* Each starts a bare transfer. One of no bytes is done at once, as both ends know that it is empty.
 */
int sched_send(struct sched_engine *self, struct core_transfer *transfer, int peer,
               const void *buffer, size_t bytes);
int sched_recv(struct sched_engine *self, struct core_transfer *transfer, int peer, void *buffer,
               size_t bytes);

int sched_await(struct sched_engine *self, const struct core_transfer *transfer);
int sched_await_all(struct sched_engine *self, const struct core_transfer *transfers, int count);

/* The outgoing frame may go to several peers, and must stay until all those transfers are done. */
void sched_fill_frame(struct sched_engine *self, const void *payload, size_t bytes);
int sched_send_frame(struct sched_engine *self, struct core_transfer transfers[2], int to,
                     const void *payload);

/* Waits for the incoming frame, and fails if it belongs to another call. Its payload is next. */
int sched_take_frame(struct sched_engine *self, int from);
int sched_take_payload(struct sched_engine *self, int from, void *buffer, size_t bytes);

/* Sends and receives a frame at once, even an empty one, and waits for both. Either peer may be
 * SCHED_NOBODY. Once there is dissent, no payload is sent or kept. */
int sched_swap(struct sched_engine *self, int to, const void *send, size_t send_bytes, int from,
               void *recv, size_t recv_bytes);

static inline int sched_give(struct sched_engine *self, int to, const void *buffer, size_t bytes)
{
    return sched_swap(self, to, buffer, bytes, SCHED_NOBODY, NULL, 0);
}

static inline int sched_take(struct sched_engine *self, int from, void *buffer, size_t bytes)
{
    return sched_swap(self, SCHED_NOBODY, NULL, 0, from, buffer, bytes);
}

/* What a schedule gives once every rank has heard of every other. */
static inline int sched_verdict(const struct sched_engine *self, int status)
{
    return status == CORE_OK && core_ledger_has_dissent(self->engine.ledger) ? CORE_ERR_LENGTHS
                                                                             : status;
}
