/*
 * A pipe is a run of exchanges (shm/exchange.h) between just two ranks, within one step of the
 * ring. Each carries the next chunk of both messages, and says how much is left; the run ends when
 * both are through. Boxes change hands every time, even if the chunk rides in the cell.
 *
 * The cells keep their one owner. A flag is made of the step and the turn's parity, so it differs
 * from the cell's last one, and from any number of an exchange between all ranks.
 */
#pragma once

#include "shm/message.h"

enum {
    SHM_PIPE_CELL_BYTES = SHM_CELL_PAYLOAD_BYTES - sizeof(struct shm_parcel),
    /* In the stamp, above the serial. */
    SHM_PIPE_BUNDLE = 1 << 16,
};

/* What this rank and one peer have for each other. */
struct shm_link {
    struct shm_cursor out, in;
    int peer;
    bool has_rooms;
    size_t turns; /* of the pipe, that this rank has posted */
};

CORE_INLINE uint64_t shm_pipe_flag(const struct shm_ring *ring, size_t turn)
{
    return (ring->step << 1 | turn % 2) & (((uint64_t)1 << 52) - 1);
}

CORE_INLINE size_t shm_pipe_chunk_bytes(const struct shm_ring *ring, size_t left_bytes)
{
    return core_min(left_bytes, ring->box_bytes);
}

/* Whether the peer has opened the pipe, which this rank has not. */
CORE_INLINE bool shm_pipe_is_offered(const struct shm_ring *ring, int peer)
{
    return shm_flag_is(&shm_cell_to(ring, peer)->flag, shm_pipe_flag(ring, 0));
}

/* A failure shows in ring->status. */
CORE_INLINE void shm_pipe_post(const struct shm_traffic *traffic, struct shm_link *link)
{
    struct shm_ring *ring = &traffic->shm->ring;
    int peer = link->peer;
    struct shm_cell **cells = ring->peers[peer].swapped, *first = cells[0];
    size_t left_bytes = link->out.left_bytes, bytes = shm_pipe_chunk_bytes(ring, left_bytes);
    bool rides = bytes <= SHM_PIPE_CELL_BYTES;

    if (CORE_UNLIKELY(!ring->boxes[peer]) && !shm_new_box(ring, peer))
        return;
    cells[0] = cells[1];
    cells[1] = first;

    struct shm_cell *cell = shm_cell_to(ring, peer);
    shm_write(traffic, &link->out, rides ? cell->payload + sizeof cell->parcel : ring->boxes[peer],
              bytes, !link->has_rooms);
    cell->parcel.whole_bytes = left_bytes;
    shm_set_detail(ring, traffic->shm->serials[peer].sent[traffic->call->coll] |
                             (link->out.is_bundle ? SHM_PIPE_BUNDLE : 0U));
    shm_give_box(ring, peer, rides ? 0 : bytes, shm_pipe_flag(ring, link->turns++));
}

/* The peer's answer to this rank's last post, if it has come. */
CORE_INLINE const struct shm_cell *shm_pipe_look(const struct shm_ring *ring,
                                                 const struct shm_link *link)
{
    const struct shm_cell *cell = shm_cell_from(ring, link->peer);

    __builtin_prefetch((const char *)cell + SHM_LINE_BYTES);
    return shm_flag_is(&cell->flag, shm_pipe_flag(ring, link->turns - 1)) ? cell : NULL;
}

/* Takes that answer, and posts again if there is more. Returns whether there is. */
CORE_INLINE bool shm_pipe_turn(struct shm_traffic *traffic, struct shm_link *link,
                               const struct shm_cell *cell)
{
    struct shm_ring *ring = &traffic->shm->ring;
    const char *box =
        shm_unseal_detailed(ring, cell, link->peer) ? shm_take_box(ring, cell, link->peer) : NULL;

    if (!box)
        return false;
    if (link->turns == 1)
        shm_begin_reading(traffic, &link->in, link->peer, cell->parcel.whole_bytes,
                          cell->stamp & SHM_PIPE_BUNDLE, (uint16_t)cell->stamp);

    size_t bytes = shm_pipe_chunk_bytes(ring, link->in.left_bytes);
    shm_read(traffic, &link->in, link->peer,
             bytes <= SHM_PIPE_CELL_BYTES ? cell->payload + sizeof cell->parcel : box, bytes);
    if ((link->in.left_bytes | link->out.left_bytes) == 0)
        return false;
    shm_pipe_post(traffic, link);
    return true;
}
