/*
 * The protocol for messages with one reader. In an exchange every rank posts one message, maybe
 * empty, to every peer, and collects one from each. Two ranks share two boxes and swap them after
 * each exchange: a rank writes into the box that it has just read. Those lines are in its cache
 * already, so they cross between the cores once a message, not twice.
 *
 * Invariant: a box has one owner. Posting stores the payload and then the flag n (release), and
 * passes the box on; the peer owns it from loading n (acquire) until it posts in exchange n + 1. So
 * nobody ever waits for room. A box's last flag is n - 1, which never matches.
 */
#pragma once

#include "shm/ring.h"

/* With many peers the boxes shrink, to bound a rank's memory. */
static inline size_t shm_box_bytes(size_t peers)
{
    size_t bytes = SHM_SLOT_BYTES;

    while (bytes * peers > CORE_MIB)
        bytes /= 2;
    return bytes;
}

CORE_INLINE size_t shm_box_offset(const struct shm_ring *ring, size_t index)
{
    return shm_slot_offset(SHM_SLOTS) + index * (ring->box_bytes + SHM_SKEW_BYTES);
}

/* The box that carries the current exchange's message. */
CORE_INLINE struct shm_cell *shm_box(const struct shm_ring *ring, int from, int to)
{
    int host = ring->exchange % 2 ? from : to, other = from + to - host;

    return (struct shm_cell *)(shm_region(ring, host) +
                               shm_box_offset(ring, (size_t)(other - (other > host))));
}

/* A short payload shares the flag's line; a long one starts on a line of its own. */
CORE_INLINE char *shm_box_payload(struct shm_cell *box, size_t bytes)
{
    return bytes <= SHM_CELL_PAYLOAD_BYTES ? box->payload : (char *)box + SHM_LINE_BYTES;
}

CORE_INLINE void shm_exchange_begin(struct shm_ring *ring)
{
    ring->exchange++;
}

CORE_INLINE void shm_post(struct shm_ring *ring, int peer, const void *data, size_t bytes)
{
    struct shm_cell *box = shm_box(ring, ring->rank, peer);

    shm_copy(shm_box_payload(box, bytes), data, bytes);
    shm_seal(ring, box, ring->exchange);
}

/* Posts what this rank has written over the payload that it last collected from the peer. */
CORE_INLINE void shm_post_written(struct shm_ring *ring, int peer)
{
    shm_seal(ring, shm_box(ring, ring->rank, peer), ring->exchange);
}

/* The peer's `bytes`, which this rank may overwrite; NULL on failure. */
CORE_INLINE char *shm_collect(struct shm_ring *ring, int peer, size_t bytes)
{
    struct shm_cell *box = shm_box(ring, peer, ring->rank);
    bool has_two_lines = bytes > SHM_LINE_PAYLOAD_BYTES && bytes <= SHM_CELL_PAYLOAD_BYTES;

    if (has_two_lines)
        __builtin_prefetch((char *)box + SHM_LINE_BYTES);
    return shm_unseal(ring, box, ring->exchange, peer, has_two_lines) ? shm_box_payload(box, bytes)
                                                                      : NULL;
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
