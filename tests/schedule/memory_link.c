#include "tests/schedule/memory_link.h"

#include "sched/steps.h"
#include "tests/schedule/trial.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

enum { STACK_BYTES = 128 << 10, MAX_IDLE_SWEEPS = 4 * CORE_MAX_INFLIGHT };

struct message {
    struct message *next;
    int from, to;
    struct core_transfer *send, *recv; /* `send` is NULL if buffered, `recv` once it has arrived */
    size_t steps, bytes;
    char buffered[];
};

struct rank {
    struct core_link link;
    struct memory_counts counts;
    ucontext_t context;
    bool *connected;
    struct core_transfer *recvs; /* unmatched */
    struct message *inbox;       /* unmatched */
    struct message *held;        /* behind an earlier send */
    size_t pins[CORE_PIN_COUNT];
    bool sending, closed;
};

static struct {
    struct memory_options options;
    void (*body)(struct core_link *link, void *context);
    void *context;
    ucontext_t caller;
    struct rank *ranks;
    struct message **matched;
    size_t matched_count;
    int open_count;
    int swept, idle_sweeps; /* the next rank of the sweep; sweeps since a transfer finished */
} world;

static void append(struct message **list, struct message *message)
{
    while (*list)
        list = &(*list)->next;
    message->next = NULL;
    *list = message;
}

static void match(struct message *message, struct core_transfer *recv)
{
    assert(recv->may_be_shorter ? message->bytes <= recv->bytes : message->bytes == recv->bytes);
    size_t data_bytes = message->bytes - (recv->may_be_shorter ? sizeof(struct sched_frame) : 0);
    struct memory_counts *counts = &world.ranks[message->from].counts;

    counts->messages += data_bytes > 0;
    counts->frames += recv->may_be_shorter;
    counts->bytes += data_bytes;
    message->recv = recv;
    world.matched[world.matched_count++] = message;
}

static void deliver(struct message *message)
{
    struct rank *to = &world.ranks[message->to];
    struct core_transfer **recv = &to->recvs;

    while (*recv && (*recv)->peer != message->from)
        recv = &(*recv)->next;
    if (*recv) {
        match(message, *recv);
        *recv = (*recv)->next;
    } else {
        append(&to->inbox, message);
    }
}

static int post_send(struct core_link *link, struct core_transfer *transfer)
{
    struct rank *self = (struct rank *)link;
    bool buffered = world.options.pace == MEMORY_BUFFERED;
    struct message *message = malloc(sizeof *message + (buffered ? transfer->bytes : 0));

    assert(message && transfer->bytes > 0 && self->connected[transfer->peer]);
    *message = (struct message){.from = link->rank,
                                .to = transfer->peer,
                                .send = buffered ? NULL : transfer,
                                .steps = self->counts.steps + 1,
                                .bytes = transfer->bytes};
    if (buffered)
        memcpy(message->buffered, transfer->buffer, transfer->bytes);
    transfer->done = buffered;
    if (self->sending)
        append(&self->held, message);
    else
        deliver(message);
    self->sending = world.options.pace == MEMORY_SERIAL;
    return CORE_OK;
}

static int post_recv(struct core_link *link, struct core_transfer *transfer)
{
    struct rank *self = (struct rank *)link;
    struct message **message = &self->inbox;
    struct core_transfer **last = &self->recvs;

    assert(transfer->bytes > 0 && self->connected[transfer->peer]);
    memset(transfer->buffer, 0xee, transfer->bytes); /* it is the link's from now on */
    while (*message && (*message)->from != transfer->peer)
        message = &(*message)->next;
    if (*message) {
        match(*message, transfer);
        *message = (*message)->next;
        return CORE_OK;
    }
    while (*last)
        last = &(*last)->next;
    transfer->next = NULL;
    *last = transfer;
    return CORE_OK;
}

static int connect_peers(struct core_link *link, const int *peers, int peer_count)
{
    struct rank *self = (struct rank *)link;

    for (int i = 0; i < peer_count; i++) {
        assert(peers[i] != link->rank && !self->connected[peers[i]]);
        self->connected[peers[i]] = true;
        self->counts.peers++;
    }
    return CORE_OK;
}

static void pin(struct core_link *link, const void *buffer, size_t bytes, enum core_pin use)
{
    struct rank *self = (struct rank *)link;

    (void)buffer;
    assert(self->pins[use] == 0);
    self->pins[use] = bytes;
    self->counts.pinned_bytes = self->pins[CORE_PIN_SOURCE] + self->pins[CORE_PIN_TARGET];
}

static void unpin(struct core_link *link, enum core_pin use)
{
    ((struct rank *)link)->pins[use] = 0;
    pin(link, NULL, 0, use);
}

static void close_link(struct core_link *link)
{
    ((struct rank *)link)->closed = true;
    world.open_count--;
}

struct core_engine *memory_open(struct core_link *link, const struct sched_limits *limits)
{
    struct core_engine *engine;
    int status = sched_open(link, NULL, &engine);

    assert(status == CORE_OK);
    for (enum core_coll coll = 0; limits && coll < CORE_COLL_COUNT; coll++) {
        struct sched_limits *own = &((struct sched_engine *)engine)->limits[coll];

        *own = *limits;
        if (core_coll_has_blocks(coll))
            own->tree_bytes = 0;
    }
    return engine;
}

struct memory_counts *memory_counts(struct core_link *link)
{
    return &((struct rank *)link)->counts;
}

/* A message's data arrives, or, some time after that, its sender hears of it. Gives that rank. */
static struct rank *finish_one(void)
{
    size_t index = trial_random(&world.options.seed) % world.matched_count;
    struct message *message = world.matched[index];
    struct rank *rank = &world.ranks[message->recv ? message->to : message->from];
    bool is_over = !message->recv || !message->send;

    if (message->recv) {
        memcpy(message->recv->buffer, message->send ? message->send->buffer : message->buffered,
               message->bytes);
        rank->counts.steps = core_max(rank->counts.steps, message->steps);
        message->recv->done = true;
        message->recv = NULL;
    } else {
        struct message *next = rank->held;

        message->send->done = true;
        rank->sending = next != NULL;
        if (next) {
            rank->held = next->next;
            deliver(next);
        }
    }
    if (is_over) {
        world.matched[index] = world.matched[--world.matched_count];
        free(message);
    }
    return rank;
}

/* Each rank gets a turn in a sweep. Then transfers finish while any can, each waking its rank. */
static struct rank *next_to_run(void)
{
    for (;;) {
        struct rank *rank;

        if (world.swept < world.options.tunings.size) {
            rank = &world.ranks[world.swept++];
        } else if (world.matched_count > 0) {
            rank = finish_one();
            world.idle_sweeps = 0;
        } else if (world.open_count > 0) {
            world.idle_sweeps++;
            assert(world.idle_sweeps < MAX_IDLE_SWEEPS && "deadlock");
            world.swept = 0;
            continue;
        } else {
            return NULL;
        }
        if (!rank->closed)
            return rank;
    }
}

/* Straight from rank to rank, since switching takes most of the tests' time. */
static int progress(struct core_link *link)
{
    struct rank *self = (struct rank *)link, *next = next_to_run();

    if (next != self)
        swapcontext(&self->context, &next->context);
    return CORE_OK;
}

static void run_rank(int rank)
{
    world.body(&world.ranks[rank].link, world.context);
    assert(world.ranks[rank].closed);
}

static void start_rank(int index, char *stack)
{
    static const struct core_link_ops ops = {.connect = connect_peers,
                                             .send = post_send,
                                             .recv = post_recv,
                                             .progress = progress,
                                             .pin = pin,
                                             .unpin = unpin,
                                             .close = close_link};
    struct rank *rank = &world.ranks[index];
    int size = world.options.tunings.size;

    rank->link = world.options.tunings;
    rank->link.ops = &ops;
    rank->link.rank = index;
    rank->connected = calloc((size_t)size, sizeof *rank->connected);
    assert(rank->connected);
    connect_peers(&rank->link, (int[]){(index + 1) % size, (index + size - 1) % size},
                  (size > 1) + (size > 2));
    getcontext(&rank->context);
    rank->context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_BYTES};
    rank->context.uc_link = &world.caller;
    makecontext(&rank->context, (void (*)(void))run_rank, 1, index);
    rank->context.uc_stack.ss_size = 0; /* or ASan clears the stack's shadow at every switch */
}

void memory_run(const struct memory_options *options,
                void (*body)(struct core_link *link, void *context), void *context)
{
    size_t size = (size_t)options->tunings.size;
    char *stacks = malloc(size * STACK_BYTES);

    world.options = *options;
    world.body = body;
    world.context = context;
    world.ranks = calloc(size, sizeof *world.ranks);
    world.matched = calloc(size * 2 * CORE_MAX_INFLIGHT, sizeof *world.matched);
    world.open_count = (int)size;
    world.swept = world.idle_sweeps = 0;
    assert(stacks && world.ranks && world.matched);
    for (size_t i = 0; i < size; i++)
        start_rank((int)i, stacks + i * STACK_BYTES);

    /* Comes back whenever a rank ends. */
    for (struct rank *next; (next = next_to_run());)
        swapcontext(&world.caller, &next->context);
    for (size_t i = 0; i < size; i++) {
        assert(!world.ranks[i].inbox && !world.ranks[i].recvs);
        for (size_t peer = 0; peer < size; peer++)
            assert(world.ranks[i].connected[peer] == world.ranks[peer].connected[i]);
    }
    for (size_t i = 0; i < size; i++)
        free(world.ranks[i].connected);
    free(world.matched);
    free(world.ranks);
    free(stacks);
}
