/* A process group: which route a call takes, and running it there. */
#pragma once

#include "core/engine.h"
#include "core/link.h"
#include "core/place.h"
#include "core/route.h"
#include "core/settings.h"
#include "group/levels/levels.h"
#include "group/routes.h"

/* What the floor above chooses for a group. Equal on all ranks. */
struct group_options {
    enum core_engine_choice engine;
    bool is_left_out; /* by the lists of programs, so that `engine` is CORE_CHOICE_MPI */
    /* Whether a call can go to the program's MPI. If not, every route is ours or set-up fails. */
    bool has_stock;
    bool without_rdma; /* unless it is forced */
    struct group_habits habits;
    core_link_open_fn *open_link; /* with stock MPI, the link over it; see mpi/link.h */
    /* Whether this rank's MPI takes GPU buffers in such calls, and may be faster than staging. */
    bool (*stock_suits_gpu)(bool reduces);
};

static inline bool group_link_is_forced(const struct group_options *options)
{
    return options->engine == CORE_CHOICE_RDMA || options->engine == CORE_CHOICE_TCP;
}

/* What the ranks know of the program. A vote can only add to it. */
enum group_gpu_fact {
    GROUP_WORKS_ON_GPU = 1 << 0,
    GROUP_STOCK_MOVES = 1 << 1,   /* and stock MPI suits its buffers there for moves */
    GROUP_STOCK_REDUCES = 1 << 2, /* and for reductions */
    GROUP_PASSES_DEVICE = 1 << 3, /* a collective has been given such a buffer */
    GROUP_OUT_OF_REACH = 1 << 4,  /* one that the host cannot reach */
    GROUP_FACTS = 31,
};

/* How often to ask the ranks. */
struct group_probe {
    uint8_t misses, gap_calls;
};

/* Whether a call falls in the gap between two votes, which it then shortens by `calls`. */
CORE_INLINE bool group_probe_skips(struct group_probe *probe, size_t calls)
{
    if (probe->gap_calls < calls)
        return false;
    probe->gap_calls = (uint8_t)(probe->gap_calls - calls);
    return true;
}

/* What group/device/ has learnt. Equal on all ranks. */
struct group_gpu {
    bool is_present;
    bool only_stages;  /* the GPU routes have failed */
    bool has_enqueued; /* a call has returned with its work still on a stream */
    uint8_t facts;
    struct group_probes {
        struct group_probe census, small_reductions, large_reductions, moves[CORE_COLL_COUNT];
    } probes;
};

/* Where a collective's calls on host buffers go. Equal on all ranks. */
struct group_slot {
    core_run_fn *run; /* takes the group's `front`; NULL on a route to stock MPI */
    struct core_route route;
};

struct group {
    int rank, size;
    struct core_engine *front;  /* `engine`, or `guards` */
    struct core_engine *engine; /* for host buffers; NULL until set-up, or if that fell back */
    struct core_ledger *ledger; /* the engine's; NULL without one, or in a group of one rank */
    struct group_routes *rules; /* of PGSHIM_ROUTES, for this group's shape; usually NULL */

    bool is_unsettled;      /* it has yet to be set up, or to connect */
    bool is_racing;         /* with stock MPI; see group/race.h */
    bool is_without_fabric; /* it has one rank a host, and the job has no RDMA */
    struct group_slot slots[CORE_COLL_COUNT];
    struct core_engine guards; /* stands before the engine for a guard, or to relay */
    struct core_coord *coord;
    const struct group_options *options;
    struct group_roster *roster; /* NULL until set-up needs it */
    struct core_place *places;   /* of each rank, in a group without MPI */
    struct core_engine *between; /* within `engine`: the leaders', if this rank is one */
    struct core_link *mpi_link;  /* within that */
    struct group_race *race;     /* NULL until its first call */
    unsigned calls_to_connect;   /* 0 if it is not going to */
    struct group_gpu gpu;
    struct group_device *device; /* for the GPU routes; NULL until their first use */
};

/* Local and cheap. The coordinator and the options must outlive the group. */
void group_init(struct group *group, struct core_coord *coord, const struct group_options *options);

/* Never waits for a peer. */
void group_close(struct group *group);

/* Collective, for a group without MPI. Opens the engines and fills the slots. For one with it, see
 * group/job.h. */
int group_setup(struct group *group);

/* Fills every slot: with the engine's offer, unless the route or a setting says otherwise. */
void group_set_route(struct group *group, struct core_route route);

/* The same for good, in place of set-up. */
void group_leave_to_stock(struct group *group, enum core_reason reason);

CORE_INLINE bool group_runs_on(const struct group *group, enum core_coll coll,
                               enum core_engine_id engine)
{
    return group->slots[coll].route.engine == engine;
}

/* Whether no call of this collective can be ours any more. */
CORE_INLINE bool group_is_left_to_stock(const struct group *group, enum core_coll coll)
{
    return group->slots[coll].route.reason > CORE_REASON_BEFORE_SETUP;
}

/* An engine that was asked for keeps the calls on GPU buffers, and so does PGSHIM_VERIFY. */
CORE_INLINE bool group_may_leave_gpu(const struct group *group)
{
    return group->options->engine == CORE_CHOICE_AUTO && !core_settings.verify;
}

/* Whether stock MPI gets the blocking ones that take no GPU route. */
CORE_INLINE bool group_leaves_gpu_to_stock(const struct group *group, enum core_coll coll)
{
    if (core_coll_reduces(coll) && core_settings.reproducible)
        return false;
    return group->gpu.facts & (core_coll_reduces(coll) ? GROUP_STOCK_REDUCES : GROUP_STOCK_MOVES) &&
           group_may_leave_gpu(group);
}

static inline bool group_is_verified(const struct group *group)
{
    return core_settings.verify && group->size > 1 && group->options->has_stock;
}

/* Whether a call of a collective that is ours may have a `mover`. */
static inline bool group_packs_in_chunks(const struct group *group, enum core_coll coll)
{
    return !group_is_verified(group) &&
           (core_coll_has_edges(coll) || group->engine->ops->offers[coll].packs_in_chunks);
}

/* What both kinds of set-up do. The first is collective: the schedules over one kind of link, or
 * NULL for a rank outside the team. The last logs the outcome. */
int group_open_schedule(const struct core_team *team, core_link_open_fn *open_link,
                        struct core_engine **out_engine);
int group_fail_without_shm(const struct group *group);
void group_announce(const struct group *group, struct core_route route, int status);

/* Every rank brings each of the program's calls here once, before any other step of it. `flags` are
 * those of its claim. */
CORE_INLINE void group_enter(struct group *group, const struct core_call *call, unsigned flags)
{
    if (CORE_LIKELY(group->ledger))
        core_ledger_enter(group->ledger, call, group->size, flags);
}

/* How much of its buffer a receiver's Bcast has left alone, because the root sent less. */
static inline size_t group_unfilled_bytes(const struct group *group, const struct core_call *call)
{
    bool has_received = call->coll == CORE_BCAST && call->root != group->rank;

    return has_received ? call->bytes - core_min(group->ledger->root_bytes, call->bytes) : 0;
}

/* Straight on the engine, for a step of our own that no guard need look at. */
static inline int group_run_bare(struct group *group, const struct core_call *call)
{
    return core_engine_run(group->engine, call);
}

/* Runs a call on host buffers whose route is not stock. */
CORE_INLINE int group_run(struct group *group, const struct core_call *call)
{
    return group->slots[call->coll].run(group->front, call);
}
