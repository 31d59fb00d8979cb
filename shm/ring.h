/*
 * The protocol for messages with any number of readers. All ranks walk through the same numbered
 * steps. In a step a rank may publish one message, and read those of any peers.
 *
 * Step n uses cell n % SHM_CELLS: a flag, and a small payload in the flag's cache line. A larger
 * payload goes to a buffer of the writer's kit, and the cell says where. A writer that finds its
 * cell still in use borrows a page of cells for the rest of that lap, and does not wait.
 *
 * Invariant: a rank writes a cell or buffer only when every rank is past the step that used it
 * last. The writer stores the payload and then the flag n (release); a reader that loads n
 * (acquire) sees the payload. A reader stores `finished` (release) after its reads; a writer that
 * loads it (acquire) cannot disturb them. A message shows as much: its sender is past the step
 * before. Step numbers never wrap, so a stale flag never matches, and a reader may look in the
 * wrong place.
 *
 * The flag's other bits are the sender's news, and the stamp beside it is its order and lengths
 * (core/ledger.h). A reader that finds another order fails. One that waits long reads its peer's
 * history, since ranks that disagree may also wait for messages that never come.
 */
#pragma once

#include "core/wait.h"
#include "shm/arena.h"
#include "shm/copy.h"
#include "shm/tree.h"

enum {
    SHM_LINE_PAYLOAD_BYTES = SHM_CELL_PAYLOAD_BYTES - SHM_LINE_BYTES, /* in the flag's line */
    SHM_FLAG_PARCEL = 1 << 8, /* above the news: the cell holds a parcel */
    SHM_FLAG_BITS = 9,
    /* A run of small steps is announced in batches, so that a writer that is far ahead does not
     * take the line from its reader at each step. */
    SHM_FINISH_BATCH = SHM_CELLS / 2,
};

/* Who reads a message: one rank, all others, a level of the tree, or the later ranks up to one. */
enum { SHM_EVERYONE = -1 };
#define SHM_LEVEL(depth) (-2 - (depth))
#define SHM_UP_TO(rank) (SHM_MAX_RANKS + (rank))

struct shm_peer {
    struct shm_cell *swapped[2]; /* of shm/exchange.h: in this rank's region, and in the peer's */
    struct shm_cell *cells;      /* where its last message was */
    char *given, *coming;        /* the last box that it was given, and the one before */
    struct shm_inbox *inbox;     /* holds what it has last spilt, until the call ends */
    int arena_rank;
};

struct shm_ring {
    int rank, size;
    int status;     /* of the failure that left this rank out of step */
    bool has_spilt; /* or taken what was spilt */
    struct shm_region *mine;
    char *regions;
    size_t region_bytes;
    uint64_t exchange; /* the last one begun */
    uint64_t stamp;    /* of the current call's messages */
    struct core_ledger ledger;

    uint64_t step;          /* the last one begun */
    uint64_t all_finished;  /* a step that every rank is known to be past */
    struct shm_cell *cells; /* this rank's, for the steps up to `writable_until` */
    uint64_t writable_until;
    struct shm_peer *peers;
    char *base; /* of the arena */
    size_t arena_bytes;
    uint64_t key;

    struct shm_kit *kit; /* of the calling thread */
    char **boxes;        /* in it */
    size_t box_bytes;    /* the most that one carries */
    bool swaps_boxes;    /* in the current exchange */

    uint64_t overdue; /* the step for which a short wait was last in vain */
    struct shm_lines *lines;
    struct shm_arena *arena;
    const struct shm_tree *tree;
};

struct shm_step {
    uint64_t number;
    size_t bytes;
};

/* A wait for one peer. */
struct shm_vigil {
    struct core_wait wait;
    unsigned steps;
    int suspicion; /* it stands if what is awaited has still not come afterwards */
};

/* The waits. Each returns false or NULL, with ring->status set for good, if a watch ended it or the
 * peer is out of step. */
const struct shm_cell *shm_ring_wait_for_cell(struct shm_ring *ring, uint64_t number, int peer);
bool shm_ring_wait_for_box(struct shm_ring *ring, const struct shm_cell *box, int peer,
                           bool has_two_lines);
bool shm_ring_wait_for_room(struct shm_ring *ring, uint64_t needs_finished);
bool shm_ring_keep_vigil(struct shm_ring *ring, struct shm_vigil *vigil); /* one step */

/* The peer's message, if it has come. */
const struct shm_cell *shm_ring_look(struct shm_ring *ring, uint64_t number, int peer);

/* shm/failure.c. Sets ring->status, and returns false. */
bool shm_ring_fail(struct shm_ring *ring, int status);

/* The same, for a peer that has made another call. */
bool shm_ring_blame(struct shm_ring *ring, int peer);

/* For a message with another stamp. False, likewise, unless only its lengths differ. */
bool shm_ring_tolerate(struct shm_ring *ring, const struct shm_cell *cell, int peer);

/* How many looks are worth taking at something that a rank can do without. */
static inline unsigned shm_patience(void)
{
    return atomic_load_explicit(&core_wait_spins, memory_order_relaxed) / 8;
}

/* shm/room.c. Each may wait, and fail, as above. */
bool shm_find_cells(struct shm_ring *ring, bool may_spill);
char *shm_find_buffer(struct shm_ring *ring, enum shm_size size);

/* One of the step's several buffers, or NULL if that would take a wait. A small one may be the
 * spillway's. */
char *shm_try_buffer(struct shm_ring *ring, enum shm_size size);

/* shm/spill.c. Each may fail, as above. */
bool shm_spill(struct shm_ring *ring, int readers, const void *data, size_t bytes);
bool shm_unspill(struct shm_ring *ring, int peer, void *out, size_t bytes);
bool shm_publish_spilt(struct shm_ring *ring, const struct shm_step *step, int readers,
                       const char *payload, size_t bytes);
const struct shm_cell *shm_unspill_cell(struct shm_ring *ring, uint64_t number, int peer);
const char *shm_unspill_step(struct shm_ring *ring, const struct shm_cell *cell, uint64_t number,
                             int peer);
/* After a call in which this rank may have spilt. Gives the call's status. */
int shm_end_spilling(struct shm_ring *ring, int status);

CORE_INLINE struct shm_region *shm_region(const struct shm_ring *ring, int rank)
{
    return (struct shm_region *)(ring->regions + (size_t)rank * ring->region_bytes);
}

/* Where the peer's message will be, unless it has changed pages. */
CORE_INLINE const struct shm_cell *shm_cell(const struct shm_ring *ring, int peer, uint64_t number)
{
    return &ring->peers[peer].cells[number % SHM_CELLS];
}

CORE_INLINE bool shm_flag_is(const _Atomic uint64_t *flag, uint64_t number)
{
    return atomic_load_explicit(flag, memory_order_acquire) >> SHM_FLAG_BITS == number;
}

/* These two are for a message that has come. */
CORE_INLINE unsigned shm_news_of(const struct shm_cell *cell)
{
    return (uint8_t)atomic_load_explicit(&cell->flag, memory_order_relaxed);
}

CORE_INLINE bool shm_has_parcel(const struct shm_cell *cell)
{
    return atomic_load_explicit(&cell->flag, memory_order_relaxed) & SHM_FLAG_PARCEL;
}

/* Gives up a cell whose payload or parcel is written. */
CORE_INLINE void shm_seal(const struct shm_ring *ring, struct shm_cell *cell, uint64_t number,
                          bool has_parcel)
{
    cell->stamp = ring->stamp;
    atomic_store_explicit(&cell->flag,
                          number << SHM_FLAG_BITS | (has_parcel ? SHM_FLAG_PARCEL : 0U) |
                              ring->ledger.news,
                          memory_order_release);
}

/* Checks a message that has come, and takes its news. */
CORE_INLINE bool shm_unseal(struct shm_ring *ring, const struct shm_cell *cell, int peer)
{
    ring->ledger.news |= shm_news_of(cell);
    return CORE_LIKELY(cell->stamp == ring->stamp) || shm_ring_tolerate(ring, cell, peer);
}

/* A message may have a detail of its own in its stamp, in place of the call's lengths. */
CORE_INLINE void shm_set_detail(struct shm_ring *ring, uint32_t detail)
{
    ring->stamp = ring->stamp >> 32 << 32 | detail;
}

CORE_INLINE bool shm_unseal_detailed(struct shm_ring *ring, const struct shm_cell *cell, int peer)
{
    ring->ledger.news |= shm_news_of(cell);
    return CORE_LIKELY(cell->stamp >> 32 == ring->stamp >> 32) || shm_ring_blame(ring, peer);
}

/* Every rank begins every step, with the same `bytes`: the most that any rank publishes in it. */
CORE_INLINE struct shm_step shm_begin(struct shm_ring *ring, size_t bytes)
{
    return (struct shm_step){++ring->step, bytes};
}

CORE_INLINE struct shm_cell *shm_own_cell(const struct shm_ring *ring, const struct shm_step *step)
{
    return &ring->cells[step->number % SHM_CELLS];
}

/* The group's oldest buffer again, if that is known to be free; or else NULL. */
CORE_INLINE char *shm_renew(struct shm_ring *ring, enum shm_size size)
{
    struct shm_account *account = ring->kit->shelves[size].accounts;

    if (CORE_LIKELY(account && account->key == ring->key && account->oldest &&
                    account->oldest->step <= ring->all_finished))
        return shm_account_lend(account, shm_account_end_oldest(account), ring->step);
    return NULL;
}

CORE_INLINE char *shm_borrow(struct shm_ring *ring, enum shm_size size)
{
    char *buffer = shm_renew(ring, size);

    return CORE_LIKELY(buffer) ? buffer : shm_find_buffer(ring, size);
}

/* Where this rank writes the step's payload; NULL on failure. */
CORE_INLINE char *shm_claim(struct shm_ring *ring, const struct shm_step *step)
{
    if (CORE_UNLIKELY(step->number > ring->writable_until) && !shm_find_cells(ring, true))
        return NULL;
    if (step->bytes <= SHM_CELL_PAYLOAD_BYTES)
        return shm_own_cell(ring, step)->payload;
    return shm_borrow(ring, step->bytes <= SHM_SMALL_BYTES ? SHM_SMALL : SHM_SLOT);
}

/* Takes a coming cell back from its last readers while nobody waits for it. */
CORE_INLINE void shm_claim_coming_cell(const struct shm_ring *ring, uint64_t number,
                                       bool has_two_lines)
{
    const char *coming = (const char *)&ring->cells[(number + 2) % SHM_CELLS];

    shm_prefetch_for_writing(coming);
    if (has_two_lines)
        shm_prefetch_for_writing(coming + SHM_LINE_BYTES);
}

/* Publishes what was claimed. Each of `readers` must await it, and take its `bytes`. */
CORE_INLINE bool shm_publish(struct shm_ring *ring, const struct shm_step *step, int readers,
                             const char *payload, size_t bytes)
{
    struct shm_cell *cell = shm_own_cell(ring, step);
    bool has_parcel = step->bytes > SHM_CELL_PAYLOAD_BYTES;

    if (CORE_UNLIKELY(ring->cells == ring->kit->spillway->cells ||
                      payload == ring->kit->spillway->payload))
        return shm_publish_spilt(ring, step, readers, payload, bytes);
    if (has_parcel)
        cell->parcel.offset_bytes = (size_t)(payload - ring->base);
    shm_seal(ring, cell, step->number, has_parcel);
    shm_claim_coming_cell(ring, step->number, !has_parcel && step->bytes > SHM_LINE_PAYLOAD_BYTES);
    return true;
}

/* The peer's cell, once it is published; NULL on failure. */
CORE_INLINE const struct shm_cell *shm_await_cell(struct shm_ring *ring, uint64_t number, int peer)
{
    const struct shm_cell *cell = shm_cell(ring, peer, number);

    return shm_flag_is(&cell->flag, number) ? cell : shm_ring_wait_for_cell(ring, number, peer);
}

/* Of a cell that has come; NULL on failure. */
CORE_INLINE const char *shm_payload(struct shm_ring *ring, const struct shm_cell *cell,
                                    uint64_t number, int peer)
{
    if (!shm_has_parcel(cell))
        return cell->payload;
    if (CORE_UNLIKELY(cell->parcel.offset_bytes == 0))
        return shm_unspill_step(ring, cell, number, peer);
    return ring->base + cell->parcel.offset_bytes;
}

/* The peer's payload, once it is published and checked; NULL on failure. */
CORE_INLINE const char *shm_await(struct shm_ring *ring, const struct shm_step *step, int peer)
{
    const struct shm_cell *cell = shm_await_cell(ring, step->number, peer);

    return cell && shm_unseal(ring, cell, peer) ? shm_payload(ring, cell, step->number, peer)
                                                : NULL;
}

/* Asks for a peer's flag ahead of shm_await, so that the misses on many peers overlap. */
CORE_INLINE void shm_prefetch(const struct shm_ring *ring, const struct shm_step *step, int peer)
{
    __builtin_prefetch(shm_cell(ring, peer, step->number));
}

/* Finishes a step at once. Ranks that have begun one with different `bytes` must. */
CORE_INLINE void shm_finish_now(struct shm_ring *ring, const struct shm_step *step)
{
    atomic_store_explicit(&ring->mine->finished, step->number, memory_order_release);
}

/* Every rank finishes every step, in order, once it has read all that it needs. A lap's last step
 * ends a batch. */
CORE_INLINE void shm_finish(struct shm_ring *ring, const struct shm_step *step)
{
    if (step->bytes > SHM_CELL_PAYLOAD_BYTES || (step->number + 1) % SHM_FINISH_BATCH == 0)
        shm_finish_now(ring, step);
}

/* Says that this rank has heard, at first or second hand, of every rank reaching step `number`. */
CORE_INLINE void shm_all_reached(struct shm_ring *ring, uint64_t number)
{
    ring->all_finished = core_max(ring->all_finished, number - 1);
}

/* Claims, fills and publishes. */
CORE_INLINE bool shm_send(struct shm_ring *ring, const struct shm_step *step, int readers,
                          const void *data, size_t bytes)
{
    char *payload = shm_claim(ring, step);

    if (!payload)
        return false;
    shm_copy(payload, data, bytes);
    return shm_publish(ring, step, readers, payload, bytes);
}

/* The peer at `distance` after this rank. Going round from there spreads the readers. */
CORE_INLINE int shm_peer(const struct shm_ring *ring, int distance)
{
    int peer = ring->rank + distance;

    return peer < ring->size ? peer : peer - ring->size;
}
