#include "sched/steps.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#define SCRATCH_UNIT_BYTES (64 * CORE_KIB)

struct core_block sched_block(const struct sched_engine *self, const struct core_call *call,
                              int rank)
{
    if (core_coll_has_blocks(call->coll))
        return core_call_block(call, rank);

    size_t unit = call->reduction ? call->reduction->element_bytes : 1, index = (size_t)rank;
    size_t count = call->bytes / unit;
    size_t share = count / (size_t)self->size, extra = count % (size_t)self->size;

    return (struct core_block){(ptrdiff_t)((share * index + core_min(index, extra)) * unit),
                               (share + (index < extra)) * unit};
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
    while (status == CORE_OK && !transfer->done) {
        status = link->ops->progress(link);
        if (status == CORE_OK && !transfer->done)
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
