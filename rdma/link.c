/* Opening the link, connecting more peers later, and closing it. */
#include "rdma/link.h"

#include "core/clock.h"
#include "core/log.h"
#include "core/settings.h"
#include "core/wait.h"
#include "rdma/rdma.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
    MIN_WINDOW = 8,
    MAX_SLOT_BYTES = 16 << 10,
    MAX_PIECE_BYTES = 64 << 10,
    MAX_STAGING_BYTES = 1 << 20, /* each way */
    MAX_SERVED_READS = 16,
    PSN_MASK = 0xffffff,
};

static int left_of(const struct core_link *link)
{
    return (link->rank + link->size - 1) % link->size;
}

static int right_of(const struct core_link *link)
{
    return (link->rank + 1) % link->size;
}

static int pass_to_the_right(struct core_link *link, void *out, void *in, size_t bytes)
{
    struct core_transfer send = {.peer = right_of(link), .buffer = out, .bytes = bytes};
    struct core_transfer recv = {.peer = left_of(link), .buffer = in, .bytes = bytes};
    struct core_wait wait = core_wait_for(recv.peer);
    int status = rdma_send(link, &send);

    if (status == CORE_OK)
        status = rdma_recv(link, &recv);
    while (status == CORE_OK && !(send.done && recv.done))
        if ((status = rdma_progress(link)) == CORE_OK)
            status = core_wait_step(&wait);
    if (status != CORE_OK)
        rdma_abort(link);
    return status;
}

/* A rank's new queue pairs. */
struct table {
    struct rdma_card card;
    uint32_t qpns[]; /* for each rank; 0 if it has none for it */
};

/*
 * The coordinator is out of reach by now, so each rank's table goes round the ring. A second lap,
 * of one byte, tells every rank that all others are ready to receive.
 */
static int swap_queue_pairs(struct rdma_link *self, struct table *table, struct table *next_table,
                            size_t bytes)
{
    struct core_link *link = &self->link;
    int status = CORE_OK;

    for (int hop = 1; hop < link->size && status == CORE_OK; hop++) {
        int owner = (link->rank + link->size - hop) % link->size;

        status = pass_to_the_right(link, table, next_table, bytes);
        if (status == CORE_OK && next_table->qpns[link->rank] != 0)
            status = rdma_peer_connect(self, rdma_peer_of(self, owner), &next_table->card,
                                       next_table->qpns[link->rank]);
        memcpy(table, next_table, bytes);
    }
    for (int hop = 1; hop < link->size && status == CORE_OK; hop++)
        status = pass_to_the_right(link, table, next_table, 1);
    return status;
}

static int connect_peers(struct core_link *link, const int *peers, int peer_count)
{
    struct rdma_link *self = (struct rdma_link *)link;

    if (self->has_failed)
        return rdma_failure(self);

    size_t bytes = sizeof(struct table) + (size_t)link->size * sizeof(uint32_t);
    struct table *table = calloc(1, bytes), *next_table = calloc(1, bytes);
    int status =
        table && next_table ? CORE_OK : core_fail(CORE_ERR_MEMORY, "out of memory for RDMA peers");

    for (int i = 0; i < peer_count && status == CORE_OK; i++)
        if ((status = rdma_peer_create(self, peers[i])) == CORE_OK)
            table->qpns[peers[i]] = rdma_peer_of(self, peers[i])->qp->qp_num;
    if (status == CORE_OK) {
        table->card = self->card;
        status = swap_queue_pairs(self, table, next_table, bytes);
    }
    if (status != CORE_OK)
        rdma_abort(link);
    free(next_table);
    free(table);
    return status;
}

static void close_link(struct core_link *link)
{
    struct rdma_link *self = (struct rdma_link *)link;

    /* The device gives up by itself long before this. */
    rdma_drain(self, 8 * core_settings.rdma_timeout_s);
    rdma_peers_destroy(self);
    for (enum core_pin use = 0; use < CORE_PIN_COUNT; use++)
        rdma_unpin(link, use);
    rdma_memory_free(self->staging);
    rdma_memory_promise(self, 0);
    if (self->cq)
        rdma_verbs.destroy_cq(self->cq);
    if (self->device)
        rdma_device_close(self->device);
    free(self->peers);
    free(self);
}

static void set_sizes(struct rdma_link *self, size_t max_message_bytes)
{
    size_t inflight = (size_t)self->link.inflight;

    self->window = MIN_WINDOW;
    while (self->window < 2 * inflight && self->window < RDMA_MAX_WINDOW)
        self->window *= 2;
    self->recv_depth = 2 * self->window + 1;
    self->send_depth = 2 * self->window + (unsigned)inflight + 1;
    self->eager_bytes = core_settings.eager_max_bytes;
    self->slot_bytes = core_round_up(
        core_min(core_max(self->eager_bytes, CORE_MESSAGE_BYTES), MAX_SLOT_BYTES), CORE_LINE_BYTES);
    self->max_read_bytes = core_min(self->link.chunk_bytes, max_message_bytes);
    self->piece_bytes =
        core_min(self->max_read_bytes, core_min(MAX_PIECE_BYTES, MAX_STAGING_BYTES / inflight));
    self->free_pieces = self->free_reads = UINT64_MAX >> (64 - inflight);
    self->sends_end = &self->sends;
}

/* Every request has one completion, and a place in its queue until that is polled. */
static int create_cq(struct rdma_link *self)
{
    size_t entries = (size_t)self->link.size * (self->send_depth + self->recv_depth);

    entries = core_min(entries, (size_t)self->device->limits.max_cqe);
    self->cq = rdma_verbs.create_cq(self->device->context, (int)entries, NULL, NULL, 0);
    if (self->cq)
        return CORE_OK;
    return core_fail(CORE_ERR_SYSTEM, "cannot make a completion queue on %s: %s%s",
                     self->port.device, strerror(errno),
                     errno == ENOMEM ? "; raise ulimit -l" : "");
}

/* All that needs no other rank. */
static int prepare(struct rdma_link *self, bool takes_software, struct rdma_card *card)
{
    struct core_link *link = &self->link;
    size_t max_message_bytes;
    int status = rdma_device_open(takes_software, &self->port, &max_message_bytes, &self->device);

    if (status != CORE_OK)
        return status;
    set_sizes(self, max_message_bytes);

    size_t staging_bytes =
        2 * (size_t)link->inflight * self->piece_bytes + RDMA_PROBE_BYTES + CORE_MESSAGE_BYTES;

    /* Where MPI could serve instead, count the peers that connect on first use now, while ranks can
     * still fall back. */
    size_t peers = 0;
    for (int distance = 1; distance < link->size; distance *= 2)
        peers = core_min(peers + 2, (size_t)link->size - 1);
    if (!takes_software)
        status = rdma_memory_promise(
            self, staging_bytes + peers * (self->recv_depth + self->window) * self->slot_bytes);
    if (status == CORE_OK)
        status = rdma_memory_make(self, staging_bytes, &self->staging);
    if (status == CORE_OK)
        status = create_cq(self);
    if (status == CORE_OK && link->size > 1)
        status = rdma_peer_create(self, left_of(link));
    if (status == CORE_OK && link->size > 2)
        status = rdma_peer_create(self, right_of(link));
    if (status != CORE_OK)
        return status;

    card->address = self->port.address;
    card->probe_address = (uintptr_t)rdma_probe_room(self);
    card->probe_key = self->staging->rkey;
    /* Keeps out the late packets of an earlier queue pair with the same number. */
    card->first_psn = (uint32_t)core_clock_ns() & PSN_MASK;
    card->served_reads =
        (uint8_t)core_min((size_t)self->device->limits.max_qp_rd_atom, MAX_SERVED_READS);
    if (link->size > 1) {
        card->left_qpn = rdma_peer_of(self, left_of(link))->qp->qp_num;
        card->right_qpn = rdma_peer_of(self, right_of(link))->qp->qp_num;
    }
    memcpy(card->host, core_place_here()->name, sizeof card->host);
    return CORE_OK;
}

static int connect_ring(struct rdma_link *self, const struct rdma_card *cards)
{
    int left = left_of(&self->link), right = right_of(&self->link);
    int status =
        rdma_peer_connect(self, rdma_peer_of(self, left), &cards[left], cards[left].right_qpn);

    if (status == CORE_OK && right != left)
        status = rdma_peer_connect(self, rdma_peer_of(self, right), &cards[right],
                                   cards[right].left_qpn);
    return status;
}

/* Fetches a full packet, so that a firewall or a small MTU shows while ranks can still fall back.
 */
static int try_ring(struct rdma_link *self)
{
    struct rdma_peer *peer = rdma_peer_of(self, left_of(&self->link));
    const struct rdma_card *card = &peer->card;
    struct core_wait wait = core_wait_for(peer->rank);
    int status = CORE_OK;

    rdma_post_probe(self, peer, RDMA_PROBE_BYTES);
    while (status == CORE_OK && !peer->failure && peer->completed < peer->posted)
        if ((status = rdma_progress(&self->link)) == CORE_OK)
            status = core_wait_step(&wait);
    if (status == CORE_OK && peer->failure)
        return core_fail(CORE_ERR_UNAVAILABLE,
                         "cannot reach rank %d on %s by RDMA from %s; check PGSHIM_RDMA_DEVICE, "
                         "PGSHIM_RDMA_GID, the MTU, and firewalls on UDP port 4791",
                         card->rank, card->host, rdma_port_text(&self->port).text);
    return status;
}

/* A user who has a card, or has named one, expects it to be used. */
static void warn_of_fallback(void)
{
    static atomic_flag has_warned = ATOMIC_FLAG_INIT;

    if (!atomic_flag_test_and_set(&has_warned))
        core_log(CORE_LOG_WARN, "going on without RDMA: %s", core_error_text());
}

/* Set once a ring was blocked, so that no later group of an MPI job waits for the timeout again. */
static atomic_bool was_blocked;

static int open_link(const struct core_team *team, bool takes_software, struct core_link **out_link)
{
    static const struct core_link_ops ops = {.connect = connect_peers,
                                             .send = rdma_send,
                                             .recv = rdma_recv,
                                             .progress = rdma_progress,
                                             .abort = rdma_abort,
                                             .pin = rdma_pin,
                                             .unpin = rdma_unpin,
                                             .close = close_link};
    struct rdma_link *self = team->size > 0 ? calloc(1, sizeof *self) : NULL;
    struct rdma_card card = {.rank = team->coord->rank};
    struct rdma_card *cards = self ? calloc((size_t)team->size, sizeof *cards) : NULL;
    bool has_ring = self && team->size > 1;
    int status = CORE_OK;

    if (self)
        self->link = core_link_for(team, &ops, RDMA_SMALL_BYTES);
    if (cards) {
        status = !takes_software && was_blocked
                     ? core_fail(CORE_ERR_UNAVAILABLE, "an earlier group found RDMA blocked")
                     : prepare(self, takes_software, &card);
        self->card = card;
    } else if (team->size > 0) {
        status = core_fail(CORE_ERR_MEMORY, "out of memory for an RDMA link");
    }
    status = core_team_exchange(team, status, &card, cards, sizeof card);
    if (status == CORE_OK)
        status = core_team_vote(team, has_ring && cards ? connect_ring(self, cards) : CORE_OK);
    free(cards);
    if (status == CORE_OK &&
        (status = core_team_vote(team, has_ring ? try_ring(self) : CORE_OK)) != CORE_OK)
        was_blocked = true;

    *out_link = NULL;
    if (self && status == CORE_OK) {
        core_log(CORE_LOG_INFO, "RDMA on %s", rdma_port_text(&self->port).text);
        *out_link = &self->link;
    } else if (self) {
        if (!takes_software && team->rank == 0 && (self->device || core_settings.rdma_device[0]))
            warn_of_fallback();
        close_link(&self->link);
    }
    return status;
}

int rdma_link_open(const struct core_team *team, struct core_link **out_link)
{
    return open_link(team, true, out_link);
}

int rdma_link_open_hardware(const struct core_team *team, struct core_link **out_link)
{
    return open_link(team, false, out_link);
}
