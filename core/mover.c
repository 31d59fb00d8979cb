#include "core/mover.h"

#include <string.h>

enum { PIECE_BYTES = 16 * 1024 };

void core_move_own(const struct core_call *call, const struct core_edge *block,
                   const struct core_edge *room, size_t at, size_t end)
{
    const struct core_mover *mover = call->mover;
    const char *in = core_edge_at(call->send, block);
    char *out = core_edge_at(call->recv, room);

    if (at >= end)
        return;
    if (!mover || (!mover->take && !mover->put)) {
        memmove(out + at, in + at, end - at);
    } else if (!mover->put) {
        mover->take(mover, block->block, at, out + at, end - at);
    } else if (!mover->take) {
        mover->put(mover, room->block, at, in + at, end - at);
    } else {
        for (_Alignas(CORE_LINE_BYTES) char piece[PIECE_BYTES]; at < end; at += PIECE_BYTES) {
            mover->take(mover, block->block, at, piece, core_piece(end, at, PIECE_BYTES));
            mover->put(mover, room->block, at, piece, core_piece(end, at, PIECE_BYTES));
        }
    }
}
