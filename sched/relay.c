/* Alltoall of small blocks, by Bruck's algorithm: a block makes a hop for each digit of its way. */
#include "sched/steps.h"

struct relay {
    size_t block_bytes;
    const char **blocks; /* by their distance: where each is now */
    char *outbox, *inbox;
};

/* The rank that a distance leads to, to the right if `direction` is 1, and to the left if -1. */
static int rank_at(const struct sched_engine *self, int distance, int direction)
{
    return sched_is_power_of_two(self->size) ? self->rank ^ distance
                                             : sched_peer(self, direction * distance);
}

/* Packs the leg's blocks, and notes that their successors will be in the inbox. */
static size_t pack(struct relay *relay, int size, const struct sched_round *round, int digit,
                   char *out)
{
    size_t bytes = 0;

    for (int start = digit * round->stride - round->shift; start < size;
         start += round->radix * round->stride) {
        for (int i = start > 0 ? start : 0; i < start + round->stride && i < size; i++) {
            memcpy(out + bytes, relay->blocks[i], relay->block_bytes);
            relay->blocks[i] = relay->inbox + bytes;
            bytes += relay->block_bytes;
        }
    }
    return bytes;
}

static int run_round(struct sched_engine *self, struct relay *relay,
                     const struct sched_round *round)
{
    struct sched_swap swaps[SCHED_MAX_LEGS];
    char *out = relay->outbox;

    for (int i = 0; i < round->radix - 1; i++) {
        const struct sched_leg *leg = &round->legs[i];
        size_t bytes = pack(relay, self->size, round, leg->digit, out);

        swaps[i] = (struct sched_swap){leg->to, leg->from, out, relay->inbox, bytes, bytes, false};
        out += bytes;
        relay->inbox += bytes;
    }
    return sched_swap_all(self, swaps, round->radix - 1);
}

int sched_relay_alltoall(struct sched_engine *self, const struct core_call *call)
{
    size_t block_bytes = call->block_bytes;
    struct sched_pattern pattern;

    sched_pattern_free(self->rank, self->size, sched_radix(self->size), &pattern);

    int status = sched_reserve(self, (size_t)(pattern.round_count + 1) * call->bytes);
    if (status != CORE_OK || (status = sched_make_lists(self, sizeof(char *))) != CORE_OK)
        return status;

    struct relay relay = {block_bytes, self->lists, self->scratch, self->scratch + call->bytes};

    for (int i = 0; i < self->size; i++)
        relay.blocks[i] = (const char *)call->send + (size_t)rank_at(self, i, 1) * block_bytes;
    for (int i = 0; i < pattern.round_count && status == CORE_OK; i++)
        status = run_round(self, &relay, &pattern.rounds[i]);
    if ((status = sched_verdict(self, status)) != CORE_OK)
        return status;
    for (int i = call->send == call->recv; i < self->size; i++)
        memcpy((char *)call->recv + (size_t)rank_at(self, i, -1) * block_bytes, relay.blocks[i],
               block_bytes);
    return CORE_OK;
}
