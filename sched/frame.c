/*
 * Frames: the messages that say which call they belong to (core/ledger.h). A short payload rides in
 * its frame, and a long one follows it. Only the chunks of a ring go bare, between ranks that have
 * swapped a frame in that call. So whatever a peer is doing, a rank that expects a frame gets one.
 */
#include "sched/steps.h"

#include <stdlib.h>

static bool rides(const struct sched_engine *self, size_t bytes)
{
    return bytes <= self->rider_bytes;
}

void sched_fill_frame(struct sched_engine *self, const void *payload, size_t bytes)
{
    *self->outgoing = (struct sched_frame){.excerpt = core_ledger_excerpt(self->engine.ledger),
                                           .news = self->engine.ledger->news,
                                           .lengths = self->lengths,
                                           .bytes = bytes};
    if (bytes > 0 && rides(self, bytes))
        memcpy(self->outgoing->payload, payload, bytes);
}

int sched_send_frame(struct sched_engine *self, struct core_transfer transfers[2], int to,
                     const void *payload)
{
    size_t bytes = self->outgoing->bytes, riding_bytes = rides(self, bytes) ? bytes : 0;
    int status =
        sched_send(self, &transfers[0], to, self->outgoing, sizeof *self->outgoing + riding_bytes);

    return status == CORE_OK ? sched_send(self, &transfers[1], to, payload, bytes - riding_bytes)
                             : status;
}

int sched_take_frame(struct sched_engine *self, int from)
{
    const struct sched_frame *frame = self->incoming;

    *self->recvs = (struct core_transfer){.peer = from,
                                          .buffer = self->incoming,
                                          .bytes = sizeof *frame + self->rider_bytes,
                                          .may_be_shorter = true};
    int status = self->link->ops->recv(self->link, self->recvs);

    if (status != CORE_OK || (status = sched_await(self, self->recvs)) != CORE_OK)
        return status;
    if (frame->excerpt.entries[1].order != core_ledger_order(self->engine.ledger))
        return core_ledger_blame_excerpt(self->engine.ledger, &frame->excerpt);
    return CORE_OK;
}

int sched_take_payload(struct sched_engine *self, int from, void *buffer, size_t bytes)
{
    const struct sched_frame *frame = self->incoming;

    if (frame->bytes != bytes)
        return core_ledger_blame_excerpt(self->engine.ledger, &frame->excerpt);
    if (rides(self, bytes)) {
        if (bytes > 0)
            memcpy(buffer, frame->payload, bytes);
        return CORE_OK;
    }

    int status = sched_recv(self, self->recvs, from, buffer, bytes);
    return status == CORE_OK ? sched_await(self, self->recvs) : status;
}

static int drop_payload(struct sched_engine *self, int from)
{
    size_t bytes = self->incoming->bytes;

    if (rides(self, bytes))
        return CORE_OK;
    /* A link may touch it until it is aborted. */
    self->refuse = malloc(bytes);
    if (!self->refuse)
        return core_fail(CORE_ERR_MEMORY, "out of memory for a message of %zu bytes", bytes);

    int status = sched_take_payload(self, from, self->refuse, bytes);
    if (status == CORE_OK) {
        free(self->refuse);
        self->refuse = NULL;
    }
    return status;
}

static int take(struct sched_engine *self, int from, void *buffer, size_t bytes)
{
    int status = sched_take_frame(self, from);

    if (status != CORE_OK)
        return status;
    self->engine.ledger->news |= self->incoming->news;
    if (self->incoming->lengths != self->lengths)
        self->engine.ledger->news |= CORE_NEWS_DISSENT;
    return core_ledger_has_dissent(self->engine.ledger)
               ? drop_payload(self, from)
               : sched_take_payload(self, from, buffer, bytes);
}

int sched_swap(struct sched_engine *self, int to, const void *send, size_t send_bytes, int from,
               void *recv, size_t recv_bytes)
{
    int status = CORE_OK;

    if (to != SCHED_NOBODY) {
        sched_fill_frame(self, send, core_ledger_has_dissent(self->engine.ledger) ? 0 : send_bytes);
        status = sched_send_frame(self, self->sends, to, send);
    }
    if (status == CORE_OK && from != SCHED_NOBODY)
        status = take(self, from, recv, recv_bytes);
    if (status == CORE_OK && to != SCHED_NOBODY)
        status = sched_await_all(self, self->sends, 2);
    return status;
}
