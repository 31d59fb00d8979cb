/* The blocks of a call with edges, where it may have a mover. */
#pragma once

#include "core/call.h"

#include <string.h>

/* Copies `bytes` of the block, from `at` on, to `out`. */
static inline void core_edge_take(const struct core_call *call, const struct core_edge *block,
                                  size_t at, void *out, size_t bytes)
{
    if (bytes > 0 && call->mover && call->mover->take)
        call->mover->take(call->mover, block->block, at, out, bytes);
    else if (bytes > 0)
        memcpy(out, core_edge_at(call->send, block) + at, bytes);
}

/* Copies them from `in` into the room. */
static inline void core_edge_put(const struct core_call *call, const struct core_edge *room,
                                 size_t at, const void *in, size_t bytes)
{
    if (bytes > 0 && call->mover && call->mover->put)
        call->mover->put(call->mover, room->block, at, in, bytes);
    else if (bytes > 0)
        memcpy(core_edge_at(call->recv, room) + at, in, bytes);
}

/* Copies bytes [at, end) of a rank's block for itself into the room. */
void core_move_own(const struct core_call *call, const struct core_edge *block,
                   const struct core_edge *room, size_t at, size_t end);
