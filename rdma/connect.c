/*
 * Connecting more peers, and more rails, over the ring: the coordinator is out of reach by now.
 *
 * A rank that fails aborts the link. Each other rank waits only for a ring neighbour, for its own
 * probes or for a retry's pause, so the ABORT reaches it unless it has finished.
 */
#include "rdma/link.h"

#include "core/log.h"
#include "core/wait.h"

#include <stdlib.h>
#include <string.h>

static _Atomic int rails_worth_trying = RDMA_MAX_RAILS;

int rdma_rails_worth_trying(void)
{
    return rails_worth_trying;
}

static int pass_to_the_right(struct rdma_link *self, void *out, void *in, size_t bytes)
{
    struct core_link *link = &self->link;
    struct core_transfer send = {.peer = rdma_right(self), .buffer = out, .bytes = bytes};
    struct core_transfer recv = {.peer = rdma_left(self), .buffer = in, .bytes = bytes};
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

/* One lap, which ends on no rank before all have begun it. */
static int agree_on_rails(struct rdma_link *self)
{
    int status = CORE_OK;

    for (int hop = 1; hop < self->link.size && status == CORE_OK; hop++) {
        uint8_t own = (uint8_t)self->sound_rails, theirs = own;

        status = pass_to_the_right(self, &own, &theirs, sizeof own);
        self->sound_rails = rdma_fewer(own, theirs);
    }
    return status;
}

/* Only the first rail's failure is the link's. */
static int settle(struct rdma_link *self, int rail, int status)
{
    if (status == CORE_OK || rail == 0)
        return status;
    core_log(CORE_LOG_INFO, "%s", core_error_text());
    self->sound_rails = rail;
    return CORE_OK;
}

/* A rank's new queue pairs. */
struct table {
    struct rdma_card card;
    struct rdma_end ends[RDMA_MAX_RAILS];
    uint32_t qpns[]; /* for each rank, one a rail; 0 where there is none */
};

static void fill(struct rdma_link *self, struct table *table)
{
    table->card = self->card;
    for (int rail = 0; rail < self->rail_count; rail++)
        table->ends[rail] = rdma_rail_end(self, rail);
    for (int i = 0; i < self->peer_count; i++) {
        struct rdma_peer *peer = self->peers[i];

        for (int rail = peer->rail_count; rail < self->sound_rails; rail++) {
            if (rail > 0)
                settle(self, rail, rdma_peer_extend(self, peer, rail));
            if (rail < self->sound_rails)
                table->qpns[peer->rank * self->rail_count + rail] = peer->qps[rail]->qp_num;
        }
    }
}

static int connect_to(struct rdma_link *self, int owner, const struct table *table)
{
    const uint32_t *qpns = &table->qpns[(size_t)self->link.rank * (size_t)self->rail_count];
    int status = CORE_OK;

    for (int rail = 0; rail < self->sound_rails && status == CORE_OK; rail++) {
        if (qpns[rail] == 0)
            continue;

        struct rdma_peer *peer = rdma_peer_of(self, owner);

        peer->card = table->card;
        status =
            settle(self, rail, rdma_peer_connect(self, peer, rail, &table->ends[rail], qpns[rail]));
    }
    return status;
}

/* Each rank's table goes round the ring. */
static int swap_queue_pairs(struct rdma_link *self)
{
    int size = self->link.size;
    size_t bytes =
        sizeof(struct table) + (size_t)size * (size_t)self->rail_count * sizeof(uint32_t);
    struct table *table = calloc(1, bytes), *next_table = calloc(1, bytes);
    int status =
        table && next_table ? CORE_OK : core_fail(CORE_ERR_MEMORY, "out of memory for RDMA peers");

    if (status == CORE_OK)
        fill(self, table);
    for (int hop = 1; hop < size && status == CORE_OK; hop++) {
        status = pass_to_the_right(self, table, next_table, bytes);
        if (status == CORE_OK)
            status = connect_to(self, (self->link.rank + size - hop) % size, next_table);
        memcpy(table, next_table, bytes);
    }
    free(next_table);
    free(table);
    return status;
}

static bool awaits_probes(const struct rdma_link *self, const struct rdma_peer *peer)
{
    bool awaits = peer->rail_count == 0 && !peer->failure && peer->completed < peer->posted;

    for (int rail = 1; rail < self->rail_count; rail++)
        awaits |= self->rails[rail].pending > 0;
    return awaits;
}

int rdma_try_peers(struct rdma_link *self, int rail_count)
{
    for (int i = 0; i < self->peer_count; i++)
        for (int rail = self->peers[i]->rail_count; rail < rail_count; rail++)
            rdma_post_probe(self, self->peers[i], rail);
    for (int i = 0; i < self->peer_count; i++) {
        const struct rdma_peer *peer = self->peers[i];

        for (struct core_wait wait = core_wait_for(peer->rank); awaits_probes(self, peer);) {
            int status = rdma_progress(&self->link);

            if (status != CORE_OK || (status = core_wait_step(&wait)) != CORE_OK)
                return status;
        }
        if (peer->failure)
            return core_fail(
                CORE_ERR_UNAVAILABLE,
                "cannot reach rank %d on %s by RDMA from %s; check PGSHIM_RDMA_DEVICE, "
                "PGSHIM_RDMA_GID, the MTU, and firewalls on UDP port 4791",
                peer->card.rank, peer->card.host,
                rdma_port_text(&self->rails[peer->failed_rail].port).text);
    }
    return CORE_OK;
}

static void drop_rails(struct rdma_link *self)
{
    const struct rdma_port *port = &self->rails[self->sound_rails].port;

    if (self->link.rank == 0)
        core_log(CORE_LOG_WARN,
                 "RDMA goes on without %s:%d, as its rail failed some rank (PGSHIM_LOG=info says "
                 "how); set PGSHIM_RDMA_DEVICE, or PGSHIM_RDMA_RAILS=%d",
                 port->device, port->number, self->sound_rails);
    rails_worth_trying = self->sound_rails;
    rdma_rails_trim(self, self->sound_rails);
}

static bool has_peer(const struct rdma_link *self, int rank)
{
    int place = rdma_peer_place(self, rank);

    return place < self->peer_count && self->peers[place]->rank == rank;
}

int rdma_connect(struct core_link *link, const int *peers, int peer_count)
{
    struct rdma_link *self = (struct rdma_link *)link;
    int status = self->has_failed ? rdma_failure(self) : CORE_OK;

    for (int i = 0; i < peer_count && status == CORE_OK; i++)
        if (!has_peer(self, peers[i]))
            status = rdma_peer_create(self, peers[i]);
    if (status == CORE_OK)
        status = swap_queue_pairs(self);
    if (status == CORE_OK)
        status = agree_on_rails(self);
    if (status == CORE_OK)
        status = rdma_try_peers(self, self->sound_rails);
    if (status == CORE_OK)
        status = agree_on_rails(self);
    if (status != CORE_OK) {
        rdma_abort(link);
        return status;
    }
    if (self->sound_rails < self->rail_count)
        drop_rails(self);
    for (int i = 0; i < self->peer_count; i++)
        self->peers[i]->rail_count = self->rail_count;
    return CORE_OK;
}
