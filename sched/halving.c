/*
 * Medium calls: a phase takes the rounds of sched/pattern.h and moves N - 1 blocks, whatever N is.
 * On a power of two the slots may be the user's buffer. Otherwise they lie in scratch memory.
 */
#include "sched/steps.h"

#include "core/settings.h"

#include <string.h>

struct halving {
    struct sched_engine *schedule;
    const struct core_call *call;
    struct sched_blocks blocks;
    struct sched_pattern pattern;
    size_t *edges; /* size + 1 of them: where the slots begin */
    int *owners;
    bool is_direct; /* the call's blocks lie as the slots do */
};

/* With a root, the even shares begin with the root's. */
static struct core_block block_of(const struct halving *halving, int rank)
{
    int place = rank - halving->pattern.origin;

    return sched_block(&halving->blocks, place < 0 ? place + halving->pattern.size : place);
}

static int make_slots(struct halving *halving, struct sched_engine *self,
                      const struct core_call *call)
{
    int status = sched_make_lists(self, sizeof *halving->edges + sizeof *halving->owners);

    if (status != CORE_OK)
        return status;
    halving->schedule = self;
    halving->call = call;
    halving->blocks = sched_blocks_of(self, call);
    halving->edges = self->lists;
    halving->owners = (int *)(halving->edges + self->size + 1);
    halving->edges[0] = 0;
    if (core_coll_has_blocks(call->coll) || core_coll_has_root(call->coll))
        sched_pattern_owned(self->rank, self->size, core_coll_has_root(call->coll) ? call->root : 0,
                            &halving->pattern);
    else
        sched_pattern_free(self->rank, self->size, sched_radix(self->size), &halving->pattern);
    sched_pattern_owners(&halving->pattern, halving->owners);
    return CORE_OK;
}

static int lay_out(struct halving *halving, struct sched_engine *self, const struct core_call *call)
{
    int status = make_slots(halving, self, call);

    /* A link would copy a buffer that is too short to pin, and more often. */
    halving->is_direct =
        sched_is_power_of_two(self->size) &&
        (!self->link->ops->pin || call->bytes >= core_settings.rdma_register_min_bytes);
    for (int slot = 0; slot < self->size && status == CORE_OK; slot++) {
        struct core_block block = block_of(halving, halving->owners[slot]);

        halving->is_direct &= block.offset_bytes == (ptrdiff_t)halving->edges[slot];
        halving->edges[slot + 1] = halving->edges[slot] + block.bytes;
    }
    return status;
}

static size_t bytes_of(const struct halving *halving, struct sched_run run)
{
    return halving->edges[run.first + run.count] - halving->edges[run.first];
}

static char *own_slot(const struct halving *halving, char *slots)
{
    return slots + halving->edges[halving->pattern.own_slot];
}

static void copy_own(const struct halving *halving, void *out, const void *in)
{
    size_t bytes = bytes_of(halving, (struct sched_run){halving->pattern.own_slot, 1});

    if (bytes > 0 && out != in)
        memcpy(out, in, bytes);
}

static void copy_blocks(const struct halving *halving, bool is_inward)
{
    const struct core_call *call = halving->call;

    for (int slot = 0; slot < halving->schedule->size; slot++) {
        struct core_block block = block_of(halving, halving->owners[slot]);
        char *place = halving->schedule->scratch + halving->edges[slot];

        if (block.bytes > 0 && is_inward)
            memcpy(place, (const char *)call->send + block.offset_bytes, block.bytes);
        else if (block.bytes > 0)
            memcpy((char *)call->recv + block.offset_bytes, place, block.bytes);
    }
}

/* The most that arrives in one round of reducing. */
static size_t inbox_bytes(const struct halving *halving)
{
    size_t most_bytes = 0;

    for (int i = 0; i < halving->pattern.round_count; i++) {
        const struct sched_round *round = &halving->pattern.rounds[i];
        size_t bytes = 0;

        for (int leg = 0; leg < round->radix - 1; leg++)
            bytes += bytes_of(halving, round->legs[leg].kept);
        most_bytes = core_max(most_bytes, bytes);
    }
    return most_bytes;
}

static int reduce_round(const struct halving *halving, const struct sched_round *round,
                        const char *input, char *slots, char *inbox)
{
    struct sched_swap swaps[SCHED_MAX_LEGS];

    for (int i = 0; i < round->radix - 1; inbox += swaps[i++].recv_bytes) {
        const struct sched_leg *leg = &round->legs[i];

        swaps[i] = (struct sched_swap){.to = leg->to,
                                       .send = input + halving->edges[leg->given.first],
                                       .send_bytes = bytes_of(halving, leg->given),
                                       .from = leg->from,
                                       .recv = inbox,
                                       .recv_bytes = bytes_of(halving, leg->kept),
                                       .may_stay = true};
    }

    int status = sched_swap_all(halving->schedule, swaps, round->radix - 1);

    for (int i = 0; i < round->radix - 1 && status == CORE_OK; i++, input = slots) {
        size_t at = halving->edges[round->legs[i].kept.first];

        if (swaps[i].recv_bytes > 0)
            core_reduce(halving->call->reduction, slots + at, swaps[i].recv, input + at,
                        swaps[i].recv_bytes);
    }
    return status;
}

/* Leaves this rank's block of the result in its slot of `slots`, or if that is NULL, of scratch
 * memory. */
static int reduce_scatter(const struct halving *halving, char *slots)
{
    struct sched_engine *self = halving->schedule;
    const struct core_call *call = halving->call;
    size_t slots_bytes = slots ? 0 : call->bytes;
    int status = sched_reserve(self, slots_bytes + inbox_bytes(halving));

    if (status != CORE_OK)
        return status;
    if (!halving->is_direct)
        copy_blocks(halving, true);
    else if (call->send != slots)
        sched_pin(self, call->send, call->bytes, CORE_PIN_SOURCE);
    slots = slots ? slots : self->scratch;
    for (int i = 0; i < halving->pattern.round_count && status == CORE_OK; i++)
        status = reduce_round(halving, &halving->pattern.rounds[i],
                              i == 0 && halving->is_direct ? call->send : slots, slots,
                              self->scratch + slots_bytes);
    return status;
}

/* From every rank's own slot to all slots. */
static int gather(const struct halving *halving, char *slots, sched_swap_fn *swap_all)
{
    int status = CORE_OK;

    for (int i = halving->pattern.round_count - 1; i >= 0 && status == CORE_OK; i--) {
        const struct sched_round *round = &halving->pattern.rounds[i];
        struct sched_swap swaps[SCHED_MAX_LEGS];

        for (int n = 0; n < round->radix - 1; n++) {
            const struct sched_leg *leg = &round->legs[n];

            swaps[n] = (struct sched_swap){.to = leg->from,
                                           .send = slots + halving->edges[leg->kept.first],
                                           .send_bytes = bytes_of(halving, leg->kept),
                                           .from = leg->to,
                                           .recv = slots + halving->edges[leg->given.first],
                                           .recv_bytes = bytes_of(halving, leg->given)};
        }
        status = swap_all(halving->schedule, swaps, round->radix - 1);
    }
    return status;
}

/* From every rank's `own` block to all blocks in `recv`, or if it only `helps`, to nothing. */
static int allgather(const struct halving *halving, const void *own, bool helps)
{
    struct sched_engine *self = halving->schedule;
    const struct core_call *call = halving->call;
    bool is_direct = halving->is_direct && !helps;
    int status = is_direct ? CORE_OK : sched_reserve(self, call->bytes);
    char *slots = is_direct ? call->recv : self->scratch;

    if (status != CORE_OK)
        return status;
    copy_own(halving, own_slot(halving, slots), own);
    status = sched_verdict(self, gather(halving, slots, sched_swap_all));
    if (status == CORE_OK && !is_direct && !helps)
        copy_blocks(halving, false);
    return status;
}

int sched_halving_allreduce(struct sched_engine *self, const struct core_call *call)
{
    struct halving halving;
    int status = lay_out(&halving, self, call);

    if (status != CORE_OK)
        return status;
    if (halving.is_direct)
        sched_pin(self, call->recv, call->bytes, CORE_PIN_TARGET);
    status = reduce_scatter(&halving, halving.is_direct ? call->recv : NULL);
    /* Every rank has now heard of every other. */
    if (status == CORE_OK)
        status = gather(&halving, halving.is_direct ? call->recv : self->scratch, sched_swap_bare);
    if (status == CORE_OK && !halving.is_direct)
        copy_blocks(&halving, false);
    return status;
}

int sched_halving_reduce_scatter(struct sched_engine *self, const struct core_call *call)
{
    struct halving halving;
    int status = lay_out(&halving, self, call);

    if (status == CORE_OK && (status = reduce_scatter(&halving, NULL)) == CORE_OK)
        copy_own(&halving, call->recv, own_slot(&halving, self->scratch));
    return status;
}

int sched_halving_allgather(struct sched_engine *self, const struct core_call *call)
{
    struct halving halving;
    int status = lay_out(&halving, self, call);

    if (status != CORE_OK)
        return status;
    if (halving.is_direct)
        sched_pin(self, call->recv, call->bytes, CORE_PIN_TARGET);
    return allgather(&halving, call->send, false);
}

/* A tiny Allreduce, in fewer steps than a tree takes where N is no power of two. */
int sched_halving_gather_and_reduce(struct sched_engine *self, const struct core_call *call)
{
    struct halving halving;
    const char *inputs[SCHED_MAX_GATHER_RANKS];
    int status = make_slots(&halving, self, call);

    if (status != CORE_OK ||
        (status = sched_reserve(self, (size_t)self->size * call->bytes)) != CORE_OK)
        return status;
    for (int slot = 0; slot < self->size; slot++) {
        inputs[halving.owners[slot]] = self->scratch + halving.edges[slot];
        halving.edges[slot + 1] = halving.edges[slot] + call->bytes;
    }
    memcpy(self->scratch, call->send, call->bytes);
    status = gather(&halving, self->scratch, sched_swap_all);
    for (int rank = 1; rank < self->size && status == CORE_OK; rank++)
        core_reduce(call->reduction, call->recv, rank > 1 ? call->recv : inputs[0], inputs[rank],
                    call->bytes);
    return status;
}

/* The shares of so many ranks, from the one `distance` to the right in a tree. */
static struct core_block shares_of(const struct halving *halving, int distance, int ranks)
{
    struct core_block first = block_of(halving, sched_peer(halving->schedule, distance));
    struct core_block last = block_of(halving, sched_peer(halving->schedule, distance + ranks - 1));

    first.bytes = (size_t)(last.offset_bytes - first.offset_bytes) + last.bytes;
    return first;
}

/* Down the tree that the root's length has taken. */
static int scatter(const struct halving *halving)
{
    struct sched_engine *self = halving->schedule;
    int radix = sched_radix(self->size), status = CORE_OK;
    struct sched_branch branch = sched_branch(self, halving->call->root, radix);
    struct core_block block = shares_of(halving, 0, branch.ranks);
    struct sched_swap swaps[SCHED_MAX_ROUNDS * SCHED_MAX_LEGS];
    char *buffer = halving->call->recv;

    if (branch.parent != SCHED_NOBODY)
        status = sched_swap_bare(self,
                                 &(struct sched_swap){.from = branch.parent,
                                                      .recv = buffer + block.offset_bytes,
                                                      .recv_bytes = block.bytes},
                                 1);
    /* The farthest go first, and alone if they take longer than the wait for them. */
    for (int stride = branch.stride, count = 0; stride > 0 && status == CORE_OK; stride /= radix) {
        for (int at = stride; at <= sched_branch_children(branch, stride, radix) * stride;
             at += stride) {
            block = shares_of(halving, at, stride < branch.ranks - at ? stride : branch.ranks - at);
            swaps[count++] = (struct sched_swap){.to = sched_peer(self, at),
                                                 .send = buffer + block.offset_bytes,
                                                 .send_bytes = block.bytes};
        }
        if (stride == 1 ||
            (size_t)stride * block_of(halving, self->rank).bytes >= 2 * self->link->small_bytes) {
            status = sched_swap_bare(self, swaps, count);
            count = 0;
        }
    }
    return status;
}

/* Scatters, then gathers everywhere. The root's buffer may be read-only. */
int sched_halving_bcast(struct sched_engine *self, const struct core_call *call)
{
    struct halving halving;
    bool is_root = self->rank == call->root;
    int status = lay_out(&halving, self, call);

    if (status != CORE_OK)
        return status;
    if (is_root || halving.is_direct)
        sched_pin(self, call->recv, call->bytes, is_root ? CORE_PIN_SOURCE : CORE_PIN_TARGET);
    if ((status = scatter(&halving)) != CORE_OK)
        return status;
    return allgather(&halving, (char *)call->recv + shares_of(&halving, 0, 1).offset_bytes,
                     is_root);
}

/* Reduces and scatters, then gathers up the binomial tree. */
int sched_halving_reduce(struct sched_engine *self, const struct core_call *call)
{
    struct sched_branch branch = sched_branch(self, call->root, 2);
    struct halving halving;
    int status = lay_out(&halving, self, call);

    if (status != CORE_OK || (status = reduce_scatter(&halving, NULL)) != CORE_OK)
        return status;

    struct core_block all = shares_of(&halving, 0, branch.ranks);
    char *sums = own_slot(&halving, self->scratch);

    if (branch.parent == SCHED_NOBODY) {
        copy_own(&halving, call->recv, sums);
        sums = call->recv;
    }
    for (int at = 1; at < branch.ranks && status == CORE_OK; at *= 2) {
        struct core_block block =
            shares_of(&halving, at, at < branch.ranks - at ? at : branch.ranks - at);

        status = sched_take(self, sched_peer(self, at),
                            sums + (block.offset_bytes - all.offset_bytes), block.bytes);
    }
    if (status != CORE_OK || branch.parent == SCHED_NOBODY)
        return status;
    return sched_give(self, branch.parent, sums, all.bytes);
}
