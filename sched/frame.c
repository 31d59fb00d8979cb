/*
 * Frames: the messages that say which call they belong to (core/ledger.h). A short payload rides in
 * its frame, and a long one follows it. Data goes bare only between ranks of which one has heard
 * from the other in that call. So whatever a peer is doing, a rank that expects a frame gets one.
 */
#include "sched/steps.h"

#include <stdlib.h>

void sched_fill_frame(const struct sched_engine *self, const void *payload, size_t bytes,
                      struct sched_frame *out_frame)
{
    *out_frame = (struct sched_frame){.excerpt = core_ledger_excerpt(self->engine.ledger),
                                      .news = self->engine.ledger->news,
                                      .lengths = self->lengths,
                                      .bytes = bytes};
    if (bytes > 0 && sched_rides(self, bytes))
        memcpy(out_frame->payload, payload, bytes);
}

int sched_send_frame(struct sched_engine *self, struct core_transfer *transfer, int to,
                     const struct sched_frame *frame)
{
    return sched_send(self, transfer, to, frame,
                      sizeof *frame + (sched_rides(self, frame->bytes) ? frame->bytes : 0));
}

static int take_frame(struct sched_engine *self, struct core_transfer *transfer, int from,
                      struct sched_frame *frame)
{
    *transfer = (struct core_transfer){.peer = from,
                                       .buffer = frame,
                                       .bytes = sizeof *frame + self->rider_bytes,
                                       .may_be_shorter = true};
    int status = self->link->ops->recv(self->link, transfer);

    if (status != CORE_OK || (status = sched_await(self, transfer)) != CORE_OK)
        return status;
    if (frame->excerpt.entries[1].order != core_ledger_order(self->engine.ledger))
        return core_ledger_blame_excerpt(self->engine.ledger, &frame->excerpt);
    return CORE_OK;
}

int sched_take_frame(struct sched_engine *self, int from)
{
    return take_frame(self, self->recvs, from, *self->incoming);
}

/* A link may touch the memory until it is aborted, so after a failure it stays. */
static int drop_payload(struct sched_engine *self, struct core_transfer *transfer, size_t bytes)
{
    void **refuse = &self->refuse[transfer - self->recvs];

    if (sched_rides(self, bytes))
        return CORE_OK;
    if (!(*refuse = malloc(bytes)))
        return core_fail(CORE_ERR_MEMORY, "out of memory for a message of %zu bytes", bytes);
    return sched_recv(self, transfer, transfer->peer, *refuse, bytes);
}

/* Leaves a long payload under way. */
static int take(struct sched_engine *self, struct core_transfer *transfer, struct sched_swap *swap,
                struct sched_frame *frame)
{
    struct core_ledger *ledger = self->engine.ledger;
    int status = take_frame(self, transfer, swap->from, frame);

    if (status != CORE_OK)
        return status;
    ledger->news |= frame->news;
    if (frame->lengths != self->lengths)
        ledger->news |= CORE_NEWS_DISSENT;
    if (core_ledger_has_dissent(ledger))
        return drop_payload(self, transfer, frame->bytes);
    if (frame->bytes != swap->recv_bytes)
        return core_ledger_blame_excerpt(ledger, &frame->excerpt);
    if (!sched_rides(self, frame->bytes))
        return sched_recv(self, transfer, swap->from, swap->recv, frame->bytes);
    if (swap->may_stay)
        swap->recv = frame->payload;
    else if (frame->bytes > 0)
        memcpy(swap->recv, frame->payload, frame->bytes);
    return CORE_OK;
}

/* All frames go first, so that no peer is late to ask for its payload. */
static int give_all(struct sched_engine *self, const struct sched_swap *swaps, int count,
                    int *out_sends)
{
    bool is_empty = core_ledger_has_dissent(self->engine.ledger);
    struct sched_frame *frame = NULL;
    int status = CORE_OK, sends = 0;

    for (int i = 0; i < count && swaps[i].to != SCHED_NOBODY && status == CORE_OK; i++) {
        const struct sched_swap *swap = &swaps[i];

        if (i == 0 || swap->send != swap[-1].send || swap->send_bytes != swap[-1].send_bytes)
            sched_fill_frame(self, swap->send, is_empty ? 0 : swap->send_bytes,
                             frame = self->outgoing[i]);
        status = sched_send_frame(self, &self->sends[sends++], swap->to, frame);
    }
    for (int i = 0; i < count && !is_empty && status == CORE_OK; i++)
        if (!sched_rides(self, swaps[i].send_bytes))
            status = sched_send(self, &self->sends[sends++], swaps[i].to, swaps[i].send,
                                swaps[i].send_bytes);
    *out_sends = sends;
    return status;
}

int sched_swap_all(struct sched_engine *self, struct sched_swap *swaps, int count)
{
    int sends, recvs = 0, status = give_all(self, swaps, count, &sends);

    for (; recvs < count && swaps[recvs].from != SCHED_NOBODY && status == CORE_OK; recvs++)
        status = take(self, &self->recvs[recvs], &swaps[recvs], self->incoming[recvs]);
    if (status == CORE_OK)
        status = sched_await_all(self, self->recvs, recvs);
    for (int i = 0; i < recvs && status == CORE_OK && core_ledger_has_dissent(self->engine.ledger);
         i++) {
        free(self->refuse[i]);
        self->refuse[i] = NULL;
    }
    return status == CORE_OK ? sched_await_all(self, self->sends, sends) : status;
}
