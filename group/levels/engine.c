/* The engine between hosts: its offers, and its failures. */
#include "group/levels/edges.h"

#include "core/settings.h"

#include <stdlib.h>

/* X(collective, its function). These need only the two levels. */
#define STAGED(X)                                     \
    X(CORE_ALLREDUCE, group_levels_allreduce)         \
    X(CORE_BCAST, group_levels_bcast)                 \
    X(CORE_BARRIER, group_levels_barrier)             \
    X(CORE_REDUCE_SCATTER, group_levels_blocks)       \
    X(CORE_REDUCE_SCATTER_BLOCK, group_levels_blocks) \
    X(CORE_ALLGATHER, group_levels_blocks)            \
    X(CORE_REDUCE, group_levels_reduce)               \
    X(CORE_ALLGATHERV, group_levels_blocks)

#define POSTED(X)                                    \
    X(CORE_ALLTOALL, group_levels_alltoall)          \
    X(CORE_ALLTOALLV, group_levels_alltoallv)        \
    X(CORE_ALLTOALLW, group_levels_alltoallv)        \
    X(CORE_GATHER, group_levels_gather)              \
    X(CORE_GATHERV, group_levels_direct)             \
    X(CORE_SCATTER, group_levels_scatter)            \
    X(CORE_SCATTERV, group_levels_direct)            \
    X(CORE_SCAN, group_levels_scan)                  \
    X(CORE_EXSCAN, group_levels_scan)                \
    X(CORE_NEIGHBOR_ALLGATHER, group_levels_direct)  \
    X(CORE_NEIGHBOR_ALLGATHERV, group_levels_direct) \
    X(CORE_NEIGHBOR_ALLTOALL, group_levels_direct)   \
    X(CORE_NEIGHBOR_ALLTOALLV, group_levels_direct)  \
    X(CORE_NEIGHBOR_ALLTOALLW, group_levels_direct)

#define FUNCTION(coll, function) [coll] = (function),
static int (*const staged[CORE_COLL_COUNT])(struct levels *self) = {STAGED(FUNCTION)};
static levels_posted_fn *const posted[CORE_COLL_COUNT] = {POSTED(FUNCTION)};

struct host_watch {
    struct core_watch watch;
    struct core_engine *inside;
};

static int check_host(struct core_watch *watch, const struct core_wait *wait, uint64_t waited_ns)
{
    const struct core_engine *inside = ((struct host_watch *)watch)->inside;

    (void)wait, (void)waited_ns;
    return inside->ops->check_peers ? inside->ops->check_peers(inside) : CORE_OK;
}

static struct levels_round *round_of(const struct sched_lookout *lookout)
{
    return ((const struct levels *)lookout->engine)->post.round;
}

static void plead(struct sched_lookout *lookout)
{
    if (round_of(lookout))
        levels_round_plead(round_of(lookout), lookout);
}

static void heed(struct sched_lookout *lookout, int rank)
{
    if (round_of(lookout))
        levels_round_heed(round_of(lookout), rank);
}

static int run_posted(struct levels *self, levels_posted_fn *function)
{
    struct levels_round round;
    int status = function == group_levels_direct ? CORE_OK : group_levels_find_hosts(self);

    self->keeps_hosts |=
        self->hosts && (core_coll_has_root(self->call->coll) || core_coll_scans(self->call->coll));
    if (status == CORE_OK && (status = levels_round_open(&self->post, &round)) == CORE_OK)
        status = levels_round_close(&round, function(self, &round));
    return status;
}

static int run_call(struct levels *self, const struct core_call *call)
{
    if (self->roster->widest == 1 && self->team->ops->offers[call->coll].run)
        return core_engine_run(self->team, call);
    self->call = call;
    if (!staged[call->coll])
        return run_posted(self, posted[call->coll]);

    int status = staged[call->coll](self);

    if (self->team && !core_status_is_in_step(status))
        sched_abort(self->team, status);
    if (self->team)
        sched_drop_pins(self->team);
    return status;
}

/* A failure reaches this host's ranks through their shared memory, and the others through the
 * lookout or their leaders' link. */
static int run(struct core_engine *engine, const struct core_call *call)
{
    struct levels *self = (struct levels *)engine;
    struct host_watch watch = {{.check = check_host}, self->inside};

    if (CORE_UNLIKELY(self->status != CORE_OK))
        return core_ledger_refuse(engine->ledger);
    core_watch_push(&watch.watch);
    sched_lookout_begin(&self->lookout);

    int status = run_call(self, call);

    sched_lookout_end(&self->lookout);
    core_watch_pop(&watch.watch);
    if (self->hosts && !self->keeps_hosts) {
        free(self->hosts);
        self->hosts = NULL;
    }
    if (!core_status_is_in_step(status)) {
        self->status = core_ledger_fail(engine->ledger, status);
        sched_lookout_spread(&self->lookout, status);
    }
    return status;
}

static void close_engine(struct core_engine *engine)
{
    struct levels *self = (struct levels *)engine;
    struct core_link *post = self->post.link;

    /* Messages may still come to these. */
    if (self->team && self->status != CORE_OK)
        sched_abort(self->team, self->status);
    if (post && self->status != CORE_OK)
        post->ops->abort(post);
    if (post)
        post->ops->close(post);
    core_engine_close(&self->team);
    core_engine_close(&self->inside);
    sched_lookout_close(&self->lookout);
    free(self->hosts);
    free(self->scratch);
    free(self);
}

int group_levels_open(const struct group_levels_parts *parts, struct core_engine **out_engine)
{
#define OFFER(coll, function) [coll] = {.run = run},
    static const struct core_engine_ops some_ops = {{STAGED(OFFER)}, .close = close_engine},
                                        all_ops = {{STAGED(OFFER) POSTED(OFFER)},
                                                   .close = close_engine};
    const struct group_roster *roster = parts->roster;
    struct core_ledger *ledger = (parts->inside->ledger ? parts->inside : parts->between)->ledger;
    size_t hosts = (size_t)roster->host_count;
    struct levels *self = malloc(sizeof *self);

    if (!self)
        return core_fail(CORE_ERR_MEMORY, "out of memory in set-up of %zu hosts", hosts);
    *self = (struct levels){
        .engine = {parts->post ? &all_ops : &some_ops, ledger},
        .inside = parts->inside,
        .between = roster->local_rank == 0 ? parts->between : NULL,
        .team = parts->between,
        .leader_count = parts->leader_count,
        .post = {parts->post, &self->engine, roster,
                 .id = parts->post ? parts->everyone->coord->id : 0},
        .habits = parts->habits,
        .roster = roster,
        .rank = roster->rank,
        .size = roster->size,
        .host = roster->host,
        /* Two chunks for each step of the leaders' ring, so that it has something to overlap. */
        .round_bytes =
            core_min(2 * core_settings.chunk_bytes * (hosts - 1), LEVELS_MAX_ROUND_BYTES),
    };

    int status = sched_lookout_open(&self->lookout, &self->engine, parts->everyone);

    if (status != CORE_OK) {
        free(self);
        return status;
    }
    self->lookout.on_long_wait = plead;
    self->lookout.on_plea = heed;
    ledger->history->rank = roster->rank;
    if (self->team)
        self->team->ledger = ledger;
    *out_engine = &self->engine;
    return CORE_OK;
}
