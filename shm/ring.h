/*
 * The protocol for messages with any number of readers. All ranks walk through the same numbered
 * steps. In a step a rank may publish one message in its own region, and read those of any peers.
 *
 * Step n uses cell n % SHM_CELLS: a flag, and a small payload in the flag's cache line. A larger
 * payload goes to the next of SHM_SLOTS slots.
 *
 * Invariant: a rank writes a cell or slot only when every rank is past the step that used it last.
 * The writer stores the payload and then the flag n (release); a reader that loads n (acquire) sees
 * the payload. A reader stores `finished` (release) after its reads; a writer that loads it
 * (acquire) cannot disturb them. A message of step n shows as much: its sender is past n - 1. Step
 * numbers have 56 bits and never wrap, so a stale flag never matches.
 *
 * The flag's other bits are the sender's news, and the stamp beside it is its order and lengths
 * (core/ledger.h). A reader that finds another order fails. One that waits long reads its peer's
 * history, since ranks that disagree may also wait for messages that never come.
 */
#pragma once

#include "core/ledger.h"
#include "core/wait.h"
#include "shm/copy.h"
#include "shm/segment.h"

enum {
    SHM_PAIR_BYTES = 128, /* CPUs fetch lines in pairs */
    SHM_CELLS = 64,
    SHM_SLOTS = 8,
    SHM_CELL_PAYLOAD_BYTES = SHM_PAIR_BYTES - 2 * sizeof(uint64_t),
    SHM_LINE_PAYLOAD_BYTES = SHM_CELL_PAYLOAD_BYTES - SHM_LINE_BYTES, /* in the flag's line */
    SHM_SLOT_BYTES = 32 * 1024, /* what a rank has in hand should stay in its nearest caches */
    SHM_SKEW_BYTES = 384,       /* between slots, to put their starts into different cache sets */
    SHM_NEWS_BITS = 8,
    /* A run of small steps is announced in batches, so that a writer that is far ahead does not
     * take the line from its reader at each step. */
    SHM_FINISH_BATCH = SHM_CELLS / 4,
};

struct shm_cell {
    _Alignas(SHM_PAIR_BYTES) _Atomic uint64_t flag;
    uint64_t stamp;
    char payload[SHM_CELL_PAYLOAD_BYTES];
};

/* The start of a region. The slots follow, and then the boxes of shm/exchange.h. */
struct shm_header {
    _Alignas(SHM_PAIR_BYTES) _Atomic uint64_t finished; /* a step that this rank is past */
    _Alignas(SHM_PAIR_BYTES) _Atomic uint64_t ball;     /* of shm/stream.c */
    struct shm_cell cells[SHM_CELLS];
    struct core_history history;
};

struct shm_ring {
    int rank, size;
    struct shm_header *mine;
    uint64_t step;         /* the last one begun */
    uint64_t all_finished; /* a step that every rank is known to be past */
    uint64_t stamp;        /* of the current call's messages */
    struct core_ledger ledger;
    struct shm_segment segment;
    int status; /* of the failure that left this rank out of step */
    unsigned next_slot;
    uint64_t slot_steps[SHM_SLOTS]; /* the last step that used each */
    uint64_t exchange;              /* the last one begun */
    size_t box_bytes;               /* the most that one carries */
};

struct shm_step {
    uint64_t number;
    uint64_t needs_finished;            /* before this step's cell and slot may be written */
    size_t cell_offset, payload_offset; /* in a region */
    size_t bytes;
};

/* Collective, as shm_segment_open. */
int shm_ring_open(const struct core_team *team, int status, struct shm_ring *ring);

/* The waits. Each returns false, with ring->status set for good, if a watch ended it or the peer is
 * out of step. */
bool shm_ring_wait_for_room(struct shm_ring *ring, uint64_t needs_finished);
bool shm_ring_wait_for_flag(struct shm_ring *ring, const struct shm_cell *cell, uint64_t number,
                            int peer, bool has_two_lines);

/* For a message with another stamp. False, likewise, unless only its lengths differ. */
bool shm_ring_tolerate(struct shm_ring *ring, const struct shm_cell *cell, int peer);

CORE_INLINE char *shm_region(const struct shm_ring *ring, int rank)
{
    return ring->segment.base + (size_t)rank * ring->segment.region_bytes;
}

CORE_INLINE const struct shm_header *shm_header_of(const struct shm_ring *ring, int rank)
{
    return (const struct shm_header *)shm_region(ring, rank);
}

CORE_INLINE size_t shm_cell_offset(uint64_t number)
{
    return offsetof(struct shm_header, cells) + number % SHM_CELLS * sizeof(struct shm_cell);
}

CORE_INLINE size_t shm_slot_offset(unsigned slot)
{
    return sizeof(struct shm_header) + (size_t)slot * (SHM_SLOT_BYTES + SHM_SKEW_BYTES);
}

CORE_INLINE struct shm_cell *shm_cell(const struct shm_ring *ring, int rank, uint64_t number)
{
    return (struct shm_cell *)(shm_region(ring, rank) + shm_cell_offset(number));
}

CORE_INLINE bool shm_flag_is(const _Atomic uint64_t *flag, uint64_t number)
{
    return atomic_load_explicit(flag, memory_order_acquire) >> SHM_NEWS_BITS == number;
}

/* Of a message that has come. */
CORE_INLINE unsigned shm_news_of(const struct shm_cell *cell)
{
    return (uint8_t)atomic_load_explicit(&cell->flag, memory_order_relaxed);
}

/* Gives up a cell whose payload is written. */
CORE_INLINE void shm_seal(const struct shm_ring *ring, struct shm_cell *cell, uint64_t number)
{
    cell->stamp = ring->stamp;
    atomic_store_explicit(&cell->flag, number << SHM_NEWS_BITS | ring->ledger.news,
                          memory_order_release);
}

/* Waits for the peer's message, checks it, and takes its news. */
CORE_INLINE bool shm_unseal(struct shm_ring *ring, const struct shm_cell *cell, uint64_t number,
                            int peer, bool has_two_lines)
{
    if (!shm_flag_is(&cell->flag, number) &&
        !shm_ring_wait_for_flag(ring, cell, number, peer, has_two_lines))
        return false;
    ring->ledger.news |= shm_news_of(cell);
    return CORE_LIKELY(cell->stamp == ring->stamp) || shm_ring_tolerate(ring, cell, peer);
}

/* Every rank begins every step, with the same `bytes`: the most that any rank publishes in it. */
CORE_INLINE struct shm_step shm_begin(struct shm_ring *ring, size_t bytes)
{
    struct shm_step step = {.number = ++ring->step, .bytes = bytes};

    step.needs_finished = step.number > SHM_CELLS ? step.number - SHM_CELLS : 0;
    step.cell_offset = shm_cell_offset(step.number);
    step.payload_offset = step.cell_offset + offsetof(struct shm_cell, payload);
    if (bytes > SHM_CELL_PAYLOAD_BYTES) {
        unsigned slot = ring->next_slot++ % SHM_SLOTS;

        step.needs_finished = core_max(step.needs_finished, ring->slot_steps[slot]);
        step.payload_offset = shm_slot_offset(slot);
        ring->slot_steps[slot] = step.number;
    }
    return step;
}

/* Where this rank writes the step's payload; NULL on failure. */
CORE_INLINE char *shm_claim(struct shm_ring *ring, const struct shm_step *step)
{
    if (CORE_UNLIKELY(ring->all_finished < step->needs_finished) &&
        !shm_ring_wait_for_room(ring, step->needs_finished))
        return NULL;
    return (char *)ring->mine + step->payload_offset;
}

CORE_INLINE void shm_publish(struct shm_ring *ring, const struct shm_step *step)
{
    char *mine = (char *)ring->mine;

    shm_seal(ring, (struct shm_cell *)(mine + step->cell_offset), step->number);
    /* Takes a coming cell back from its last readers while nobody waits for it. */
    shm_prefetch_for_writing(mine + shm_cell_offset(step->number + 2));
    if (step->bytes > SHM_LINE_PAYLOAD_BYTES)
        shm_prefetch_for_writing(mine + shm_cell_offset(step->number + 2) + SHM_LINE_BYTES);
}

/* The peer's payload, once it is published; NULL on failure. */
CORE_INLINE const char *shm_await(struct shm_ring *ring, const struct shm_step *step, int peer)
{
    const char *region = shm_region(ring, peer);
    const struct shm_cell *cell = (const struct shm_cell *)(region + step->cell_offset);

    return shm_unseal(ring, cell, step->number, peer, false) ? region + step->payload_offset : NULL;
}

/* Asks for a peer's flag ahead of shm_await, so that the misses on many peers overlap. */
CORE_INLINE void shm_prefetch(const struct shm_ring *ring, const struct shm_step *step, int peer)
{
    __builtin_prefetch(shm_region(ring, peer) + step->cell_offset);
}

/* Every rank finishes every step, in order, once it has read all that it needs. */
CORE_INLINE void shm_finish(struct shm_ring *ring, const struct shm_step *step)
{
    if (step->bytes > SHM_CELL_PAYLOAD_BYTES || step->number % SHM_FINISH_BATCH == 0)
        atomic_store_explicit(&ring->mine->finished, step->number, memory_order_release);
}

/* Instead, for a step that ranks have begun with different `bytes`: none of them took a slot. */
static inline void shm_abandon(struct shm_ring *ring, const struct shm_step *step)
{
    ring->next_slot -= step->bytes > SHM_CELL_PAYLOAD_BYTES;
    atomic_store_explicit(&ring->mine->finished, step->number, memory_order_release);
}

/* Says that this rank has heard, at first or second hand, of every rank reaching step `number`. */
CORE_INLINE void shm_all_reached(struct shm_ring *ring, uint64_t number)
{
    ring->all_finished = core_max(ring->all_finished, number - 1);
}

/* Claims, fills and publishes. */
CORE_INLINE bool shm_send(struct shm_ring *ring, const struct shm_step *step, const void *data,
                          size_t bytes)
{
    char *payload = shm_claim(ring, step);

    if (!payload)
        return false;
    shm_copy(payload, data, bytes);
    shm_publish(ring, step);
    return true;
}

/* The peer at `distance` after this rank. Going round from there spreads the readers. */
CORE_INLINE int shm_peer(const struct shm_ring *ring, int distance)
{
    int peer = ring->rank + distance;

    return peer < ring->size ? peer : peer - ring->size;
}
