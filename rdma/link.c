/* Opening the link, as a ring, and closing it. */
#include "rdma/link.h"

#include "core/clock.h"
#include "core/log.h"
#include "core/settings.h"
#include "rdma/rdma.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { PSN_MASK = 0xffffff };

/* What goes through the coordinator: enough for a ring on the first rail. */
struct greeting {
    struct rdma_card card;
    struct rdma_end end;
    uint32_t left_qpn, right_qpn;
    int rail_count;
};

static void close_link(struct core_link *link)
{
    struct rdma_link *self = (struct rdma_link *)link;

    /* The device gives up by itself long before this. */
    rdma_drain(self, 8 * core_settings.rdma_timeout_s);
    rdma_peers_destroy(self);
    rdma_rails_trim(self, 0);
    free(self->peers);
    free(self);
}

/* All that needs no other rank. */
static int prepare(struct rdma_link *self, bool takes_any, struct greeting *greeting)
{
    struct rdma_port ports[RDMA_MAX_RAILS];
    int size = self->link.size, count;
    int status = rdma_device_choose(takes_any, ports, &count);

    if (status == CORE_OK)
        status = rdma_rails_open(
            self, ports, size > 1 ? rdma_fewer(count, rdma_rails_worth_trying()) : 1, takes_any);
    if (status == CORE_OK && size > 1)
        status = rdma_peer_create(self, rdma_left(self));
    if (status == CORE_OK && size > 2)
        status = rdma_peer_create(self, rdma_right(self));
    if (status != CORE_OK)
        return status;

    self->card.probe_address = (uintptr_t)rdma_probe_room(self);
    /* Keeps out the late packets of an earlier queue pair with the same number. */
    self->card.first_psn = (uint32_t)core_clock_ns() & PSN_MASK;
    memcpy(self->card.host, core_place_here()->name, sizeof self->card.host);
    *greeting =
        (struct greeting){self->card, rdma_rail_end(self, 0), .rail_count = self->rail_count};
    if (size > 1) {
        greeting->left_qpn = rdma_peer_of(self, rdma_left(self))->qps[0]->qp_num;
        greeting->right_qpn = rdma_peer_of(self, rdma_right(self))->qps[0]->qp_num;
    }
    return CORE_OK;
}

/* A ring goes at the pace of its narrowest host, so all take as many rails as that has. */
static int connect_ring(struct rdma_link *self, const struct greeting *greetings)
{
    int rail_count = self->rail_count, status = CORE_OK;

    for (int rank = 0; rank < self->link.size; rank++)
        rail_count = rdma_fewer(rail_count, greetings[rank].rail_count);
    rdma_rails_trim(self, rail_count);
    for (int i = 0; i < self->peer_count && status == CORE_OK; i++) {
        struct rdma_peer *peer = self->peers[i];
        const struct greeting *theirs = &greetings[peer->rank];

        peer->card = theirs->card;
        status =
            rdma_peer_connect(self, peer, 0, &theirs->end,
                              peer->rank == rdma_left(self) ? theirs->right_qpn : theirs->left_qpn);
    }
    return status;
}

static int try_ring(struct rdma_link *self)
{
    int status = rdma_try_peers(self, 1);

    for (int i = 0; i < self->peer_count; i++)
        self->peers[i]->rail_count = 1;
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

static int open_link(const struct core_team *team, bool takes_any, struct core_link **out_link)
{
    static const struct core_link_ops ops = {.connect = rdma_connect,
                                             .send = rdma_send,
                                             .recv = rdma_recv,
                                             .progress = rdma_progress,
                                             .abort = rdma_abort,
                                             .pin = rdma_pin,
                                             .unpin = rdma_unpin,
                                             .close = close_link};
    struct rdma_link *self = team->size > 0 ? calloc(1, sizeof *self) : NULL;
    struct greeting own = {0};
    struct greeting *greetings = self ? calloc((size_t)team->size, sizeof *greetings) : NULL;
    bool has_ring = self && team->size > 1;
    int status = CORE_OK;

    if (self)
        self->link = core_link_for(team, &ops, RDMA_SMALL_BYTES);
    if (greetings) {
        self->card.rank = team->coord->rank;
        status = !takes_any && was_blocked
                     ? core_fail(CORE_ERR_UNAVAILABLE, "an earlier group found RDMA blocked")
                     : prepare(self, takes_any, &own);
    } else if (team->size > 0) {
        status = core_fail(CORE_ERR_MEMORY, "out of memory for an RDMA link");
    }
    status = core_team_exchange(team, status, &own, greetings, sizeof own);
    if (status == CORE_OK)
        status =
            core_team_vote(team, has_ring && greetings ? connect_ring(self, greetings) : CORE_OK);
    free(greetings);
    if (status == CORE_OK &&
        (status = core_team_vote(team, has_ring ? try_ring(self) : CORE_OK)) != CORE_OK)
        was_blocked = true;
    if (status == CORE_OK)
        status = core_team_vote(
            team, has_ring && self->rail_count > 1 ? rdma_connect(&self->link, NULL, 0) : CORE_OK);

    *out_link = NULL;
    if (self && status == CORE_OK) {
        for (int rail = 0; rail < self->rail_count; rail++)
            core_log(CORE_LOG_INFO, "RDMA on %s", rdma_port_text(&self->rails[rail].port).text);
        *out_link = &self->link;
    } else if (self) {
        if (!takes_any && team->coord->rank == 0 &&
            (self->rails->device || core_settings.rdma_device[0]))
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
