/*
 * The protocol for messages with one reader. In an exchange every rank posts one message, maybe
 * empty, to every peer, and collects one from each. Two ranks share two cells and swap them after
 * each exchange: a rank writes into the cell that it has just read. Those lines are in its cache
 * already, so they cross between the cores once a message, not twice. Longer payloads go in boxes,
 * which are swapped likewise: a rank gives one from its kit, and keeps the one that it gets.
 *
 * Invariant: a cell or box has one owner. Posting stores the payload and then the flag n (release),
 * and passes both on; the peer owns them from loading n (acquire) until it posts again. So nobody
 * ever waits for room. A cell's last flag is n - 1, which never matches.
 */
#pragma once

#include "shm/ring.h"

/* shm/spill.c. Each returns NULL or false on failure. */
char *shm_new_box(struct shm_ring *ring, int peer);
bool shm_spill_box(struct shm_ring *ring, int peer, char *box, size_t bytes);
char *shm_take_odd_box(struct shm_ring *ring, const struct shm_cell *cell, int peer);

/* The cell that carries the current exchange's message. */
CORE_INLINE struct shm_cell *shm_box(const struct shm_ring *ring, int from, int to)
{
    int host = ring->exchange % 2 ? from : to, other = from + to - host;

    return &shm_region(ring, host)->boxes[other - (other > host)];
}

/* Every rank gives the same `bytes`: the most that any message carries. */
CORE_INLINE void shm_exchange_begin(struct shm_ring *ring, size_t bytes)
{
    ring->exchange++;
    ring->swaps_boxes = bytes > SHM_CELL_PAYLOAD_BYTES;
}

/* Posts what this rank has written over the box that it last collected from the peer. A failure
 * shows in ring->status, and to the peer as it waits. */
CORE_INLINE void shm_post_written(struct shm_ring *ring, int peer, size_t bytes)
{
    struct shm_cell *cell = shm_box(ring, ring->rank, peer);
    char *box = ring->boxes[peer];

    ring->boxes[peer] = NULL;
    if (CORE_LIKELY(shm_kit_is_shared(ring->kit, box)))
        cell->parcel.offset_bytes = (size_t)(box - ring->base);
    else if (!shm_spill_box(ring, peer, box, bytes))
        return;
    shm_seal(ring, cell, ring->exchange, true);
}

CORE_INLINE void shm_post(struct shm_ring *ring, int peer, const void *data, size_t bytes)
{
    if (!ring->swaps_boxes) {
        struct shm_cell *cell = shm_box(ring, ring->rank, peer);

        shm_copy(cell->payload, data, bytes);
        shm_seal(ring, cell, ring->exchange, false);
    } else if (CORE_LIKELY(ring->boxes[peer]) || shm_new_box(ring, peer)) {
        shm_copy(ring->boxes[peer], data, bytes);
        shm_post_written(ring, peer, bytes);
    }
}

/* The peer's `bytes`, which this rank may overwrite; NULL on failure. Once for each message. */
CORE_INLINE char *shm_collect(struct shm_ring *ring, int peer, size_t bytes)
{
    struct shm_cell *cell = shm_box(ring, peer, ring->rank);
    bool has_two_lines = bytes > SHM_LINE_PAYLOAD_BYTES && bytes <= SHM_CELL_PAYLOAD_BYTES;

    if (has_two_lines)
        __builtin_prefetch((char *)cell + SHM_LINE_BYTES);
    if ((!shm_flag_is(&cell->flag, ring->exchange) &&
         !shm_ring_wait_for_box(ring, cell, peer, has_two_lines)) ||
        !shm_unseal(ring, cell, peer))
        return NULL;
    if (!shm_has_parcel(cell))
        return cell->payload;
    if (CORE_UNLIKELY(ring->boxes[peer] || cell->parcel.offset_bytes == 0))
        return shm_take_odd_box(ring, cell, peer);
    return ring->boxes[peer] = ring->base + cell->parcel.offset_bytes;
}

/* What shm_collect has given in this exchange. */
CORE_INLINE char *shm_collected(const struct shm_ring *ring, int peer)
{
    return ring->swaps_boxes ? ring->boxes[peer] : shm_box(ring, peer, ring->rank)->payload;
}

/* Asks for the flags ahead of shm_collect, so that the misses on many peers overlap. */
CORE_INLINE void shm_prefetch_boxes(const struct shm_ring *ring)
{
    for (int distance = 1; ring->size > 2 && distance < ring->size; distance++)
        __builtin_prefetch(shm_box(ring, shm_peer(ring, distance), ring->rank));
}

/* The most that one box carries of a reduction: whole elements, and whole lines if possible. */
static inline size_t shm_box_limit(const struct shm_ring *ring, size_t element_bytes)
{
    size_t grain = element_bytes * SHM_LINE_BYTES;

    return ring->box_bytes - ring->box_bytes % (ring->box_bytes >= grain ? grain : element_bytes);
}
