/* One peer's queue pairs: their life, and the work requests posted to them. */
#include "rdma/link.h"

#include "core/clock.h"
#include "core/log.h"
#include "core/settings.h"
#include "core/wait.h"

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

/*
 * A RoCE port looks for its peer's Ethernet address here, which can time out while a large job
 * starts. The pauses double, and come to half of PGSHIM_RDMA_TIMEOUT. Gives an errno.
 */
static int modify_qp(const struct rdma_peer *peer, int rail, struct ibv_qp_attr *attr, int mask)
{
    for (int left = RETRIES;; left--) {
        int error = abs(rdma_verbs.modify_qp(peer->qps[rail], attr, mask));

        if (left == 0 || (error != ETIMEDOUT && error != EAGAIN && error != EINTR))
            return error;
        core_log(CORE_LOG_DEBUG, "trying ibv_modify_qp again: %s", strerror(error));

        uint64_t end_ns = core_clock_ns() +
                          ((uint64_t)(core_settings.rdma_timeout_s * CORE_NS_PER_S) >> (left + 1));

        for (struct core_wait wait = core_wait_for(peer->rank); core_clock_ns() < end_ns;)
            if (core_wait_step(&wait) != CORE_OK)
                return error;
    }
}

static int create_qp(struct rdma_link *self, struct rdma_peer *peer, int rail)
{
    const struct rdma_rail *own = &self->rails[rail];
    /* A further rail has room for every READ that a link can have under way. */
    struct ibv_qp_cap cap = {.max_send_wr = rail ? CORE_MAX_INFLIGHT : self->send_depth,
                             .max_recv_wr = rail ? 1 : self->recv_depth,
                             .max_send_sge = 1,
                             .max_recv_sge = 1,
                             .max_inline_data = rail ? 0 : MAX_INLINE_BYTES};

    /* No query gives the inline limit. */
    for (;; cap.max_inline_data = cap.max_inline_data > MIN_INLINE_BYTES ? cap.max_inline_data / 2
                                                                         : 0) {
        struct ibv_qp_init_attr attr = {.send_cq = own->cq,
                                        .recv_cq = own->cq,
                                        .cap = cap,
                                        .qp_type = IBV_QPT_RC,
                                        .sq_sig_all = 1};

        if ((peer->qps[rail] = rdma_verbs.create_qp(own->device->pd, &attr))) {
            if (rail == 0)
                peer->inline_bytes = attr.cap.max_inline_data;
            return attr.cap.max_send_wr < cap.max_send_wr || attr.cap.max_recv_wr < cap.max_recv_wr
                       ? ENOSPC
                       : 0;
        }
        if (cap.max_inline_data == 0)
            return errno;
    }
}

int rdma_peer_extend(struct rdma_link *self, struct rdma_peer *peer, int rail)
{
    const struct rdma_port *port = &self->rails[rail].port;
    struct ibv_qp_attr attr = {.qp_state = IBV_QPS_INIT,
                               .qp_access_flags = IBV_ACCESS_REMOTE_READ,
                               .pkey_index = (uint16_t)port->path.pkey_index,
                               .port_num = (uint8_t)port->number};
    int error = create_qp(self, peer, rail);

    if (!error)
        error = modify_qp(peer, rail, &attr,
                          IBV_QP_STATE | IBV_QP_ACCESS_FLAGS | IBV_QP_PKEY_INDEX | IBV_QP_PORT);
    if (error)
        return core_fail(CORE_ERR_SYSTEM, "cannot make a queue pair on %s: %s%s", port->device,
                         strerror(error), error == ENOMEM ? "; raise ulimit -l" : "");
    return CORE_OK;
}

int rdma_peer_create(struct rdma_link *self, int rank)
{
    if ((unsigned)(self->peer_count + 1) * (self->send_depth + self->recv_depth) >
        (unsigned)self->rails->cq->cqe)
        return core_fail(CORE_ERR_UNAVAILABLE,
                         "the completion queue of %s is too small for more than %d peers; lower "
                         "PG_INFLIGHT, or set PGSHIM_COLLECTIVES=^alltoall",
                         self->rails->port.device, self->peer_count);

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

    if (status == CORE_OK)
        status = rdma_peer_extend(self, peer, 0);
    for (uint32_t slot = 0; status == CORE_OK && slot < self->recv_depth; slot++)
        rdma_post_recv(self, peer, slot);
    if (peer->failure)
        return core_fail(CORE_ERR_SYSTEM, "cannot make a queue pair on %s: %s",
                         self->rails->port.device, peer->failure);
    return status;
}

/* A try lasts 4.096 us times two to this power. */
static uint8_t timeout_code(void)
{
    uint8_t code = 1;

    while (4.096e-6 * (1U << code) * (RETRIES + 1) < core_settings.rdma_timeout_s)
        code++;
    return code;
}

int rdma_peer_connect(struct rdma_link *self, struct rdma_peer *peer, int rail,
                      const struct rdma_end *end, uint32_t qpn)
{
    const struct rdma_card *own = &self->card, *card = &peer->card;
    const struct rdma_port *port = &self->rails[rail].port;
    const struct rdma_device *device = self->rails[rail].device;
    struct ibv_qp_attr attr = {
        .qp_state = IBV_QPS_RTR,
        .dest_qp_num = qpn,
        .rq_psn = card->first_psn,
        .sq_psn = own->first_psn,
        .max_dest_rd_atomic = rdma_served_reads(device),
        .max_rd_atomic =
            (uint8_t)core_min(end->served_reads, (size_t)device->limits.max_qp_init_rd_atom),
        .min_rnr_timer = RNR_TIMER_CODE,
        .timeout = timeout_code(),
        .retry_cnt = RETRIES,
        .rnr_retry = RETRIES,
    };

    peer->probe_keys[rail] = end->probe_key;
    if (end->address.is_infiniband != port->path.address.is_infiniband)
        return core_fail(CORE_ERR_UNAVAILABLE,
                         "one of rank %d on %s and rank %d on %s chose InfiniBand, the other RoCE; "
                         "set PGSHIM_RDMA_DEVICE",
                         own->rank, own->host, card->rank, card->host);
    rdma_path_aim(&port->path, port->number, &end->address, &attr);

    int error = modify_qp(peer, rail, &attr,
                          IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
                              IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);

    attr.qp_state = IBV_QPS_RTS;
    if (!error)
        error = modify_qp(peer, rail, &attr,
                          IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_TIMEOUT |
                              IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY);
    if (error)
        return core_fail(CORE_ERR_UNAVAILABLE,
                         "no RDMA route to rank %d on %s from %s: %s; check PGSHIM_RDMA_DEVICE and "
                         "PGSHIM_RDMA_GID",
                         card->rank, card->host, rdma_port_text(port).text, strerror(error));
    return CORE_OK;
}

void rdma_peer_trim(struct rdma_peer *peer, int rail_count)
{
    for (int rail = rail_count; rail < RDMA_MAX_RAILS; rail++) {
        if (peer->qps[rail])
            rdma_verbs.destroy_qp(peer->qps[rail]);
        peer->qps[rail] = NULL;
    }
    peer->rail_count = rdma_fewer(peer->rail_count, rail_count);
}

void rdma_peers_destroy(struct rdma_link *self)
{
    while (self->peer_count > 0) {
        struct rdma_peer *peer = self->peers[--self->peer_count];

        rdma_peer_trim(peer, 0);
        rdma_memory_free(&peer->slots);
        free(peer);
    }
}

void rdma_post_recv(struct rdma_link *self, struct rdma_peer *peer, uint32_t slot)
{
    struct ibv_sge part = {(uintptr_t)rdma_slot(self, peer, slot), (uint32_t)self->slot_bytes,
                           peer->slots.on[0]->lkey};
    struct ibv_recv_wr request = {
        .wr_id = rdma_work_id(peer, RDMA_RECV, slot), .sg_list = &part, .num_sge = 1};
    struct ibv_recv_wr *refused;

    if (!peer->failure && ibv_post_recv(peer->qps[0], &request, &refused) != 0)
        peer->failure = "the device refused a receive";
}

static bool post(struct rdma_peer *peer, int rail, struct ibv_send_wr request, struct ibv_sge part)
{
    struct ibv_send_wr *refused;

    /* To some devices, a part of no bytes means 2 GiB. */
    request.sg_list = &part;
    request.num_sge = part.length > 0;
    if (!peer->failure && ibv_post_send(peer->qps[rail], &request, &refused) != 0) {
        peer->failure = "the device refused a request";
        peer->failed_rail = rail;
    }
    return !peer->failure;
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

    peer->posted += post(peer, 0, request, (struct ibv_sge){(uintptr_t)data, (uint32_t)bytes, key});
    if (kind != RDMA_NOTE || peer->owes_note)
        peer->vital = peer->posted;
    peer->reported = peer->consumed;
    peer->owes_note = false;
}

void rdma_post_read(struct rdma_link *self, struct rdma_peer *peer, int rail, uint64_t id,
                    struct ibv_sge target, uint64_t address, uint32_t key)
{
    struct ibv_send_wr request = {
        .wr_id = id, .opcode = IBV_WR_RDMA_READ, .wr.rdma = {address, key}};

    if (rail == 0)
        peer->posted += post(peer, rail, request, target);
    else
        self->rails[rail].pending += post(peer, rail, request, target);
}

void rdma_post_probe(struct rdma_link *self, struct rdma_peer *peer, int rail)
{
    struct ibv_sge room = {(uintptr_t)rdma_probe_room(self),
                           rail < peer->rail_count ? 0 : RDMA_PROBE_BYTES,
                           self->staging.on[rail]->lkey};

    rdma_post_read(self, peer, rail, rdma_work_id(peer, RDMA_PROBE, 0), room,
                   peer->card.probe_address, peer->probe_keys[rail]);
}
