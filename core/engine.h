/* What every engine offers the group floor. */
#pragma once

#include "core/ledger.h"

struct core_engine;

struct core_engine_ops {
    /* CORE_COLL_BIT of each collective that it runs. */
    unsigned collectives;
    /* Blocks until this rank's part is done. Ranks make the same calls in the same order, one at a
     * time. After a failure that leaves it out of step, it refuses every call. */
    int (*run)(struct core_engine *engine, const struct core_call *call);
    /* Never waits for a peer. */
    void (*close)(struct core_engine *engine);
};

/* An engine's own state embeds this first. */
struct core_engine {
    const struct core_engine_ops *ops;
    struct core_ledger *ledger; /* the engine's own; may be NULL for a rank that is alone */
};

static inline void core_engine_close(struct core_engine **engine)
{
    if (*engine)
        (*engine)->ops->close(*engine);
    *engine = NULL;
}
