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

/* The cells that carry the current exchange's messages to and from the peer. */
CORE_INLINE struct shm_cell *shm_cell_to(const struct shm_ring *ring, int peer)
{
    return ring->peers[peer].swapped[ring->exchange % 2];
}

CORE_INLINE struct shm_cell *shm_cell_from(const struct shm_ring *ring, int peer)
{
    return ring->peers[peer].swapped[1 - ring->exchange % 2];
}

/* Every rank gives the same `bytes`: the most that any message carries. */
CORE_INLINE void shm_exchange_begin(struct shm_ring *ring, size_t bytes)
{
    ring->exchange++;
    ring->swaps_boxes = bytes > SHM_CELL_PAYLOAD_BYTES;
}

/* Posts what this rank has written over the box that it last collected from the peer, with that
 * flag. A failure shows in ring->status, and to the peer as it waits. */
CORE_INLINE void shm_give_box(struct shm_ring *ring, int peer, size_t bytes, uint64_t number)
{
    struct shm_cell *cell = shm_cell_to(ring, peer);
    char *box = ring->boxes[peer];

    ring->boxes[peer] = NULL;
    ring->peers[peer].coming = ring->peers[peer].given;
    ring->peers[peer].given = box;
    if (CORE_LIKELY((uintptr_t)box - (uintptr_t)ring->base < ring->arena_bytes))
        cell->parcel.offset_bytes = (size_t)(box - ring->base);
    else if (!shm_spill_box(ring, peer, box, bytes))
        return;
    shm_seal(ring, cell, number, true);
}

CORE_INLINE void shm_post_written(struct shm_ring *ring, int peer, size_t bytes)
{
    shm_give_box(ring, peer, bytes, ring->exchange);
}

CORE_INLINE void shm_post(struct shm_ring *ring, int peer, const void *data, size_t bytes)
{
    if (!ring->swaps_boxes) {
        struct shm_cell *cell = shm_cell_to(ring, peer);

        shm_copy(cell->payload, data, bytes);
        shm_seal(ring, cell, ring->exchange, false);
    } else if (CORE_LIKELY(ring->boxes[peer]) || shm_new_box(ring, peer)) {
        shm_copy(ring->boxes[peer], data, bytes);
        shm_post_written(ring, peer, bytes);
    }
}

/* Gives `box`. Where the guess is right, as in a run of calls, the CPU need not wait for the cell's
 * line before it asks for the box's. */
CORE_INLINE char *shm_guess(char *box, char *guess)
{
    uintptr_t hidden = (uintptr_t)guess;

    __asm__("" : "+r"(hidden));
    if (CORE_UNLIKELY(hidden != (uintptr_t)box)) {
        __asm__ volatile("" : "+r"(box)); /* a branch, and not a conditional move */
        return box;
    }
    return guess;
}

/* Keeps the box of a cell that has come; NULL on failure. */
CORE_INLINE char *shm_take_box(struct shm_ring *ring, const struct shm_cell *cell, int peer)
{
    if (CORE_UNLIKELY(ring->boxes[peer] || cell->parcel.offset_bytes == 0))
        return shm_take_odd_box(ring, cell, peer);
    return ring->boxes[peer] =
               shm_guess(ring->base + cell->parcel.offset_bytes, ring->peers[peer].coming);
}

/* The peer's `bytes`, which this rank may overwrite; NULL on failure. Once for each message. */
CORE_INLINE char *shm_collect(struct shm_ring *ring, int peer, size_t bytes)
{
    struct shm_cell *cell = shm_cell_from(ring, peer);
    bool has_two_lines = bytes > SHM_LINE_PAYLOAD_BYTES && bytes <= SHM_CELL_PAYLOAD_BYTES;

    if (has_two_lines)
        __builtin_prefetch((char *)cell + SHM_LINE_BYTES);
    if ((!shm_flag_is(&cell->flag, ring->exchange) &&
         !shm_ring_wait_for_box(ring, cell, peer, has_two_lines)) ||
        !shm_unseal(ring, cell, peer))
        return NULL;
    return shm_has_parcel(cell) ? shm_take_box(ring, cell, peer) : cell->payload;
}

/* What shm_collect has given in this exchange. */
CORE_INLINE char *shm_collected(const struct shm_ring *ring, int peer)
{
    return ring->swaps_boxes ? ring->boxes[peer] : shm_cell_from(ring, peer)->payload;
}

/* Asks for the flags ahead of shm_collect, so that the misses on many peers overlap. */
CORE_INLINE void shm_prefetch_boxes(const struct shm_ring *ring)
{
    for (int distance = 1; ring->size > 2 && distance < ring->size; distance++)
        __builtin_prefetch(shm_cell_from(ring, shm_peer(ring, distance)));
}

/* The most that a box or slot carries of a reduction: whole elements, and whole lines if possible.
 */
static inline size_t shm_whole_limit(size_t room_bytes, size_t element_bytes)
{
    size_t grain = element_bytes * SHM_LINE_BYTES;

    return room_bytes - room_bytes % (room_bytes >= grain ? grain : element_bytes);
}
