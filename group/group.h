/* A process group: when it is set up, which route a call takes, and running it there. */
#pragma once

#include "core/engine.h"
#include "core/link.h"
#include "core/place.h"
#include "core/route.h"
#include "core/settings.h"
#include "group/routes.h"

/* What the floor above chooses for a group. Equal on all ranks. */
struct group_options {
    enum core_engine_choice engine;
    /* Whether a call can go to the program's MPI. If not, every route is ours or set-up fails. */
    bool has_stock;
    bool without_rdma; /* unless it is forced */
    /* The link between hosts where RDMA is not to be had, and its routes without and with shm. With
     * a stock `link_route`, a group of one rank a host opens no link. */
    core_link_open_fn *open_link;
    enum core_route link_route, two_level_route;
};

/* What group/device.c has learnt. Equal on all ranks. */
struct group_gpu {
    bool has_looked, is_present;
    bool only_stages;  /* the GPU routes have failed */
    bool has_enqueued; /* a call has returned with its work still on a stream */
    /* For small reductions, large ones and announced ones: how often to ask about the buffers'
     * kind.
     */
    struct group_probe {
        unsigned misses, gap_calls;
    } probes[3];
};

struct group {
    int rank, size;
    /* Of each collective. CORE_STOCK_BEFORE_SETUP until set-up. */
    enum core_route routes[CORE_COLL_COUNT];
    struct core_engine *engine; /* for host buffers; NULL until set-up, or if that fell back */
    struct core_ledger *ledger; /* the engine's; NULL without one, or in a group of one rank */
    uint64_t engine_id;         /* equal on all ranks; 0 if the engine is never to be kept */
    struct group_routes *rules; /* of PGSHIM_ROUTES, for this group's shape; usually NULL */
    bool guarded;               /* some guard is on */
    struct core_coord *coord;
    const struct group_options *options;
    struct core_place *places; /* of each rank; NULL until set-up */
    unsigned early_calls;      /* made before set-up */
    struct group_gpu gpu;
    struct group_device *device; /* for the GPU routes; NULL until their first use */
    void *scratch;
    size_t scratch_bytes;
};

/* Local and cheap. The coordinator and the options must outlive the group. */
void group_init(struct group *group, struct core_coord *coord, const struct group_options *options);

/* Never waits for a peer. */
void group_close(struct group *group);

/* Counts a call that found CORE_STOCK_BEFORE_SETUP, and says whether set-up belongs in it. */
bool group_setup_is_due(struct group *group, enum core_coll coll);

/* Collective. Opens the engines and fills `routes`. A joint fallback to stock MPI is a success. */
int group_setup(struct group *group);

/* Gives every collective this route. */
void group_set_route(struct group *group, enum core_route route);

/* Memory for the length of one call, or NULL. */
void *group_scratch(struct group *group, size_t bytes);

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

    return has_received ? group->ledger->unfilled_bytes : 0;
}

/* Straight on the engine, for a step of our own that no guard need look at. */
static inline int group_run_bare(struct group *group, const struct core_call *call)
{
    return group->engine->ops->run(group->engine, call);
}

int group_run_guarded(struct group *group, const struct core_call *call);

/* Runs a call on host buffers whose route is not stock. */
static inline int group_run(struct group *group, const struct core_call *call)
{
    if (CORE_UNLIKELY(group->guarded))
        return group_run_guarded(group, call);
    return group_run_bare(group, call);
}
