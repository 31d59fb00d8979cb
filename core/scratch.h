/*
 * Memory for the length of one call. Faulting in fresh pages costs several times what copying does,
 * so each use keeps one buffer between calls, and asks for huge pages. Thread-safe and re-entrant.
 */
#pragma once

#include "core/util.h"

#include <stdlib.h>

enum core_scratch_use {
    /* A request's, which may keep them for long. These are never much larger than was asked. */
    CORE_SCRATCH_PLAN_LISTS,
    CORE_SCRATCH_PLAN_COPIES,
    CORE_SCRATCH_PACKED,   /* a call's data, packed */
    CORE_SCRATCH_PIECES,   /* where its blocks lie */
    CORE_SCRATCH_EDGES,    /* the peers of one step */
    CORE_SCRATCH_OPERANDS, /* other ranks' inputs */
    /* Of group/levels/. */
    CORE_SCRATCH_FRAMES,
    CORE_SCRATCH_BUNDLES,
    CORE_SCRATCH_PEERS,
    CORE_SCRATCH_LOCAL_EDGES,
    /* Two inputs as their type lays them out, which may touch few pages. */
    CORE_SCRATCH_LEFT,
    CORE_SCRATCH_RIGHT,
    CORE_SCRATCH_USE_COUNT
};

/* It lives on the stack, or in a request. */
struct core_scratch {
    _Alignas(CORE_LINE_BYTES) char small[2048];
    struct core_buffer *large;
    enum core_scratch_use use;
};

char *core_scratch_take_large(struct core_scratch *scratch, size_t bytes);
void core_scratch_keep_large(struct core_scratch *scratch);

/* Aligned to a line; NULL, with a message, if memory is short. */
CORE_INLINE char *core_scratch_take(struct core_scratch *scratch, enum core_scratch_use use,
                                    size_t bytes)
{
    scratch->large = NULL;
    scratch->use = use;
    return bytes <= sizeof scratch->small ? scratch->small
                                          : core_scratch_take_large(scratch, bytes);
}

CORE_INLINE void core_scratch_give_back(struct core_scratch *scratch)
{
    if (scratch->large)
        core_scratch_keep_large(scratch);
}
