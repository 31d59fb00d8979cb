/*
 * Finding out that a peer is gone, and telling the others. A rank that fails sends its message to
 * all its peers, who fail and pass it on. It then destroys its queue pairs, so that nothing touches
 * the user's memory again, and a peer that missed the message finds it gone.
 */
#include "rdma/link.h"

#include "core/clock.h"
#include "core/log.h"

#include <sched.h>
#include <stdio.h>
#include <string.h>

enum {
    POLLS_PER_CLOCK = 128,
    PROBE_INTERVAL_NS = CORE_NS_PER_S / 4,
    MAX_ABORT_WAIT_S = 1,
};

void rdma_note_completion(struct rdma_link *self, int rail, const struct ibv_wc *completion)
{
    struct rdma_peer *peer = rdma_work_peer(self, completion->wr_id);
    enum rdma_kind kind = rdma_work_kind(completion->wr_id);

    if (rail == 0)
        peer->completed += kind != RDMA_RECV;
    else
        self->rails[rail].pending--;
    if (CORE_LIKELY(completion->status == IBV_WC_SUCCESS) || peer->failure)
        return;
    if (rail > 0 && kind == RDMA_PROBE) {
        core_log(CORE_LOG_INFO, "cannot reach rank %d on %s by RDMA from %s", peer->card.rank,
                 peer->card.host, rdma_port_text(&self->rails[rail].port).text);
        self->sound_rails = rdma_fewer(self->sound_rails, rail);
        return;
    }
    peer->failed_rail = rail;
    peer->failure = completion->status == IBV_WC_RETRY_EXC_ERR
                        ? "no answer (transport retry counter exceeded); its process has ended, "
                          "or the link is down"
                        : rdma_verbs.wc_status_str(completion->status);
}

/* A rank that only waits gets no completion from a dead peer. A slow peer's device answers. */
int rdma_note_idle(struct rdma_link *self)
{
    if (CORE_LIKELY(++self->idle_polls % POLLS_PER_CLOCK != 0))
        return CORE_OK;

    uint64_t now_ns = core_clock_ns();
    bool is_first = self->idle_polls == POLLS_PER_CLOCK;

    if (!is_first && now_ns < self->probe_due_ns)
        return CORE_OK;
    self->probe_due_ns = now_ns + PROBE_INTERVAL_NS;
    for (int i = 0; !is_first && i < self->peer_count; i++) {
        struct rdma_peer *peer = self->peers[i];

        if (peer->awaited == 0 || peer->completed < peer->posted)
            continue;
        rdma_post_probe(self, peer, 0);
        if (peer->failure)
            return rdma_fail_peer(self, peer, peer->failure);
    }
    return CORE_OK;
}

void rdma_drain(struct rdma_link *self, double limit_s)
{
    uint64_t deadline_ns = core_clock_ns() + (uint64_t)(limit_s * CORE_NS_PER_S);

    for (int i = 0; i < self->peer_count; i++) {
        const struct rdma_peer *peer = self->peers[i];

        while (!peer->failure && peer->completed < peer->vital) {
            struct ibv_wc completion;
            int count = ibv_poll_cq(self->rails->cq, 1, &completion);

            if (count < 0 || core_clock_ns() > deadline_ns)
                return;
            if (count > 0)
                rdma_note_completion(self, 0, &completion);
            else
                sched_yield();
        }
    }
}

int rdma_failure(const struct rdma_link *self)
{
    return core_fail(CORE_ERR_PEER, "%s", self->failure);
}

/* Spreads `failure`. Keeps core_error_text(). */
static void shut_down(struct rdma_link *self)
{
    size_t bytes = strlen(self->failure) + 1;

    self->has_failed = true;
    memcpy(rdma_abort_room(self), self->failure, bytes);
    for (int i = 0; i < self->peer_count; i++) {
        struct rdma_peer *peer = self->peers[i];

        /* The first rail may still reach it. */
        if (peer->failed_rail > 0)
            peer->failure = NULL;
        if (peer->rail_count > 0)
            rdma_post_send(peer, RDMA_ABORT, false, rdma_abort_room(self), bytes,
                           self->staging.on[0]->lkey);
    }
    rdma_drain(self, MAX_ABORT_WAIT_S);
    rdma_peers_destroy(self);
}

int rdma_fail_peer(struct rdma_link *self, const struct rdma_peer *peer, const char *cause)
{
    const struct rdma_card *own = &self->card, *card = &peer->card;
    const struct rdma_port *port = &self->rails[peer->failed_rail].port;

    snprintf(self->failure, sizeof self->failure,
             "RDMA to rank %d on %s failed, seen from rank %d on %s (%s:%d): %s", card->rank,
             card->host, own->rank, own->host, port->device, port->number, cause);
    shut_down(self);
    return rdma_failure(self);
}

int rdma_fail_on_abort(struct rdma_link *self, const char *text, size_t bytes)
{
    snprintf(self->failure, sizeof self->failure, "%.*s", (int)bytes, text);
    shut_down(self);
    return rdma_failure(self);
}

void rdma_abort(struct core_link *link)
{
    struct rdma_link *self = (struct rdma_link *)link;
    const struct rdma_card *own = &self->card;

    if (self->has_failed)
        return;
    snprintf(self->failure, sizeof self->failure, "rank %d on %s gave up: %s", own->rank, own->host,
             core_error_text());
    shut_down(self);
}
