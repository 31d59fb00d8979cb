/* A large Allreduce on several leaders a host. Each takes one slice of every round across. */
#include "group/levels/stages.h"

#include <stdlib.h>

/* Fills `local_blocks` with the round's slices, and gives this rank's length. */
static size_t slice(struct levels *self, const struct core_call *piece)
{
    size_t element_bytes = piece->reduction->element_bytes;
    size_t share_bytes =
        core_div_up(piece->bytes / element_bytes, (size_t)self->leader_count) * element_bytes;

    for (int local = 0; local < self->roster->local_count; local++) {
        size_t at = core_min((size_t)local * share_bytes, piece->bytes);

        self->local_blocks[local] =
            (struct core_block){(ptrdiff_t)at, core_piece(piece->bytes, at, share_bytes)};
    }
    return core_piece(piece->bytes, (size_t)self->roster->local_rank * share_bytes, share_bytes);
}

static char *own_slot(const struct levels *self, size_t round)
{
    return self->team ? levels_slot(self, round) : NULL;
}

static int go_up(struct levels *self, size_t round)
{
    struct core_call piece = levels_piece_of(self, round);

    slice(self, &piece);
    piece.coll = CORE_REDUCE_SCATTER;
    piece.recv = own_slot(self, round);
    piece.blocks = self->local_blocks;
    return levels_run(self->inside, &piece);
}

static int go_across(struct levels *self, size_t round)
{
    struct core_call piece = levels_piece_of(self, round);

    piece.bytes = slice(self, &piece);
    piece.send = piece.recv = own_slot(self, round);
    return levels_run(self->team, &piece);
}

static int go_down(struct levels *self, size_t round)
{
    struct core_call piece = levels_piece_of(self, round);

    piece.send = slice(self, &piece) > 0 ? own_slot(self, round) : piece.recv;
    piece.coll = CORE_ALLGATHERV;
    piece.blocks = self->local_blocks;
    piece.reduction = NULL;
    return levels_run(self->inside, &piece);
}

int group_levels_allreduce_in_slices(struct levels *self)
{
    static const struct levels_stages stages = {go_up, go_across, go_down, true};
    const struct core_call *call = self->call;
    size_t round_bytes =
        core_min(self->round_bytes * (size_t)self->leader_count, LEVELS_MAX_ROUND_BYTES);

    self->local_blocks = calloc((size_t)self->roster->local_count, sizeof *self->local_blocks);
    if (!self->local_blocks)
        return core_fail(CORE_ERR_MEMORY, "out of memory for the slices of an Allreduce");
    self->piece_bytes = core_min(call->bytes, levels_whole_elements(call, round_bytes));

    struct core_call first = levels_piece_of(self, 0);

    slice(self, &first);

    int status = group_levels_pipeline(self, &stages, core_div_up(call->bytes, self->piece_bytes),
                                       self->team ? self->local_blocks->bytes : 0);

    free(self->local_blocks);
    return status;
}
