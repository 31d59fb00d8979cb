/* The protocol of rdma/link.h: from transfers to work requests, and from completions back. */
#include "rdma/link.h"

#include <arpa/inet.h>
#include <string.h>

enum { POLL_BATCH = 16 };

static const char mismatch[] = "it sent another size than expected; all ranks must make the same "
                               "collective calls in the same order";

static unsigned place_of(const struct rdma_link *self, uint8_t count)
{
    return count & (self->window - 1);
}

/* The lowest. */
static int take_bit(uint64_t *set)
{
    int bit = __builtin_ctzll(*set);

    *set &= *set - 1;
    return bit;
}

static void finish(struct rdma_peer *peer, struct core_transfer *transfer)
{
    transfer->done = true;
    peer->awaited--;
}

static void post_message(struct rdma_link *self, struct rdma_peer *peer, enum rdma_kind kind,
                         bool is_last, const void *data, size_t bytes, struct rdma_sent sent)
{
    unsigned place = place_of(self, peer->sent_count++);

    if (bytes > peer->inline_bytes)
        data = memcpy(rdma_slot(self, peer, self->recv_depth + place), data, bytes);
    peer->sent[place] = sent;
    rdma_post_send(peer, kind, is_last, data, bytes, peer->slots.on[0]->lkey);
}

/* Posts the transfer's next message, if it can. */
static bool send_part(struct rdma_link *self, struct rdma_peer *peer,
                      struct core_transfer *transfer)
{
    const char *data = (const char *)transfer->buffer + transfer->moved_bytes;
    size_t left = transfer->bytes - transfer->moved_bytes;

    if ((uint8_t)(peer->sent_count - peer->acked) == self->window || !rdma_has_room(self, peer))
        return false;
    if (transfer->bytes <= self->eager_bytes) {
        size_t bytes = core_min(left, self->slot_bytes);

        post_message(self, peer, RDMA_DATA, bytes == left, data, bytes,
                     (struct rdma_sent){NULL, -1});
        transfer->moved_bytes += bytes;
        return true;
    }

    const struct rdma_region *region = rdma_find_pin(self, transfer, false);
    struct rdma_offer offer = {0};
    int piece = -1;

    offer.bytes = left;
    if (!region) {
        if (!self->free_pieces)
            return false;
        piece = take_bit(&self->free_pieces);
        offer.bytes = core_min(left, self->piece_bytes);
        data = memcpy(rdma_piece(self, piece), data, offer.bytes);
        region = &self->staging;
    }
    offer.address = (uintptr_t)data;
    for (int rail = 0; rail < region->rail_count; rail++)
        offer.keys[rail] = region->on[rail]->rkey;
    post_message(self, peer, RDMA_OFFER, offer.bytes == left, &offer,
                 offsetof(struct rdma_offer, keys) +
                     (size_t)region->rail_count * sizeof *offer.keys,
                 (struct rdma_sent){offer.bytes == left ? transfer : NULL, piece});
    transfer->moved_bytes += offer.bytes;
    return true;
}

/* Strictly in order, so that no send waits for staging memory that a later one holds. */
static int push_sends(struct rdma_link *self)
{
    for (struct core_transfer *transfer; (transfer = self->sends);) {
        struct rdma_peer *peer = rdma_peer_of(self, transfer->peer);
        bool has_moved = send_part(self, peer, transfer);

        if (CORE_UNLIKELY(peer->failure))
            return rdma_fail_peer(self, peer, peer->failure);
        if (!has_moved)
            break;
        if (transfer->moved_bytes < transfer->bytes)
            continue;
        if (!(self->sends = transfer->next))
            self->sends_end = &self->sends;
        if (transfer->bytes <= self->eager_bytes)
            finish(peer, transfer);
    }
    return CORE_OK;
}

/* Posts READs for what is left of the offer, as far as it can, and takes that off the offer. They
 * go in turn over the rails on which both ends have the memory registered. */
static void pull(struct rdma_link *self, struct rdma_peer *peer, struct rdma_arrival *arrival,
                 struct rdma_offer *offer)
{
    struct core_transfer *transfer = peer->recvs;
    const struct rdma_region *pin = rdma_find_pin(self, transfer, true);
    const struct rdma_region *region = pin ? pin : &self->staging;
    size_t keys = (arrival->bytes - offsetof(struct rdma_offer, keys)) / sizeof *offer->keys;
    int rail_count = rdma_fewer(rdma_fewer(peer->rail_count, region->rail_count), (int)keys);
    size_t max_bytes = rail_count > 1 ? self->stripe_bytes : self->max_read_bytes;
    uint64_t fitting = pin ? UINT64_MAX : rdma_first_bits((size_t)self->link.inflight);

    while (offer->bytes > 0 && self->free_reads & fitting && rdma_has_room(self, peer)) {
        char *target = (char *)transfer->buffer + transfer->moved_bytes;
        int index = take_bit(&self->free_reads), rail = (int)(peer->turn++ % (unsigned)rail_count);
        size_t bytes = core_min(offer->bytes, pin ? max_bytes : self->piece_bytes);
        struct ibv_sge landing = {
            (uintptr_t)(pin ? target : rdma_piece(self, self->link.inflight + index)),
            (uint32_t)bytes, region->on[rail]->lkey};

        self->reads[index] = (struct rdma_read){arrival, pin ? NULL : target, bytes};
        rdma_post_read(self, peer, rail, rdma_work_id(peer, RDMA_READ, (uint32_t)index), landing,
                       offer->address, offer->keys[rail]);
        arrival->reads++;
        offer->address += bytes;
        offer->bytes -= bytes;
        transfer->moved_bytes += bytes;
    }
    self->reads_are_wanted |= offer->bytes > 0 && !(self->free_reads & fitting);
}

/* Gives the messages that have arrived to the receives that are posted. False on a mismatch. */
static bool start_arrivals(struct rdma_link *self, struct rdma_peer *peer)
{
    for (; peer->started != peer->arrived && peer->recvs; peer->started++) {
        struct rdma_arrival *arrival = &peer->arrivals[place_of(self, peer->started)];
        struct core_transfer *transfer = peer->recvs;
        void *payload = rdma_slot(self, peer, arrival->slot);
        struct rdma_offer *offer = arrival->is_offer ? payload : NULL;
        size_t left = transfer->bytes - transfer->moved_bytes;
        size_t bytes = offer ? offer->bytes : arrival->bytes;
        bool fits = transfer->may_be_shorter ? bytes <= left : bytes == left;

        if (CORE_UNLIKELY(arrival->is_last ? !fits : bytes >= left))
            return false;
        if (offer) {
            pull(self, peer, arrival, offer);
            if (offer->bytes > 0)
                break;
        } else {
            memcpy((char *)transfer->buffer + transfer->moved_bytes, payload, bytes);
            transfer->moved_bytes += bytes;
        }
        if (arrival->is_last) {
            arrival->ends = transfer;
            if (!(peer->recvs = transfer->next))
                peer->recvs_end = &peer->recvs;
        }
    }
    return true;
}

/* Nothing runs between calls, so a receive is done only together with the NOTE that it owes. */
static void consume_arrivals(struct rdma_link *self, struct rdma_peer *peer)
{
    if (!rdma_has_room(self, peer) && !peer->failure)
        return;
    for (; peer->consumed != peer->started; peer->consumed++) {
        const struct rdma_arrival *arrival = &peer->arrivals[place_of(self, peer->consumed)];

        if (arrival->reads > 0)
            break;
        rdma_post_recv(self, peer, arrival->slot);
        peer->owes_note |= arrival->is_offer;
        if (arrival->ends)
            finish(peer, arrival->ends);
    }
    if (peer->owes_note || (uint8_t)(peer->consumed - peer->reported) >= self->window / 2)
        rdma_post_send(peer, RDMA_NOTE, false, NULL, 0, 0);
}

static int advance(struct rdma_link *self, struct rdma_peer *peer)
{
    if (!start_arrivals(self, peer))
        return rdma_fail_peer(self, peer, mismatch);
    consume_arrivals(self, peer);
    if (CORE_UNLIKELY(peer->failure) && peer->awaited > 0)
        return rdma_fail_peer(self, peer, peer->failure);
    return CORE_OK;
}

static int on_message(struct rdma_link *self, struct rdma_peer *peer, const struct ibv_wc *done)
{
    uint32_t word = ntohl(done->imm_data), slot = (uint16_t)done->wr_id;
    enum rdma_kind kind = (uint8_t)(word >> RDMA_KIND_SHIFT);

    if (kind == RDMA_ABORT)
        return rdma_fail_on_abort(self, rdma_slot(self, peer, slot), done->byte_len);
    if (kind == RDMA_NOTE)
        rdma_post_recv(self, peer, slot);
    else
        peer->arrivals[place_of(self, peer->arrived++)] =
            (struct rdma_arrival){.slot = slot,
                                  .bytes = done->byte_len,
                                  .is_offer = kind == RDMA_OFFER,
                                  .is_last = word & RDMA_LAST};
    for (; peer->acked != (uint8_t)word; peer->acked++) {
        const struct rdma_sent *sent = &peer->sent[place_of(self, peer->acked)];

        if (sent->piece >= 0)
            self->free_pieces |= (uint64_t)1 << sent->piece;
        if (sent->ends)
            finish(peer, sent->ends);
    }
    return CORE_OK;
}

static void on_read(struct rdma_link *self, int index)
{
    const struct rdma_read *read = &self->reads[index];

    if (read->copy_to)
        memcpy(read->copy_to, rdma_piece(self, self->link.inflight + index), read->bytes);
    read->arrival->reads--;
    self->free_reads |= (uint64_t)1 << index;
}

static int on_completion(struct rdma_link *self, int rail, const struct ibv_wc *done)
{
    struct rdma_peer *peer = rdma_work_peer(self, done->wr_id);
    enum rdma_kind kind = rdma_work_kind(done->wr_id);
    int status = CORE_OK;

    rdma_note_completion(self, rail, done);
    if (done->status == IBV_WC_SUCCESS && kind == RDMA_RECV)
        status = on_message(self, peer, done);
    else if (done->status == IBV_WC_SUCCESS && kind == RDMA_READ)
        on_read(self, (uint16_t)done->wr_id);
    return status == CORE_OK ? advance(self, peer) : status;
}

static int poll_rail(struct rdma_link *self, int rail, bool *has_news)
{
    struct ibv_wc completions[POLL_BATCH];
    int count = ibv_poll_cq(self->rails[rail].cq, POLL_BATCH, completions), status = CORE_OK;

    if (CORE_UNLIKELY(count < 0)) {
        core_error_set("the completion queue of %s failed", self->rails[rail].port.device);
        rdma_abort(&self->link);
        return rdma_failure(self);
    }
    for (int i = 0; i < count && status == CORE_OK; i++)
        status = on_completion(self, rail, &completions[i]);
    *has_news |= count > 0;
    return status;
}

int rdma_progress(struct core_link *link)
{
    struct rdma_link *self = (struct rdma_link *)link;
    bool has_news = false;
    int status = CORE_OK;

    if (CORE_UNLIKELY(self->has_failed))
        return rdma_failure(self);
    for (int rail = 0; rail < self->rail_count && status == CORE_OK; rail++)
        if (rail == 0 || self->rails[rail].pending > 0)
            status = poll_rail(self, rail, &has_news);
    if (status == CORE_OK && !has_news)
        return rdma_note_idle(self);
    self->idle_polls = 0;
    if (self->reads_are_wanted && self->free_reads) {
        self->reads_are_wanted = false;
        for (int i = 0; i < self->peer_count && status == CORE_OK; i++)
            status = advance(self, self->peers[i]);
    }
    return status == CORE_OK ? push_sends(self) : status;
}

static void enqueue(struct rdma_link *self, struct core_transfer ***end,
                    struct core_transfer *transfer)
{
    transfer->next = NULL;
    transfer->moved_bytes = 0;
    **end = transfer;
    *end = &transfer->next;
    rdma_peer_of(self, transfer->peer)->awaited++;
    self->idle_polls = 0;
}

int rdma_send(struct core_link *link, struct core_transfer *transfer)
{
    struct rdma_link *self = (struct rdma_link *)link;

    if (CORE_UNLIKELY(self->has_failed))
        return rdma_failure(self);
    enqueue(self, &self->sends_end, transfer);
    return push_sends(self);
}

int rdma_recv(struct core_link *link, struct core_transfer *transfer)
{
    struct rdma_link *self = (struct rdma_link *)link;

    if (CORE_UNLIKELY(self->has_failed))
        return rdma_failure(self);
    enqueue(self, &rdma_peer_of(self, transfer->peer)->recvs_end, transfer);
    return advance(self, rdma_peer_of(self, transfer->peer));
}
