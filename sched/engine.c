/* The schedule engine: picks a call's schedule, and connects the ranks that it needs. */
#include "sched/steps.h"

#include "core/bcast.h"

#include <stdlib.h>
#include <sys/mman.h>

/* X(collective, its schedule in each shape) */
#define OFFERS(X)                                                                               \
    X(CORE_ALLREDUCE, sched_tree_allreduce, sched_halving_allreduce, sched_ring_all)            \
    X(CORE_BCAST, NULL, sched_halving_bcast, sched_ring_bcast)                                  \
    X(CORE_BARRIER, sched_tree_barrier, NULL, NULL)                                             \
    X(CORE_REDUCE_SCATTER, NULL, sched_halving_reduce_scatter, sched_ring_reduce_scatter)       \
    X(CORE_REDUCE_SCATTER_BLOCK, NULL, sched_halving_reduce_scatter, sched_ring_reduce_scatter) \
    X(CORE_ALLGATHER, sched_tree_compare, sched_halving_allgather, sched_ring_all)              \
    X(CORE_REDUCE, sched_tree_reduce, sched_halving_reduce, sched_ring_reduce)                  \
    X(CORE_ALLGATHERV, sched_tree_compare, sched_halving_allgather, sched_ring_all)             \
    X(CORE_ALLTOALL, sched_tree_compare, sched_relay_alltoall, sched_ring_alltoall)

#define SCHEDULES(coll, tree, halving, ring) [coll] = {tree, halving, ring},
static sched_fn *const schedules[CORE_COLL_COUNT][SCHED_SHAPE_RING + 1] = {OFFERS(SCHEDULES)};

static bool is_one_digit(int distance, int radix)
{
    while (distance % radix == 0)
        distance /= radix;
    return distance < radix;
}

static enum sched_reach reach_of(int distance, int size)
{
    if (distance == 1 || size - distance == 1)
        return SCHED_REACH_NEIGHBOURS;
    if (is_one_digit(distance, sched_radix(size)) ||
        is_one_digit(size - distance, sched_radix(size)))
        return SCHED_REACH_POWERS;
    return SCHED_REACH_ALL;
}

static int extend_reach(struct core_link *link, enum sched_reach reach)
{
    int *peers = malloc((size_t)link->size * sizeof *peers), count = 0;

    if (!peers)
        return core_fail(CORE_ERR_MEMORY, "out of memory in connecting %d ranks", link->size);
    for (int distance = 1; distance < link->size; distance++) {
        enum sched_reach needed = reach_of(distance, link->size);

        if ((int)needed > link->reach && needed <= reach)
            peers[count++] = (link->rank + distance) % link->size;
    }
    int status = count ? link->ops->connect(link, peers, count) : CORE_OK;

    link->reach = (int)reach;
    free(peers);
    return status;
}

static int reach(struct core_link *link, enum sched_reach wanted)
{
    return CORE_UNLIKELY((int)wanted > link->reach && link->ops->connect)
               ? extend_reach(link, wanted)
               : CORE_OK;
}

int sched_connect(struct core_link *link)
{
    return reach(link, SCHED_REACH_POWERS);
}

static void unpin(struct core_link *link)
{
    if (link->ops->unpin) {
        link->ops->unpin(link, CORE_PIN_SOURCE);
        link->ops->unpin(link, CORE_PIN_TARGET);
    }
}

void sched_hold_pin(struct core_engine *engine, const void *buffer, size_t bytes, enum core_pin use)
{
    struct sched_engine *self = (struct sched_engine *)engine;

    self->holds_pins = false;
    sched_pin(self, buffer, bytes, use);
    self->holds_pins = true;
}

void sched_drop_pins(struct core_engine *engine)
{
    struct sched_engine *self = (struct sched_engine *)engine;

    if (self->holds_pins)
        unpin(self->link);
    self->holds_pins = false;
}

/* The link must let go of the buffers before the call returns. */
static int settle(struct sched_engine *self, int status)
{
    self->link = self->last_link;
    if (!core_status_is_in_step(status))
        sched_abort(&self->engine, status);
    free(self->lists);
    self->lists = NULL;
    if (!self->holds_pins)
        unpin(self->link);
    return status;
}

/* The root's length comes down the tree, and chooses the shape. */
static int run_bcast(struct sched_engine *self, const struct core_call *call)
{
    struct core_call whole;

    self->link = self->first_link;
    int status = sched_tree_bcast_listen(self, call);

    if (status != CORE_OK || (status = core_bcast_adopt(call, self->lengths, &whole)) != CORE_OK)
        return settle(self, status);

    enum sched_shape shape = sched_shape_for(self->limits[CORE_BCAST], whole.bytes);
    status = sched_tree_bcast_relay(self, &whole, shape == SCHED_SHAPE_TREE);
    self->link = self->last_link;
    if (status == CORE_OK && shape != SCHED_SHAPE_TREE)
        status = schedules[CORE_BCAST][shape](self, &whole);
    return core_bcast_conclude(self->engine.ledger, call, &whole, settle(self, status));
}

static int run_other(struct sched_engine *self, const struct core_call *call)
{
    enum sched_shape shape = sched_shape_for(self->limits[call->coll], call->bytes);
    int status = CORE_OK;

    self->lengths = core_coll_swaps_blocks(call->coll) ? self->engine.ledger->lengths : 0;
    if (core_coll_is_to_root(call->coll) && call->bytes <= CORE_EAGER_BYTES)
        self->link = self->first_link;
    if (shape == SCHED_SHAPE_RING && !core_coll_is_to_root(call->coll))
        status = sched_tree_compare(self, call);
    if (status == CORE_OK && shape == SCHED_SHAPE_RING && call->coll == CORE_ALLTOALL) {
        self->link = self->first_link;
        status = reach(self->link, SCHED_REACH_ALL);
    }
    return settle(self, status == CORE_OK ? schedules[call->coll][shape](self, call) : status);
}

static int run(struct core_engine *engine, const struct core_call *call)
{
    struct sched_engine *self = (struct sched_engine *)engine;

    if (CORE_UNLIKELY(self->status != CORE_OK))
        return core_ledger_refuse(self->engine.ledger);
    if (self->size == 1)
        return core_engine_run(&core_engine_alone, call);

    int status = sched_connect(self->link);
    if (status != CORE_OK)
        return settle(self, status);
    return call->coll == CORE_BCAST ? run_bcast(self, call) : run_other(self, call);
}

void sched_abort(struct core_engine *engine, int status)
{
    struct sched_engine *self = (struct sched_engine *)engine;

    if (self->status != CORE_OK)
        return;
    self->status = core_ledger_fail(self->engine.ledger, status);
    sched_lookout_spread(&self->lookout, status);
    if (self->first_link->ops->abort)
        self->first_link->ops->abort(self->first_link);
    if (self->last_link != self->first_link && self->last_link->ops->abort)
        self->last_link->ops->abort(self->last_link);
}

void sched_add_link(struct core_engine *engine, struct core_link *link)
{
    struct sched_engine *self = (struct sched_engine *)engine;

    link->small_bytes = self->link->small_bytes;
    self->link = self->last_link = link;
    if (self->scratch)
        sched_pin(self, self->scratch, self->scratch_bytes, CORE_PIN_SCRATCH);
}

static void close_engine(struct core_engine *engine)
{
    struct sched_engine *self = (struct sched_engine *)engine;

    if (self->last_link != self->first_link)
        self->last_link->ops->close(self->last_link);
    self->first_link->ops->close(self->first_link);
    sched_lookout_close(&self->lookout);
    if (self->scratch)
        munmap(self->scratch, self->scratch_bytes);
    for (int i = 0; i < SCHED_MAX_LEGS; i++) {
        free(self->refuse[i]);
        free(self->outgoing[i]);
        free(self->incoming[i]);
    }
    free(self);
}

static int make_frames(struct sched_engine *self)
{
    self->rider_bytes = core_link_rider_bytes(self->link);

    size_t bytes = sizeof(struct sched_frame) + self->rider_bytes;

    for (int i = 0; i < SCHED_MAX_LEGS && i < self->size - 1; i++)
        if (!(self->outgoing[i] = malloc(bytes)) || !(self->incoming[i] = malloc(bytes)))
            return core_fail(CORE_ERR_MEMORY, "out of memory for the schedules");
    return CORE_OK;
}

int sched_open(struct core_link *link, const struct core_team *team,
               struct core_engine **out_engine)
{
#define OFFER(coll, ...) [coll] = {.run = run},
    static const struct core_engine_ops ops = {{OFFERS(OFFER)}, .close = close_engine};
    struct sched_engine *self = calloc(1, sizeof *self);

    if (!self) {
        link->ops->close(link);
        return core_fail(CORE_ERR_MEMORY, "out of memory for the schedules");
    }
    self->engine = (struct core_engine){&ops, &self->ledger};
    self->ledger.history = &self->history;
    self->history.rank = team ? core_team_member(team, link->rank) : link->rank;
    self->link = self->first_link = self->last_link = link;
    self->rank = link->rank;
    self->size = link->size;
    for (enum core_coll coll = 0; coll < CORE_COLL_COUNT; coll++)
        self->limits[coll] = sched_limits_for(link, coll);

    int status = make_frames(self);
    if (status == CORE_OK)
        status = sched_lookout_open(&self->lookout, &self->engine, team);
    if (status == CORE_OK)
        *out_engine = &self->engine;
    else
        close_engine(&self->engine);
    return status;
}
