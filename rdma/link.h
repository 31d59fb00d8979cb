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
 *
 * A rail is one port on every rank. All that is on the first. A further rail has one more queue
 * pair to each peer, which carries only READs, so order and credits know nothing of it.
 */
#pragma once

#include "core/link.h"
#include "core/place.h"
#include "rdma/device.h"

enum rdma_kind { RDMA_DATA, RDMA_OFFER, RDMA_NOTE, RDMA_ABORT, RDMA_READ, RDMA_PROBE, RDMA_RECV };

/* The immediate word is the count, the kind above it, and this on the end of a transfer. */
enum { RDMA_KIND_SHIFT = 8, RDMA_LAST = 1 << 16 };

enum { RDMA_MAX_WINDOW = 64, RDMA_PROBE_BYTES = 4096 };

/* It is sent with as many keys as the memory has. */
struct rdma_offer {
    uint64_t address, bytes;
    uint32_t keys[RDMA_MAX_RAILS];
};

/* What a rank tells its peers before they connect: of itself, and of its end of each rail. */
struct rdma_card {
    uint64_t probe_address;
    uint32_t first_psn;
    int rank; /* in the coordinator: the one that users know */
    char host[sizeof((struct core_place *)0)->name];
};

struct rdma_end {
    struct rdma_address address;
    uint32_t probe_key;
    uint8_t served_reads;
};

/* Memory that is registered on the first `rail_count` rails; on none if there is no memory. */
struct rdma_region {
    char *addr;
    size_t length;
    int rail_count;
    struct ibv_mr *on[RDMA_MAX_RAILS];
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
    struct ibv_qp *qps[RDMA_MAX_RAILS];
    uint32_t probe_keys[RDMA_MAX_RAILS];
    int rail_count;           /* that are connected and tried */
    unsigned turn;            /* deals the READs to them */
    struct rdma_region slots; /* those of the receives, then `window` for sends */
    uint32_t inline_bytes;
    const char *failure; /* why a queue pair stopped; harmless until something awaits it */
    int failed_rail;
    int awaited; /* transfers that are not done */

    /* Work requests on the first send queue. The peer cannot do without those up to `vital`. */
    uint64_t posted, completed, vital;

    uint8_t sent_count, acked;
    uint8_t arrived, started, consumed, reported;
    bool owes_note; /* an OFFER is among those consumed and not reported */
    struct core_transfer *recvs, **recvs_end;
    struct rdma_sent sent[RDMA_MAX_WINDOW];
    struct rdma_arrival arrivals[RDMA_MAX_WINDOW];
};

/* A READ under way. Each of the first `inflight` has a piece of staging memory. */
struct rdma_read {
    struct rdma_arrival *arrival;
    void *copy_to; /* NULL if it lands in its place */
    size_t bytes;
};

struct rdma_rail {
    struct rdma_port port;
    struct rdma_device *device;
    struct ibv_cq *cq;
    unsigned pending; /* work requests; not counted on the first rail */
};

struct rdma_link {
    struct core_link link;
    struct rdma_rail rails[RDMA_MAX_RAILS];
    int rail_count;  /* once the link is open, equal on all ranks */
    int sound_rails; /* fewer while a connection is made, if one has failed this rank */
    struct rdma_card card;
    struct rdma_peer **peers; /* those that have a queue pair, in rank order */
    int peer_count;

    unsigned window, send_depth, recv_depth;
    size_t eager_bytes, slot_bytes, piece_bytes, max_read_bytes, stripe_bytes;

    /* `inflight` pieces to send from, as many to read into, then the probe's and ABORT's room. */
    struct rdma_region staging;
    size_t promised_bytes; /* of locked memory, by rdma_memory_promise */
    struct rdma_region pins[CORE_PIN_COUNT];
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
    return peer->slots.addr + slot * self->slot_bytes;
}

static inline char *rdma_piece(const struct rdma_link *self, int piece)
{
    return self->staging.addr + (size_t)piece * self->piece_bytes;
}

static inline char *rdma_probe_room(const struct rdma_link *self)
{
    return rdma_piece(self, 2 * self->link.inflight);
}

static inline char *rdma_abort_room(const struct rdma_link *self)
{
    return rdma_probe_room(self) + RDMA_PROBE_BYTES;
}

/* The lowest `count` bits, from 1 to 64. */
static inline uint64_t rdma_first_bits(size_t count)
{
    return UINT64_MAX >> (64 - count);
}

static inline int rdma_fewer(int a, int b)
{
    return a < b ? a : b;
}

static inline int rdma_left(const struct rdma_link *self)
{
    return (self->link.rank + self->link.size - 1) % self->link.size;
}

static inline int rdma_right(const struct rdma_link *self)
{
    return (self->link.rank + 1) % self->link.size;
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

/* Maps memory that lasts as long as the link, and registers it on the first rail. */
int rdma_memory_make(struct rdma_link *self, size_t bytes, struct rdma_region *out_region);
/* Registers it on one more. */
int rdma_memory_extend(struct rdma_link *self, struct rdma_region *region);
/* Takes it off the rails from that one on. */
void rdma_memory_trim(struct rdma_region *region, int rail_count);
void rdma_memory_free(struct rdma_region *region);

/* Counts `bytes` as this link's, in place of what it had. Fails if all links together would take
 * over half of the locked-memory limit: the program's MPI needs its share. The bytes count even
 * then. */
int rdma_memory_promise(struct rdma_link *self, size_t bytes);
void rdma_pin(struct core_link *link, const void *buffer, size_t bytes, enum core_pin use);
void rdma_unpin(struct core_link *link, enum core_pin use);
/* The pin that holds the transfer, or NULL. */
const struct rdma_region *rdma_find_pin(const struct rdma_link *self,
                                        const struct core_transfer *transfer, bool to_write);

/* peer.c. A request that cannot be posted sets the peer's `failure`. */

/* Adds the peer with its queue pair on the first rail, and posts its receives. */
int rdma_peer_create(struct rdma_link *self, int rank);
/* Makes its queue pair on a further rail. */
int rdma_peer_extend(struct rdma_link *self, struct rdma_peer *peer, int rail);
/* Needs the peer's card. */
int rdma_peer_connect(struct rdma_link *self, struct rdma_peer *peer, int rail,
                      const struct rdma_end *end, uint32_t qpn);
/* Destroys its queue pairs from that rail on. */
void rdma_peer_trim(struct rdma_peer *peer, int rail_count);
void rdma_peers_destroy(struct rdma_link *self);
void rdma_post_recv(struct rdma_link *self, struct rdma_peer *peer, uint32_t slot);
/* Sends inline if `bytes` allow; `key` is of no use then. */
void rdma_post_send(struct rdma_peer *peer, enum rdma_kind kind, bool is_last, const void *data,
                    size_t bytes, uint32_t key);
void rdma_post_read(struct rdma_link *self, struct rdma_peer *peer, int rail, uint64_t id,
                    struct ibv_sge target, uint64_t address, uint32_t key);
/* Fetches a full packet over a rail that is yet to be tried, and no bytes over any other. */
void rdma_post_probe(struct rdma_link *self, struct rdma_peer *peer, int rail);

/* rail.c */

/* Opens a rail on each port, and sets the link's sizes. Only the first rail must open, and unless
 * `takes_any`, it must fit the budget of locked memory. */
int rdma_rails_open(struct rdma_link *self, const struct rdma_port *ports, int count,
                    bool takes_any);
/* Closes the rails from that one on. No READ may be under way on them. */
void rdma_rails_trim(struct rdma_link *self, int count);
struct rdma_end rdma_rail_end(const struct rdma_link *self, int rail);

/* connect.c */

/* Probes each new queue pair on the first `rail_count` rails, so that a firewall or a small MTU
 * shows while ranks can still fall back. */
int rdma_try_peers(struct rdma_link *self, int rail_count);
/* The link's `connect`, which also gives earlier peers the rails that they lack. If it fails on one
 * rank, it returns on all. A further rail that fails one rank is closed on all. */
int rdma_connect(struct core_link *link, const int *peers, int peer_count);
/* How many rails a new link may try: one that has failed would only cost its timeout again. */
int rdma_rails_worth_trying(void);

/* transfer.c */

int rdma_send(struct core_link *link, struct core_transfer *transfer);
int rdma_recv(struct core_link *link, struct core_transfer *transfer);
int rdma_progress(struct core_link *link);

/* failure.c */

void rdma_note_completion(struct rdma_link *self, int rail, const struct ibv_wc *completion);
/* Probes the peers that a long wait is for. */
int rdma_note_idle(struct rdma_link *self);
/* Waits until the peers' devices have all that is vital. Their processes need not run. */
void rdma_drain(struct rdma_link *self, double limit_s);
/* Each sets the message of the failed link, and gives its status. */
int rdma_failure(const struct rdma_link *self);
int rdma_fail_peer(struct rdma_link *self, const struct rdma_peer *peer, const char *cause);
int rdma_fail_on_abort(struct rdma_link *self, const char *text, size_t bytes);
void rdma_abort(struct core_link *link);
