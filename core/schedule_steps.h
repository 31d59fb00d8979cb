/* What the files of the schedule engine share: its state, and the steps that schedules are made of.
 */
#pragma once

#include "core/schedule.h"
#include "core/wait.h"

/* Filling a chain should take no more than this part of the time that its data takes. */
#define CORE_CHAIN_FILL_SHARE 4

/* Whom a schedule talks to. Each includes those before it. */
enum core_reach {
    CORE_REACH_NEIGHBOURS,
    CORE_REACH_POWERS, /* the ranks a power of two away, in both directions */
    CORE_REACH_ALL,
};

enum { CORE_NOBODY = -1 };

/* Of core/schedule_frame.c. */
struct core_frame {
    struct core_excerpt excerpt;
    uint32_t news;
    uint64_t lengths; /* those of the ledger; in a Bcast, the root's length */
    uint64_t bytes;   /* of the payload */
    char payload[];
};

/* Of core/schedule_lookout.c. */
struct core_note {
    struct core_excerpt excerpt;
    uint32_t group;
    int32_t failure;
    char failure_text[CORE_MESSAGE_BYTES];
};

struct core_lookout {
    struct core_watch watch;
    struct core_coord *coord; /* NULL if it carries no notes */
    const int *job_ranks;     /* of the link's ranks; NULL if they are the same */
    int *own_list;
    uint64_t note_due_ns, listening_due_ns;
    struct core_note failed; /* the first that told of a failure, if one has */
};

struct core_schedule {
    struct core_engine engine;
    struct core_link *link;                   /* the one in use */
    struct core_link *first_link, *last_link; /* mostly the same */
    int rank, size;
    enum core_reach reach;
    int status;                /* of the failure that left this rank out of step */
    struct core_ledger ledger; /* use `engine.ledger`, which may be another engine's */
    uint64_t lengths;          /* for the current call's frames */
    size_t rider_bytes;        /* the most that a frame holds; equal on all ranks */
    struct core_frame *outgoing, *incoming;
    void *refuse; /* takes a payload that nobody wants */
    struct core_lookout lookout;
    struct core_history history;
    char *scratch;
    size_t scratch_bytes;
    struct core_plan plans[CORE_COLL_COUNT];
    struct core_transfer sends[CORE_MAX_INFLIGHT], recvs[CORE_MAX_INFLIGHT];
    size_t *edges; /* during a halving schedule, size + 1 of them: where its blocks begin */
};

typedef int core_schedule_fn(struct core_schedule *self, const struct core_call *call);

core_schedule_fn core_tree_barrier, core_tree_allreduce, core_tree_reduce, core_tree_compare;
core_schedule_fn core_halving_allreduce, core_halving_bcast, core_halving_reduce,
    core_halving_reduce_scatter, core_halving_allgather, core_halving_alltoall,
    core_halving_gather_and_reduce;
core_schedule_fn core_ring_bcast, core_ring_reduce, core_ring_reduce_scatter, core_ring_all,
    core_ring_alltoall;

/* The steps of a Bcast's binomial tree. The first learns the root's length. The second takes the
 * data, and passes it on, only if it `carries`. */
int core_tree_bcast_listen(struct core_schedule *self, const struct core_call *call);
int core_tree_bcast_relay(struct core_schedule *self, const struct core_call *whole, bool carries);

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
    int parent; /* CORE_NOBODY at the root */
    int ranks;  /* in its subtree, which is the ranks from it to the right */
};

static inline struct core_branch core_schedule_branch(const struct core_schedule *self, int root)
{
    int place = core_schedule_peer(self, -root), span = place & -place;

    if (place == 0)
        return (struct core_branch){CORE_NOBODY, self->size};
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

/* Each starts a bare transfer. One of no bytes is done at once, as both ends know that it is empty.
 */
int core_schedule_send(struct core_schedule *self, struct core_transfer *transfer, int peer,
                       const void *buffer, size_t bytes);
int core_schedule_recv(struct core_schedule *self, struct core_transfer *transfer, int peer,
                       void *buffer, size_t bytes);

int core_schedule_await(struct core_schedule *self, const struct core_transfer *transfer);
int core_schedule_await_all(struct core_schedule *self, const struct core_transfer *transfers,
                            int count);

/* The outgoing frame may go to several peers, and must stay until all those transfers are done. */
void core_schedule_fill_frame(struct core_schedule *self, const void *payload, size_t bytes);
int core_schedule_send_frame(struct core_schedule *self, struct core_transfer transfers[2], int to,
                             const void *payload);

/* Waits for the incoming frame, and fails if it belongs to another call. Its payload is next. */
int core_schedule_take_frame(struct core_schedule *self, int from);
int core_schedule_take_payload(struct core_schedule *self, int from, void *buffer, size_t bytes);

/* Sends and receives a frame at once, even an empty one, and waits for both. Either peer may be
 * CORE_NOBODY. Once there is dissent, no payload is sent or kept. */
int core_schedule_swap(struct core_schedule *self, int to, const void *send, size_t send_bytes,
                       int from, void *recv, size_t recv_bytes);

static inline int core_schedule_give(struct core_schedule *self, int to, const void *buffer,
                                     size_t bytes)
{
    return core_schedule_swap(self, to, buffer, bytes, CORE_NOBODY, NULL, 0);
}

static inline int core_schedule_take(struct core_schedule *self, int from, void *buffer,
                                     size_t bytes)
{
    return core_schedule_swap(self, CORE_NOBODY, NULL, 0, from, buffer, bytes);
}

/* What a schedule gives once every rank has heard of every other. */
static inline int core_schedule_verdict(const struct core_schedule *self, int status)
{
    return status == CORE_OK && core_ledger_has_dissent(self->engine.ledger) ? CORE_ERR_LENGTHS
                                                                             : status;
}

/* The lookout watches between `begin` and `end`. */
int core_lookout_open(struct core_schedule *self, const struct core_team *team);
void core_lookout_begin(struct core_schedule *self);
void core_lookout_end(struct core_schedule *self);
void core_lookout_spread(struct core_schedule *self, int status);
void core_lookout_close(struct core_schedule *self);
