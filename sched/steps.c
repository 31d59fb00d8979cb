#include "sched/steps.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define SCRATCH_UNIT_BYTES (64 * CORE_KIB)

struct sched_blocks sched_blocks_of(const struct sched_engine *self, const struct core_call *call)
{
    if (core_coll_has_blocks(call->coll))
        return (struct sched_blocks){.list = call->blocks, .share_bytes = call->block_bytes};

    size_t unit = call->reduction ? call->reduction->element_bytes : 1, count = call->bytes / unit;

    return (struct sched_blocks){NULL, count / (size_t)self->size * unit, unit,
                                 count % (size_t)self->size};
}

/* The largest power of the radix, which is 2 or 4, that is no more than a power of two. */
static int round_down(int power, int radix)
{
    return radix == 4 && __builtin_ctz((unsigned)power) % 2 ? power / 2 : power;
}

struct sched_branch sched_branch(const struct sched_engine *self, int root, int radix)
{
    struct sched_branch branch = {SCHED_NOBODY, self->size, 0};
    int place = sched_peer(self, -root);

    if (place > 0) {
        int span = round_down(place & -place, radix);

        branch.parent = sched_peer(self, -(place & (radix - 1) * span));
        branch.ranks = span < self->size - place ? span : self->size - place;
    }
    if (branch.ranks > 1)
        branch.stride = round_down(sched_floor_power(branch.ranks - 1), radix);
    return branch;
}

int sched_reserve(struct sched_engine *self, size_t bytes)
{
    struct core_link *link = self->last_link;

    if (CORE_LIKELY(bytes <= self->scratch_bytes))
        return CORE_OK;

    /* Doubling keeps a run of growing calls from pinning anew each time. */
    bytes = core_round_up(core_max(bytes, 2 * self->scratch_bytes), SCRATCH_UNIT_BYTES);
    char *scratch = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (scratch == MAP_FAILED)
        return core_fail(CORE_ERR_MEMORY, "cannot map %zu KiB for a collective: %s",
                         bytes / CORE_KIB, strerror(errno));

    if (link->ops->unpin)
        link->ops->unpin(link, CORE_PIN_SCRATCH);
    if (self->scratch)
        munmap(self->scratch, self->scratch_bytes);
    self->scratch = scratch;
    self->scratch_bytes = bytes;
    if (link->ops->pin)
        link->ops->pin(link, scratch, bytes, CORE_PIN_SCRATCH);
    return CORE_OK;
}

int sched_make_lists(struct sched_engine *self, size_t item_bytes)
{
    self->lists = malloc(((size_t)self->size + 1) * item_bytes);
    return self->lists
               ? CORE_OK
               : core_fail(CORE_ERR_MEMORY, "out of memory for the blocks of %d ranks", self->size);
}

void sched_pin(struct sched_engine *self, const void *buffer, size_t bytes, enum core_pin use)
{
    if (self->link->ops->pin && !self->holds_pins)
        self->link->ops->pin(self->link, buffer, bytes, use);
}

int sched_send(struct sched_engine *self, struct core_transfer *transfer, int peer,
               const void *buffer, size_t bytes)
{
    *transfer = (struct core_transfer){
        .peer = peer, .buffer = (void *)buffer, .bytes = bytes, .done = bytes == 0};
    return bytes ? self->link->ops->send(self->link, transfer) : CORE_OK;
}

int sched_recv(struct sched_engine *self, struct core_transfer *transfer, int peer, void *buffer,
               size_t bytes)
{
    *transfer =
        (struct core_transfer){.peer = peer, .buffer = buffer, .bytes = bytes, .done = bytes == 0};
    return bytes ? self->link->ops->recv(self->link, transfer) : CORE_OK;
}

int sched_await(struct sched_engine *self, const struct core_transfer *transfer)
{
    struct core_link *link = self->link;
    struct core_wait wait = core_wait_for(transfer->peer);
    int status = CORE_OK;

    if (transfer->done)
        return CORE_OK;
    if (link->polls_slowly)
        core_wait_skip_spin(&wait);
    sched_lookout_begin(&self->lookout);
    for (unsigned polls = 1; status == CORE_OK && !transfer->done; polls++) {
        status = link->ops->progress(link);
        if (status == CORE_OK && !transfer->done && core_link_rests(link, polls))
            status = core_wait_step(&wait);
    }
    sched_lookout_end(&self->lookout);
    return status;
}

int sched_await_all(struct sched_engine *self, const struct core_transfer *transfers, int count)
{
    int status = CORE_OK;

    for (int i = 0; i < count && status == CORE_OK; i++)
        status = sched_await(self, &transfers[i]);
    return status;
}

int sched_swap_bare(struct sched_engine *self, struct sched_swap *swaps, int count)
{
    int status = CORE_OK;

    for (int i = 0; i < count && status == CORE_OK; i++) {
        const struct sched_swap *swap = &swaps[i];

        status = sched_send(self, &self->sends[i], swap->to, swap->send, swap->send_bytes);
        if (status == CORE_OK)
            status = sched_recv(self, &self->recvs[i], swap->from, swap->recv, swap->recv_bytes);
    }
    if (status == CORE_OK)
        status = sched_await_all(self, self->recvs, count);
    return status == CORE_OK ? sched_await_all(self, self->sends, count) : status;
}
