/* What the files of the schedule engine share: its state, and the steps that schedules are made of.
 */
#pragma once

#include "sched/lookout.h"
#include "sched/pattern.h"
#include "sched/sched.h"

/* Filling a chain should take no more than this part of the time that its data takes. */
#define SCHED_CHAIN_FILL_SHARE 4

/* Whom a schedule talks to. Each includes those before it. A link's `reach` is one of these. */
enum sched_reach {
    SCHED_REACH_NEIGHBOURS,
    SCHED_REACH_POWERS, /* the ranks whose distance, either way, has one digit in the radix */
    SCHED_REACH_ALL,
};

enum { SCHED_NOBODY = -1 };

/* Beyond this, a kernel call for each rank costs more than the step that gathering saves. */
enum { SCHED_MAX_GATHER_RANKS = 64 };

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
    struct sched_frame *outgoing[SCHED_MAX_LEGS], *incoming[SCHED_MAX_LEGS];
    void *refuse[SCHED_MAX_LEGS]; /* each takes a payload that nobody wants */
    struct sched_lookout lookout;
    struct core_history history;
    char *scratch;
    size_t scratch_bytes;
    struct sched_limits limits[CORE_COLL_COUNT];
    struct core_transfer sends[CORE_MAX_INFLIGHT], recvs[CORE_MAX_INFLIGHT];
    void *lists; /* of the current call */
};

typedef int sched_fn(struct sched_engine *self, const struct core_call *call);

sched_fn sched_tree_barrier, sched_tree_allreduce, sched_tree_reduce, sched_tree_compare;
sched_fn sched_halving_allreduce, sched_halving_bcast, sched_halving_reduce,
    sched_halving_reduce_scatter, sched_halving_allgather, sched_halving_gather_and_reduce;
sched_fn sched_relay_alltoall;
sched_fn sched_ring_bcast, sched_ring_reduce, sched_ring_reduce_scatter, sched_ring_all,
    sched_ring_alltoall;

/* The steps of a Bcast's tree. The first learns the root's length. The second takes the
 * data, and passes it on, only if it `carries`. */
int sched_tree_bcast_listen(struct sched_engine *self, const struct core_call *call);
int sched_tree_bcast_relay(struct sched_engine *self, const struct core_call *whole, bool carries);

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

/* A rank's place in a tree. Its children are less than `ranks` away, at up to radix - 1 multiples
 * of `stride` and of each lower power of the radix. */
struct sched_branch {
    int parent; /* SCHED_NOBODY at the root */
    int ranks;  /* in its subtree, which is the ranks from it to the right */
    int stride; /* 0 in a leaf */
};

struct sched_branch sched_branch(const struct sched_engine *self, int root, int radix);

static inline int sched_branch_children(struct sched_branch branch, int stride, int radix)
{
    return radix * stride < branch.ranks ? radix - 1 : (branch.ranks - 1) / stride;
}

/* A call's own blocks, or even shares of whole elements if the collective has none. */
struct sched_blocks {
    const struct core_block *list;
    size_t share_bytes;
    size_t extra_bytes, extra_count; /* the first few shares are longer */
};

struct sched_blocks sched_blocks_of(const struct sched_engine *self, const struct core_call *call);

static inline struct core_block sched_block(const struct sched_blocks *blocks, int rank)
{
    size_t index = (size_t)rank, extras = core_min(index, blocks->extra_count);

    if (blocks->list)
        return blocks->list[rank];
    return (struct core_block){
        (ptrdiff_t)(index * blocks->share_bytes + extras * blocks->extra_bytes),
        blocks->share_bytes + (index < blocks->extra_count ? blocks->extra_bytes : 0)};
}

/* Makes `scratch` at least this large. Its contents are lost. */
int sched_reserve(struct sched_engine *self, size_t bytes);

/* Makes `lists`, with so much for each rank and for one more, until the call ends. */
int sched_make_lists(struct sched_engine *self, size_t item_bytes);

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

static inline bool sched_rides(const struct sched_engine *self, size_t bytes)
{
    return bytes <= self->rider_bytes;
}

/* A frame may go to several peers, and must stay until all those transfers are done. A payload that
 * does not ride is the caller's to send after it. */
void sched_fill_frame(const struct sched_engine *self, const void *payload, size_t bytes,
                      struct sched_frame *out_frame);
int sched_send_frame(struct sched_engine *self, struct core_transfer *transfer, int to,
                     const struct sched_frame *frame);

/* Waits for the first incoming frame, and fails if it belongs to another call. */
int sched_take_frame(struct sched_engine *self, int from);

struct sched_swap {
    int to, from;
    const void *send;
    void *recv;
    size_t send_bytes, recv_bytes;
    bool may_stay; /* in its frame, to which `recv` then points, until the next swap */
};

/* Makes the swaps at once, and waits for all. */
typedef int sched_swap_fn(struct sched_engine *self, struct sched_swap *swaps, int count);

/* Up to a round's legs, in frames, even empty ones. In a single swap, either peer may be
 * SCHED_NOBODY. Once there is dissent, no payload is sent or kept. */
sched_swap_fn sched_swap_all;

/* For a rank that knows that its peers are in this call, and will expect no frame. */
sched_swap_fn sched_swap_bare;

static inline int sched_give(struct sched_engine *self, int to, const void *buffer, size_t bytes)
{
    return sched_swap_all(
        self, &(struct sched_swap){to, SCHED_NOBODY, .send = buffer, .send_bytes = bytes}, 1);
}

static inline int sched_take(struct sched_engine *self, int from, void *buffer, size_t bytes)
{
    return sched_swap_all(
        self, &(struct sched_swap){SCHED_NOBODY, from, .recv = buffer, .recv_bytes = bytes}, 1);
}

/* What a schedule gives once every rank has heard of every other. */
static inline int sched_verdict(const struct sched_engine *self, int status)
{
    return status == CORE_OK && core_ledger_has_dissent(self->engine.ledger) ? CORE_ERR_LENGTHS
                                                                             : status;
}
