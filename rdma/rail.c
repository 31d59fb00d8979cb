/* What a link holds on each of its ports, and the sizes that follow from them. */
#include "rdma/link.h"

#include "core/log.h"
#include "core/settings.h"

#include <errno.h>
#include <string.h>

enum {
    MIN_WINDOW = 8,
    MAX_SLOT_BYTES = 16 << 10,
    MAX_PIECE_BYTES = 64 << 10,
    MAX_STAGING_BYTES = 1 << 20, /* each way */
    MIN_STRIPE_BYTES = 32 << 10,
    MAX_STRIPE_BYTES = 256 << 10,
};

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
    self->free_pieces = rdma_first_bits(inflight);
    self->sends_end = &self->sends;
}

/* A chunk makes one READ on each rail, so that every rail has as many under way as one would. */
static void set_stripes(struct rdma_link *self)
{
    size_t count = (size_t)self->rail_count;
    size_t share_bytes = core_round_up(core_div_up(self->link.chunk_bytes, count), CORE_LINE_BYTES);

    self->stripe_bytes = core_min(core_min(self->max_read_bytes, MAX_STRIPE_BYTES),
                                  core_max(share_bytes, MIN_STRIPE_BYTES));
    self->free_reads =
        rdma_first_bits(core_min(count * (size_t)self->link.inflight, CORE_MAX_INFLIGHT));
}

/* Every request has one completion, and a place in its queue until that is polled. */
static int create_cq(struct rdma_rail *rail, size_t entries)
{
    rail->cq = rdma_verbs.create_cq(rail->device->context, (int)entries, NULL, NULL, 0);
    if (rail->cq)
        return CORE_OK;
    return core_fail(CORE_ERR_SYSTEM, "cannot make a completion queue on %s: %s%s",
                     rail->port.device, strerror(errno),
                     errno == ENOMEM ? "; raise ulimit -l" : "");
}

static int open_device(struct rdma_link *self, const struct rdma_port *port,
                       size_t *out_max_message_bytes)
{
    struct rdma_rail *rail = &self->rails[self->rail_count++];

    rail->port = *port;
    return rdma_device_open(&rail->port, out_max_message_bytes, &rail->device);
}

static int open_first(struct rdma_link *self, const struct rdma_port *port, bool takes_any)
{
    size_t max_message_bytes, size = (size_t)self->link.size;
    int status = open_device(self, port, &max_message_bytes);

    if (status != CORE_OK)
        return status;
    set_sizes(self, max_message_bytes);

    size_t staging_bytes =
        2 * (size_t)self->link.inflight * self->piece_bytes + RDMA_PROBE_BYTES + CORE_MESSAGE_BYTES;

    /* Count the peers that connect on first use now, while ranks can still fall back. */
    size_t peers = 0, radix = size > 8 ? 4 : 2; /* as in sched/pattern.h */

    for (size_t distance = 1; distance < size; distance *= radix)
        peers = core_min(peers + 2 * (radix - 1), size - 1);
    status = rdma_memory_promise(self, staging_bytes + peers * (self->recv_depth + self->window) *
                                                           self->slot_bytes);
    if (status == CORE_OK || takes_any)
        status = rdma_memory_make(self, staging_bytes, &self->staging);
    if (status != CORE_OK)
        return status;
    return create_cq(self->rails, core_min(size * (self->send_depth + self->recv_depth),
                                           (size_t)self->rails->device->limits.max_cqe));
}

/* It carries a probe to each peer, or else READs. */
static int open_further(struct rdma_link *self, const struct rdma_port *port)
{
    size_t max_message_bytes;
    int status = open_device(self, port, &max_message_bytes);
    int budget = rdma_memory_promise(self, self->promised_bytes + self->staging.length);

    if (status != CORE_OK || (status = budget) != CORE_OK ||
        (status = rdma_memory_extend(self, &self->staging)) != CORE_OK)
        return status;
    self->max_read_bytes = core_min(self->max_read_bytes, max_message_bytes);
    return create_cq(&self->rails[self->rail_count - 1],
                     (size_t)self->link.size + CORE_MAX_INFLIGHT);
}

int rdma_rails_open(struct rdma_link *self, const struct rdma_port *ports, int count,
                    bool takes_any)
{
    int status = open_first(self, ports, takes_any), open = 1;

    if (status != CORE_OK)
        return status;
    while (open < count && open_further(self, &ports[open]) == CORE_OK)
        open++;
    if (open < count)
        core_log(CORE_LOG_INFO, "going on without %s:%d: %s", ports[open].device,
                 ports[open].number, core_error_text());
    rdma_rails_trim(self, open);
    return CORE_OK;
}

void rdma_rails_trim(struct rdma_link *self, int count)
{
    for (int i = 0; i < self->peer_count; i++)
        rdma_peer_trim(self->peers[i], count);
    for (enum core_pin use = 0; use < CORE_PIN_COUNT; use++)
        rdma_memory_trim(&self->pins[use], count);
    if (count == 0)
        rdma_memory_free(&self->staging);
    rdma_memory_trim(&self->staging, count);
    while (self->rail_count > count) {
        struct rdma_rail *rail = &self->rails[--self->rail_count];

        if (rail->cq)
            rdma_verbs.destroy_cq(rail->cq);
        if (rail->device)
            rdma_device_close(rail->device);
        rdma_memory_promise(self,
                            self->rail_count ? self->promised_bytes - self->staging.length : 0);
    }
    self->sound_rails = count;
    if (count > 0)
        set_stripes(self);
}

struct rdma_end rdma_rail_end(const struct rdma_link *self, int rail)
{
    return (struct rdma_end){self->rails[rail].port.path.address, self->staging.on[rail]->rkey,
                             rdma_served_reads(self->rails[rail].device)};
}
