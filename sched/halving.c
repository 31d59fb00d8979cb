/*
 * Medium calls: a phase takes ceil(log2 N) steps and moves N - 1 blocks, whatever N is. The blocks
 * lie in scratch memory, rotated so that this rank's comes first. Every step then sends one run of
 * them, to the rank a power of two away.
 */
#include "sched/steps.h"

#include <stdlib.h>
#include <string.h>

static int make_edges(struct sched_engine *self)
{
    free(self->edges);
    if (!(self->edges = malloc(((size_t)self->size + 1) * sizeof *self->edges)))
        return core_fail(CORE_ERR_MEMORY, "out of memory for the blocks of %d ranks", self->size);
    self->edges[0] = 0;
    return CORE_OK;
}

/* Fills `edges`, and reserves room for the blocks and for `spare_bytes` after them. */
static int lay_out(struct sched_engine *self, const struct core_call *call, size_t spare_bytes)
{
    int status = make_edges(self);

    if (status != CORE_OK)
        return status;
    for (int i = 0; i < self->size; i++)
        self->edges[i + 1] = self->edges[i] + sched_block(self, call, sched_peer(self, i)).bytes;
    return sched_reserve(self, call->bytes + spare_bytes);
}

/* For blocks that lie back to back in `buffer`. */
static void rotate_in(struct sched_engine *self, const void *buffer)
{
    size_t bytes = self->edges[self->size], tail_bytes = self->edges[self->size - self->rank];

    memcpy(self->scratch, (const char *)buffer + bytes - tail_bytes, tail_bytes);
    memcpy(self->scratch + tail_bytes, buffer, bytes - tail_bytes);
}

static void rotate_out(const struct sched_engine *self, void *buffer)
{
    size_t bytes = self->edges[self->size], tail_bytes = self->edges[self->size - self->rank];

    memcpy((char *)buffer + bytes - tail_bytes, self->scratch, tail_bytes);
    memcpy(buffer, self->scratch + tail_bytes, bytes - tail_bytes);
}

/* The bytes of the blocks from `distance` up to twice that, or up to `end`. */
static size_t far_bytes(const struct sched_engine *self, int distance, int end)
{
    return self->edges[2 * distance < end ? 2 * distance : end] - self->edges[distance];
}

/* The bytes of as many blocks from the first. */
static size_t near_bytes(const struct sched_engine *self, int distance)
{
    return self->edges[2 * distance < self->size ? distance : self->size - distance];
}

/* Leaves this rank's block of the result first in scratch memory. */
static int reduce_scatter(struct sched_engine *self, const struct core_call *call)
{
    int status = lay_out(self, call, call->bytes);

    if (status != CORE_OK)
        return status;
    rotate_in(self, call->send);

    char *blocks = self->scratch, *theirs = blocks + call->bytes;

    for (int distance = sched_floor_power(self->size - 1); distance > 0; distance /= 2) {
        size_t bytes = near_bytes(self, distance);

        status = sched_swap(self, sched_peer(self, distance), blocks + self->edges[distance],
                            far_bytes(self, distance, self->size), sched_peer(self, -distance),
                            theirs, bytes);
        if (status != CORE_OK)
            return status;
        if (bytes > 0)
            core_reduce(call->reduction, blocks, theirs, blocks, bytes);
    }
    return CORE_OK;
}

/* From the first block of every rank to all blocks. */
static int allgather(struct sched_engine *self)
{
    int status = CORE_OK;

    for (int distance = 1; distance < self->size && status == CORE_OK; distance *= 2)
        status =
            sched_swap(self, sched_peer(self, -distance), self->scratch, near_bytes(self, distance),
                       sched_peer(self, distance), self->scratch + self->edges[distance],
                       far_bytes(self, distance, self->size));
    return status;
}

int sched_halving_allreduce(struct sched_engine *self, const struct core_call *call)
{
    int status = reduce_scatter(self, call);

    if (status == CORE_OK)
        status = allgather(self);
    if (status == CORE_OK)
        rotate_out(self, call->recv);
    return status;
}

int sched_halving_reduce_scatter(struct sched_engine *self, const struct core_call *call)
{
    int status = reduce_scatter(self, call);

    if (status == CORE_OK && self->edges[1] > 0)
        memcpy(call->recv, self->scratch, self->edges[1]);
    return status;
}

int sched_halving_allgather(struct sched_engine *self, const struct core_call *call)
{
    int status = lay_out(self, call, 0);

    if (status != CORE_OK)
        return status;
    if (self->edges[1] > 0)
        memcpy(self->scratch, call->send, self->edges[1]);
    if ((status = sched_verdict(self, allgather(self))) != CORE_OK)
        return status;
    for (int i = 0; i < self->size; i++) {
        struct core_block block = core_call_block(call, sched_peer(self, i));

        if (block.bytes > 0)
            memcpy((char *)call->recv + block.offset_bytes, self->scratch + self->edges[i],
                   block.bytes);
    }
    return CORE_OK;
}

/* A tiny Allreduce. Unless N is a power of two, this takes a step less than recursive doubling. */
int sched_halving_gather_and_reduce(struct sched_engine *self, const struct core_call *call)
{
    int status = make_edges(self);

    if (status != CORE_OK)
        return status;
    for (int i = 0; i < self->size; i++)
        self->edges[i + 1] = self->edges[i] + call->bytes;
    if ((status = sched_reserve(self, self->edges[self->size])) != CORE_OK)
        return status;
    memcpy(self->scratch, call->send, call->bytes);
    if ((status = allgather(self)) != CORE_OK)
        return status;

    int place = self->rank ? self->size - self->rank : 0;
    const void *sum = self->scratch + self->edges[place];

    for (int rank = 1; rank < self->size; rank++) {
        place = place + 1 < self->size ? place + 1 : 0;
        core_reduce(call->reduction, call->recv, sum, self->scratch + self->edges[place],
                    call->bytes);
        sum = call->recv;
    }
    return CORE_OK;
}

/* Scatters down the binomial tree, then gathers everywhere. */
int sched_halving_bcast(struct sched_engine *self, const struct core_call *call)
{
    struct sched_branch branch = sched_branch(self, call->root);
    int status = lay_out(self, call, 0);

    if (status != CORE_OK)
        return status;
    if (branch.parent < 0)
        rotate_in(self, call->recv);
    else
        status = sched_take(self, branch.parent, self->scratch, self->edges[branch.ranks]);
    for (int distance = sched_floor_power(branch.ranks); distance > 0 && status == CORE_OK;
         distance /= 2)
        if (distance < branch.ranks)
            status =
                sched_give(self, sched_peer(self, distance), self->scratch + self->edges[distance],
                           far_bytes(self, distance, branch.ranks));
    if (status == CORE_OK)
        status = allgather(self);
    if (status == CORE_OK && branch.parent >= 0)
        rotate_out(self, call->recv);
    return status;
}

/* Reduces and scatters, then gathers up the binomial tree. */
int sched_halving_reduce(struct sched_engine *self, const struct core_call *call)
{
    struct sched_branch branch = sched_branch(self, call->root);
    int status = reduce_scatter(self, call);

    for (int distance = 1; distance < branch.ranks && status == CORE_OK; distance *= 2)
        status = sched_take(self, sched_peer(self, distance), self->scratch + self->edges[distance],
                            far_bytes(self, distance, branch.ranks));
    if (status != CORE_OK)
        return status;
    if (branch.parent >= 0)
        return sched_give(self, branch.parent, self->scratch, self->edges[branch.ranks]);
    rotate_out(self, call->recv);
    return CORE_OK;
}

/* Bruck's algorithm: a block that must go i ranks to the right makes one hop for each bit of i. */
int sched_halving_alltoall(struct sched_engine *self, const struct core_call *call)
{
    size_t block_bytes = call->block_bytes;
    int status = lay_out(self, call, call->bytes);

    if (status != CORE_OK)
        return status;
    rotate_in(self, call->send);

    char *blocks = self->scratch, *outgoing = blocks + call->bytes;

    for (int bit = 1; bit < self->size; bit *= 2) {
        size_t bytes = 0;

        for (int i = bit; i < self->size; i = (i + 1) | bit, bytes += block_bytes)
            memcpy(outgoing + bytes, blocks + self->edges[i], block_bytes);

        const char *incoming = outgoing + bytes;

        status = sched_swap(self, sched_peer(self, bit), outgoing, bytes, sched_peer(self, -bit),
                            outgoing + bytes, bytes);
        if (status != CORE_OK)
            return status;
        for (int i = bit; i < self->size; i = (i + 1) | bit, incoming += block_bytes)
            memcpy(blocks + self->edges[i], incoming, block_bytes);
    }
    if ((status = sched_verdict(self, CORE_OK)) != CORE_OK)
        return status;
    for (int i = 0; i < self->size; i++)
        memcpy((char *)call->recv + (size_t)sched_peer(self, -i) * block_bytes,
               blocks + self->edges[i], block_bytes);
    return CORE_OK;
}
