/* A rank's blocks for itself, in a call with edges. */
#pragma once

#include "core/call.h"

/* Copies bytes [at, end) of the block into the room, through the call's mover if it has one. */
void core_move_own(const struct core_call *call, const struct core_edge *block,
                   const struct core_edge *room, size_t at, size_t end);
