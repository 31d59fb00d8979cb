/* Allgather(v) and Alltoall. */
#include "shm/state.h"

/* Waits for every peer's first message of the call. */
CORE_INLINE int compare_step(struct shm_ring *ring, const struct shm_step *step)
{
    for (int distance = 1; distance < ring->size; distance++)
        if (!shm_await(ring, step, shm_peer(ring, distance)))
            return ring->status;
    if (!core_ledger_has_dissent(&ring->ledger))
        return CORE_OK;
    shm_finish_now(ring, step);
    return CORE_ERR_LENGTHS;
}

CORE_INLINE int compare_exchange(struct shm_ring *ring, size_t bytes)
{
    for (int distance = ring->size - 1; distance > 0; distance--)
        if (!shm_collect(ring, shm_peer(ring, distance), bytes))
            return ring->status;
    return core_ledger_has_dissent(&ring->ledger) ? CORE_ERR_LENGTHS : CORE_OK;
}

static int compare_in_cells(struct shm_ring *ring)
{
    struct shm_step step = shm_begin(ring, 0);
    int status =
        shm_send(ring, &step, SHM_EVERYONE, NULL, 0) ? compare_step(ring, &step) : ring->status;

    if (status == CORE_OK)
        shm_finish(ring, &step);
    return status;
}

int shm_compare_in_boxes(struct shm_ring *ring)
{
    shm_exchange_begin(ring, 0);
    for (int distance = 1; distance < ring->size; distance++)
        shm_post(ring, shm_peer(ring, distance), NULL, 0);
    return compare_exchange(ring, 0);
}

int shm_allgather(struct shm_state *shm, const struct core_call *call)
{
    struct shm_ring *ring = &shm->ring;
    struct core_block own = core_call_block(call, ring->rank);
    size_t largest = shm_largest_block(ring, call);
    int status;

    if (shm_compares_apart(shm, call, largest) && (status = compare_in_cells(ring)) != CORE_OK)
        return status;
    if (shm_ran_single(shm, call, largest))
        return ring->status;
    for (size_t at = 0; at < largest; at += SHM_SLOT_BYTES) {
        struct shm_step step = shm_begin(ring, core_min(largest - at, SHM_SLOT_BYTES));
        size_t own_bytes = core_piece(own.bytes, at, step.bytes);
        bool heard_all = true;

        if (own_bytes > 0) {
            const char *send = shm_input(shm, call, ring->rank, 0, at, own_bytes);

            if (!shm_send(ring, &step, SHM_EVERYONE, send, own_bytes))
                return ring->status;
            if (!shm_is_in_place(call, own.offset_bytes))
                shm_output(call, ring->rank, own.offset_bytes, at, send, own_bytes);
        } else if (at == 0 && !shm_send(ring, &step, SHM_EVERYONE, NULL, 0)) {
            return ring->status;
        }
        for (int distance = 2; distance < ring->size; distance++)
            shm_prefetch(ring, &step, shm_peer(ring, distance));
        if (at == 0 && (status = compare_step(ring, &step)) != CORE_OK)
            return status;
        for (int distance = 1; distance < ring->size; distance++) {
            int peer = shm_peer(ring, distance);
            struct core_block block = core_call_block(call, peer);
            size_t bytes = core_piece(block.bytes, at, step.bytes);
            const char *payload = bytes > 0 ? shm_await(ring, &step, peer) : NULL;

            if (payload)
                shm_output(call, peer, block.offset_bytes, at, payload, bytes);
            else if (bytes > 0)
                return ring->status;
            else
                heard_all = false;
        }
        shm_finish(ring, &step);
        if (heard_all)
            shm_all_reached(ring, step.number);
    }
    return CORE_OK;
}

/* A box takes the next chunk while it is emptied. */
size_t shm_move_long(struct shm_state *shm, const struct core_call *call, size_t block_bytes,
                     size_t send_stride)
{
    struct shm_ring *ring = &shm->ring;
    size_t bytes = ring->box_bytes, end = block_bytes - block_bytes % bytes;
    const char *send = call->send, *own_in = send + send_stride * (size_t)ring->rank;
    char *recv = call->recv, *own_out = recv + core_call_block(call, ring->rank).offset_bytes;

    for (size_t at = 0; at < end; at += bytes) {
        shm_exchange_begin(ring, bytes);
        for (int distance = 1; distance < ring->size; distance++) {
            int peer = shm_peer(ring, distance);

            if (at == 0)
                shm_post(ring, peer, send + send_stride * (size_t)peer, bytes);
            else
                shm_post_written(ring, peer, bytes);
        }
        if (own_in != own_out)
            shm_copy_uncached(own_out + at, own_in + at, bytes);
        shm_prefetch_boxes(ring);
        for (int distance = ring->size - 1; distance > 0; distance--) {
            int peer = shm_peer(ring, distance);
            char *box = shm_collect(ring, peer, bytes);
            char *out = recv + core_call_block(call, peer).offset_bytes + at;

            if (!box)
                return SIZE_MAX;
            if (at + bytes < end)
                shm_copy_and_refill(out, box, send + send_stride * (size_t)peer + at + bytes,
                                    bytes);
            else
                shm_copy_uncached(out, box, bytes);
        }
    }
    return end;
}

/* A block that needs packing is packed straight into its box. */
CORE_INLINE void post_input(struct shm_state *shm, const struct core_call *call, int peer,
                            size_t at, size_t bytes)
{
    struct shm_ring *ring = &shm->ring;

    if (CORE_LIKELY(!call->mover) || !call->mover->take || !ring->swaps_boxes) {
        shm_post(ring, peer,
                 shm_input(shm, call, peer, call->block_bytes * (size_t)peer, at, bytes), bytes);
    } else if (ring->boxes[peer] || shm_new_box(ring, peer)) {
        call->mover->take(call->mover, peer, at, ring->boxes[peer], bytes);
        shm_post_written(ring, peer, bytes);
    }
}

/* In place works because an exchange posts the very bytes that it then overwrites. */
int shm_alltoall(struct shm_state *shm, const struct core_call *call)
{
    struct shm_ring *ring = &shm->ring;
    size_t block_bytes = call->block_bytes, own_offset = block_bytes * (size_t)ring->rank;
    int status;

    if (shm_compares_apart(shm, call, block_bytes) &&
        (status = shm_compare_in_boxes(ring)) != CORE_OK)
        return status;
    if (shm_ran_single(shm, call, block_bytes))
        return ring->status;

    size_t done = shm_move_if_long(shm, call, block_bytes, block_bytes);
    for (size_t at = done; at < block_bytes; at += ring->box_bytes) {
        size_t bytes = core_min(block_bytes - at, ring->box_bytes);

        shm_exchange_begin(ring, bytes);
        for (int distance = 1; distance < ring->size; distance++)
            post_input(shm, call, shm_peer(ring, distance), at, bytes);
        if (!shm_is_in_place(call, 0))
            shm_output(call, ring->rank, (ptrdiff_t)own_offset, at,
                       shm_input(shm, call, ring->rank, own_offset, at, bytes), bytes);
        shm_prefetch_boxes(ring);
        if (at == 0 && (status = compare_exchange(ring, bytes)) != CORE_OK)
            return status;
        /* Backwards, since the rank before this one posted to it first. */
        for (int distance = ring->size - 1; distance > 0; distance--) {
            int peer = shm_peer(ring, distance);
            const char *payload =
                at == 0 ? shm_collected(ring, peer) : shm_collect(ring, peer, bytes);

            if (!payload)
                return ring->status;
            shm_output(call, peer, (ptrdiff_t)block_bytes * peer, at, payload, bytes);
        }
    }
    return ring->status;
}
