/* What the group floor knows of an engine. */
#pragma once

#include "core/ledger.h"

struct core_engine;

/* Blocks until this rank's part is done. Ranks make the same calls in the same order, one at a
 * time. After a failure that leaves it out of step, an engine refuses every call. */
typedef int core_run_fn(struct core_engine *engine, const struct core_call *call);

/* What an engine does for one collective. */
struct core_offer {
    core_run_fn *run;     /* NULL: it is not served */
    bool packs_in_chunks; /* the call may have a `mover`, as one with edges always may */
};

struct core_engine_ops {
    struct core_offer offers[CORE_COLL_COUNT];
    /* Never waits for a peer. */
    void (*close)(struct core_engine *engine);
    /* For a watch, while this rank waits in a call, where the engine can tell: whether `rank` has
     * yet to reach that call; and the failure of a peer, if one has failed. */
    bool (*is_late)(const struct core_engine *engine, int rank);
    int (*check_peers)(const struct core_engine *engine);
};

/* An engine's own state embeds this first. */
struct core_engine {
    const struct core_engine_ops *ops;
    struct core_ledger *ledger; /* the engine's own; may be NULL for a rank that is alone */
};

/* The engine of a rank that is alone. It has no state, and needs no opening. */
extern struct core_engine core_engine_alone;

/* For a collective that it offers. */
static inline int core_engine_run(struct core_engine *engine, const struct core_call *call)
{
    return engine->ops->offers[call->coll].run(engine, call);
}

static inline void core_engine_close(struct core_engine **engine)
{
    if (*engine)
        (*engine)->ops->close(*engine);
    *engine = NULL;
}
