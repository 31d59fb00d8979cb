/* One peer's queue pair: its life, and the work requests posted to it. */
#include "rdma/link.h"

#include "core/settings.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_INLINE_BYTES = 256,
    MIN_INLINE_BYTES = 32,
    RETRIES = 6,        /* 7 means for ever to some devices */
    RNR_TIMER_CODE = 12 /* 0.64 ms */
};

static int create_qp(struct rdma_link *self, struct rdma_peer *peer)
{
    /* No query gives the inline limit. */
    for (uint32_t inline_bytes = MAX_INLINE_BYTES;;
         inline_bytes = inline_bytes > MIN_INLINE_BYTES ? inline_bytes / 2 : 0) {
        struct ibv_qp_init_attr attr = {
            .send_cq = self->cq,
            .recv_cq = self->cq,
            .cap = {.max_send_wr = self->send_depth,
                    .max_recv_wr = self->recv_depth,
                    .max_send_sge = 1,
                    .max_recv_sge = 1,
                    .max_inline_data = inline_bytes},
            .qp_type = IBV_QPT_RC,
            .sq_sig_all = 1,
        };

        if ((peer->qp = rdma_verbs.create_qp(self->device->pd, &attr))) {
            peer->inline_bytes = attr.cap.max_inline_data;
            return attr.cap.max_send_wr < self->send_depth ||
                           attr.cap.max_recv_wr < self->recv_depth
                       ? ENOSPC
                       : 0;
        }
        if (inline_bytes == 0)
            return errno;
    }
}

int rdma_peer_create(struct rdma_link *self, int rank)
{
    if ((unsigned)(self->peer_count + 1) * (self->send_depth + self->recv_depth) >
        (unsigned)self->cq->cqe)
        return core_fail(CORE_ERR_UNAVAILABLE,
                         "the completion queue of %s is too small for more than %d peers; lower "
                         "PG_INFLIGHT, or set PGSHIM_COLLECTIVES=^alltoall",
                         self->port.device, self->peer_count);

    size_t place = (size_t)rdma_peer_place(self, rank), count = (size_t)self->peer_count;
    struct rdma_peer **peers = reallocarray(self->peers, count + 1, sizeof(struct rdma_peer *));
    struct rdma_peer *peer = peers ? calloc(1, sizeof *peer) : NULL;

    self->peers = peers ? peers : self->peers;
    if (!peer)
        return core_fail(CORE_ERR_MEMORY, "out of memory for an RDMA peer");
    memmove(peers + place + 1, peers + place, (count - place) * sizeof(struct rdma_peer *));
    peers[place] = peer;
    self->peer_count++;
    peer->rank = rank;
    peer->recvs_end = &peer->recvs;

    int status =
        rdma_memory_make(self, (self->recv_depth + self->window) * self->slot_bytes, &peer->slots);

    if (status != CORE_OK)
        return status;

    struct ibv_qp_attr attr = {.qp_state = IBV_QPS_INIT,
                               .qp_access_flags = IBV_ACCESS_REMOTE_READ,
                               .pkey_index = (uint16_t)self->port.pkey_index,
                               .port_num = (uint8_t)self->port.number};
    int error = create_qp(self, peer);

    if (!error)
        error = rdma_verbs.modify_qp(
            peer->qp, &attr, IBV_QP_STATE | IBV_QP_ACCESS_FLAGS | IBV_QP_PKEY_INDEX | IBV_QP_PORT);
    for (uint32_t slot = 0; !error && slot < self->recv_depth; slot++)
        rdma_post_recv(self, peer, slot);
    if (error || peer->failure)
        return core_fail(CORE_ERR_SYSTEM, "cannot make a queue pair on %s: %s%s", self->port.device,
                         error ? strerror(error) : peer->failure,
                         error == ENOMEM ? "; raise ulimit -l" : "");
    return CORE_OK;
}

/* A try lasts 4.096 us times two to this power. */
static uint8_t timeout_code(void)
{
    uint8_t code = 1;

    while (4.096e-6 * (1U << code) * (RETRIES + 1) < core_settings.rdma_timeout_s)
        code++;
    return code;
}

int rdma_peer_connect(struct rdma_link *self, struct rdma_peer *peer, const struct rdma_card *card,
                      uint32_t qpn)
{
    const struct rdma_card *own = &self->card;
    struct ibv_qp_attr attr = {
        .qp_state = IBV_QPS_RTR,
        .dest_qp_num = qpn,
        .rq_psn = card->first_psn,
        .sq_psn = own->first_psn,
        .max_dest_rd_atomic = own->served_reads,
        .max_rd_atomic =
            (uint8_t)core_min(card->served_reads, (size_t)self->device->limits.max_qp_init_rd_atom),
        .min_rnr_timer = RNR_TIMER_CODE,
        .timeout = timeout_code(),
        .retry_cnt = RETRIES,
        .rnr_retry = RETRIES,
    };

    peer->card = *card;
    if (card->address.is_infiniband != own->address.is_infiniband)
        return core_fail(CORE_ERR_UNAVAILABLE,
                         "one of rank %d on %s and rank %d on %s chose InfiniBand, the other RoCE; "
                         "set PGSHIM_RDMA_DEVICE",
                         own->rank, own->host, card->rank, card->host);
    rdma_port_aim(&self->port, &card->address, &attr);

    int error =
        rdma_verbs.modify_qp(peer->qp, &attr,
                             IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
                                 IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);

    attr.qp_state = IBV_QPS_RTS;
    if (!error)
        error = rdma_verbs.modify_qp(peer->qp, &attr,
                                     IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC |
                                         IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY);
    if (error)
        return core_fail(CORE_ERR_UNAVAILABLE,
                         "no RDMA route to rank %d on %s from %s: %s; check PGSHIM_RDMA_DEVICE and "
                         "PGSHIM_RDMA_GID",
                         card->rank, card->host, rdma_port_text(&self->port).text, strerror(error));
    peer->is_connected = true;
    return CORE_OK;
}

void rdma_peers_destroy(struct rdma_link *self)
{
    while (self->peer_count > 0) {
        struct rdma_peer *peer = self->peers[--self->peer_count];

        if (peer->qp)
            rdma_verbs.destroy_qp(peer->qp);
        rdma_memory_free(peer->slots);
        free(peer);
    }
}

void rdma_post_recv(struct rdma_link *self, struct rdma_peer *peer, uint32_t slot)
{
    struct ibv_sge part = {(uintptr_t)rdma_slot(self, peer, slot), (uint32_t)self->slot_bytes,
                           peer->slots->lkey};
    struct ibv_recv_wr request = {
        .wr_id = rdma_work_id(peer, RDMA_RECV, slot), .sg_list = &part, .num_sge = 1};
    struct ibv_recv_wr *refused;

    if (!peer->failure && ibv_post_recv(peer->qp, &request, &refused) != 0)
        peer->failure = "the device refused a receive";
}

static void post(struct rdma_peer *peer, struct ibv_send_wr request, const void *buffer,
                 size_t bytes, uint32_t key)
{
    struct ibv_sge part = {(uintptr_t)buffer, (uint32_t)bytes, key};
    struct ibv_send_wr *refused;

    /* To some devices, a part of no bytes means 2 GiB. */
    request.sg_list = &part;
    request.num_sge = bytes > 0;
    if (peer->failure)
        return;
    if (ibv_post_send(peer->qp, &request, &refused) == 0)
        peer->posted++;
    else
        peer->failure = "the device refused a request";
}

void rdma_post_send(struct rdma_peer *peer, enum rdma_kind kind, bool is_last, const void *data,
                    size_t bytes, uint32_t key)
{
    struct ibv_send_wr request = {
        .wr_id = rdma_work_id(peer, kind, 0),
        .opcode = IBV_WR_SEND_WITH_IMM,
        .send_flags = bytes > 0 && bytes <= peer->inline_bytes ? IBV_SEND_INLINE : 0,
        .imm_data = htonl(peer->consumed | kind << RDMA_KIND_SHIFT | (is_last ? RDMA_LAST : 0U)),
    };

    post(peer, request, data, bytes, key);
    if (kind != RDMA_NOTE || peer->owes_note)
        peer->vital = peer->posted;
    peer->reported = peer->consumed;
    peer->owes_note = false;
}

void rdma_post_read(struct rdma_peer *peer, uint64_t id, void *buffer, uint32_t key,
                    struct rdma_offer source)
{
    struct ibv_send_wr request = {
        .wr_id = id, .opcode = IBV_WR_RDMA_READ, .wr.rdma = {source.address, source.key}};

    post(peer, request, buffer, source.bytes, key);
}

void rdma_post_probe(struct rdma_link *self, struct rdma_peer *peer, size_t bytes)
{
    const struct rdma_card *card = &peer->card;

    rdma_post_read(peer, rdma_work_id(peer, RDMA_PROBE, 0), rdma_probe_room(self),
                   self->staging->lkey,
                   (struct rdma_offer){card->probe_address, bytes, card->probe_key});
}
