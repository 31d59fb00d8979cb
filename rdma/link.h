/*
 * The link's state, and its protocol on each RC queue pair.
 *
 * Every SEND has an immediate word: its kind, and how many messages its sender has consumed.
 *
 *   DATA   carries a transfer's bytes. It is consumed once they are copied out.
 *   OFFER  says where they are. It is consumed once RDMA READs have fetched them, so the count also
 *          tells the owner that its memory is free again.
 *   NOTE   carries the count alone, and is sent only if that has grown.
 *   ABORT  says why the job failed, and is sent once.
 *
 * At most `window` DATAs and OFFERs go unacknowledged. A NOTE that its receiver has yet to see
 * acknowledges at least one of those, so there are at most `window` such NOTEs too. With twice the
 * window and one more receives posted, a SEND therefore always finds one. The counts wrap at 256,
 * which the window divides. tests/model/credits.pml checks this.
 */
#pragma once

#include "core/link.h"
#include "core/place.h"
#include "rdma/device.h"

enum rdma_kind { RDMA_DATA, RDMA_OFFER, RDMA_NOTE, RDMA_ABORT, RDMA_READ, RDMA_PROBE, RDMA_RECV };

/* The immediate word is the count, the kind above it, and this on the end of a transfer. */
enum { RDMA_KIND_SHIFT = 8, RDMA_LAST = 1 << 16 };

enum { RDMA_MAX_WINDOW = 64, RDMA_PROBE_BYTES = 4096 };

struct rdma_offer {
    uint64_t address, bytes;
    uint32_t key;
};

/* What a rank tells its peers before they connect. */
struct rdma_card {
    struct rdma_address address;
    uint64_t probe_address;
    uint32_t probe_key;
    uint32_t first_psn;
    uint32_t left_qpn, right_qpn;
    uint8_t served_reads;
    int rank; /* in the coordinator: the one that users know */
    char host[sizeof((struct core_place *)0)->name];
};

/* A message sent, until it is acknowledged. */
struct rdma_sent {
    struct core_transfer *ends; /* the send that is done then, if any */
    int piece;                  /* of staging memory, that is free then; -1 if none */
};

/* A message received, until it is consumed. */
struct rdma_arrival {
    struct core_transfer *ends;
    uint32_t slot, bytes;
    int reads; /* under way */
    bool is_offer, is_last;
};

struct rdma_peer {
    int rank;
    struct rdma_card card;
    struct ibv_qp *qp;
    struct ibv_mr *slots; /* those of the receives, then `window` for sends */
    uint32_t inline_bytes;
    bool is_connected;
    const char *failure; /* why the queue pair stopped; harmless until something awaits it */
    int awaited;         /* transfers that are not done */

    /* Work requests on the send queue. The peer cannot do without those up to `vital`. */
    uint64_t posted, completed, vital;

    uint8_t sent_count, acked;
    uint8_t arrived, started, consumed, reported;
    bool owes_note; /* an OFFER is among those consumed and not reported */
    struct core_transfer *recvs, **recvs_end;
    struct rdma_sent sent[RDMA_MAX_WINDOW];
    struct rdma_arrival arrivals[RDMA_MAX_WINDOW];
};

/* A READ under way. Each has a piece of staging memory. */
struct rdma_read {
    struct rdma_arrival *arrival;
    void *copy_to; /* NULL if it lands in its place */
    size_t bytes;
};

struct rdma_link {
    struct core_link link;
    struct rdma_device *device;
    struct rdma_port port;
    struct ibv_cq *cq;
    struct rdma_card card;
    struct rdma_peer **peers; /* those that have a queue pair, in rank order */
    int peer_count;

    unsigned window, send_depth, recv_depth;
    size_t eager_bytes, slot_bytes, piece_bytes, max_read_bytes;

    /* `inflight` pieces to send from, as many to read into, then the probe's and ABORT's room. */
    struct ibv_mr *staging;
    size_t promised_bytes; /* of locked memory, by rdma_memory_promise */
    struct ibv_mr *pins[CORE_PIN_COUNT];
    uint64_t free_pieces, free_reads; /* sets of bits */
    bool reads_are_wanted;            /* some peer found none free */
    struct rdma_read reads[CORE_MAX_INFLIGHT];
    struct core_transfer *sends, **sends_end; /* not yet wholly posted */

    unsigned idle_polls;
    uint64_t probe_due_ns;
    bool has_failed;
    char failure[CORE_MESSAGE_BYTES];
};

static inline char *rdma_slot(const struct rdma_link *self, const struct rdma_peer *peer,
                              size_t slot)
{
    return (char *)peer->slots->addr + slot * self->slot_bytes;
}

static inline char *rdma_piece(const struct rdma_link *self, int piece)
{
    return (char *)self->staging->addr + (size_t)piece * self->piece_bytes;
}

static inline char *rdma_probe_room(const struct rdma_link *self)
{
    return rdma_piece(self, 2 * self->link.inflight);
}

static inline char *rdma_abort_room(const struct rdma_link *self)
{
    return rdma_probe_room(self) + RDMA_PROBE_BYTES;
}

/* The last place in a send queue is the ABORT's. */
static inline bool rdma_has_room(const struct rdma_link *self, const struct rdma_peer *peer)
{
    return peer->posted - peer->completed + 1 < self->send_depth;
}

/* Of a failed completion, only this and the status can be trusted. */
static inline uint64_t rdma_work_id(const struct rdma_peer *peer, enum rdma_kind kind,
                                    uint32_t index)
{
    return (uint64_t)peer->rank << 32 | (uint64_t)kind << 16 | index;
}

/* How many peers come before that rank. */
static inline int rdma_peer_place(const struct rdma_link *self, int rank)
{
    int low = 0;

    for (int high = self->peer_count, middle; low < high;) {
        middle = (low + high) / 2;
        if (self->peers[middle]->rank < rank)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* For a rank that has a queue pair. */
static inline struct rdma_peer *rdma_peer_of(const struct rdma_link *self, int rank)
{
    return self->peers[rdma_peer_place(self, rank)];
}

static inline struct rdma_peer *rdma_work_peer(const struct rdma_link *self, uint64_t id)
{
    return rdma_peer_of(self, (int)(id >> 32));
}

static inline enum rdma_kind rdma_work_kind(uint64_t id)
{
    return (enum rdma_kind)(uint16_t)(id >> 16);
}

/* memory.c */

/* Maps and registers memory that lasts as long as the link. */
int rdma_memory_make(struct rdma_link *self, size_t bytes, struct ibv_mr **out_region);
void rdma_memory_free(struct ibv_mr *region);

/* Counts `bytes` as this link's, in place of what it had. Fails if all links together would take
 * over half of the locked-memory limit: the program's MPI needs its share. The bytes count even
 * then. */
int rdma_memory_promise(struct rdma_link *self, size_t bytes);
void rdma_pin(struct core_link *link, const void *buffer, size_t bytes, enum core_pin use);
void rdma_unpin(struct core_link *link, enum core_pin use);
/* The pin that holds the transfer, or NULL. */
const struct ibv_mr *rdma_find_pin(const struct rdma_link *self,
                                   const struct core_transfer *transfer, bool to_write);

/* peer.c. A request that cannot be posted sets the peer's `failure`. */

/* Makes the queue pair, and posts its receives. */
int rdma_peer_create(struct rdma_link *self, int rank);
int rdma_peer_connect(struct rdma_link *self, struct rdma_peer *peer, const struct rdma_card *card,
                      uint32_t qpn);
void rdma_peers_destroy(struct rdma_link *self);
void rdma_post_recv(struct rdma_link *self, struct rdma_peer *peer, uint32_t slot);
/* Sends inline if `bytes` allow; `key` is of no use then. */
void rdma_post_send(struct rdma_peer *peer, enum rdma_kind kind, bool is_last, const void *data,
                    size_t bytes, uint32_t key);
void rdma_post_read(struct rdma_peer *peer, uint64_t id, void *buffer, uint32_t key,
                    struct rdma_offer source);
void rdma_post_probe(struct rdma_link *self, struct rdma_peer *peer, size_t bytes);

/* transfer.c */

int rdma_send(struct core_link *link, struct core_transfer *transfer);
int rdma_recv(struct core_link *link, struct core_transfer *transfer);
int rdma_progress(struct core_link *link);

/* failure.c */

void rdma_note_completion(struct rdma_link *self, const struct ibv_wc *completion);
/* Probes the peers that a long wait is for. */
int rdma_note_idle(struct rdma_link *self);
/* Waits until the peers' devices have all that is vital. Their processes need not run. */
void rdma_drain(struct rdma_link *self, double limit_s);
/* Each sets the message of the failed link, and gives its status. */
int rdma_failure(const struct rdma_link *self);
int rdma_fail_peer(struct rdma_link *self, const struct rdma_peer *peer, const char *cause);
int rdma_fail_on_abort(struct rdma_link *self, const char *text, size_t bytes);
void rdma_abort(struct core_link *link);
