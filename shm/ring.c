/* Waiting for a peer, and noticing meanwhile that it disagrees or has failed. */
#include "shm/ring.h"

static __attribute__((cold)) int suspect(const struct shm_ring *ring, int peer)
{
    const struct core_history *theirs = &shm_region(ring, peer)->history;
    int status = core_history_failure(theirs);

    if (status != CORE_OK)
        return status;
    return theirs->calls > ring->ledger.calls ? core_ledger_blame(&ring->ledger, theirs)
                                              : core_ledger_compare(&ring->ledger, theirs);
}

/* Only a wait that has read the clock is long enough to take the history's line from the peer. */
CORE_INLINE bool keep_vigil(struct shm_ring *ring, struct shm_vigil *vigil)
{
    int status = vigil->suspicion != CORE_OK ? vigil->suspicion : core_wait_step(&vigil->wait);

    if (CORE_UNLIKELY(status != CORE_OK)) {
        shm_ring_fail(ring, status);
        return false;
    }
    if (CORE_UNLIKELY(vigil->wait.since_ns != 0) && ++vigil->steps % 16 == 0)
        vigil->suspicion = suspect(ring, vigil->wait.peer);
    return true;
}

bool shm_ring_keep_vigil(struct shm_ring *ring, struct shm_vigil *vigil)
{
    return keep_vigil(ring, vigil);
}

bool shm_ring_wait_for_room(struct shm_ring *ring, uint64_t needs_finished)
{
    uint64_t least = ring->step - 1;

    for (int distance = 1; distance < ring->size; distance++) {
        struct shm_vigil vigil = {.wait = core_wait_for(shm_peer(ring, distance))};
        const struct shm_region *peer = shm_region(ring, vigil.wait.peer);
        uint64_t finished;

        while ((finished = atomic_load_explicit(&peer->finished, memory_order_acquire)) <
               needs_finished)
            if (!keep_vigil(ring, &vigil))
                return false;
        least = core_min(least, finished);
    }
    ring->all_finished = core_max(ring->all_finished, least);
    return true;
}

CORE_INLINE const struct shm_cell *look(struct shm_ring *ring, uint64_t number, int peer)
{
    struct shm_region *region = shm_region(ring, peer);
    struct shm_cell *cells = region->cells;

    if (!shm_flag_is(&cells[number % SHM_CELLS].flag, number)) {
        if (CORE_LIKELY(atomic_load_explicit(&region->paged_until, memory_order_acquire) < number))
            return NULL;

        size_t offset_bytes = atomic_load_explicit(&region->pages[number / SHM_CELLS % SHM_LAPS],
                                                   memory_order_relaxed);
        cells = (struct shm_cell *)(ring->base + offset_bytes);
        if (offset_bytes == 0 || !shm_flag_is(&cells[number % SHM_CELLS].flag, number))
            return NULL;
    }
    ring->peers[peer].cells = cells;
    return &cells[number % SHM_CELLS];
}

const struct shm_cell *shm_ring_look(struct shm_ring *ring, uint64_t number, int peer)
{
    return look(ring, number, peer);
}

const struct shm_cell *shm_ring_wait_for_cell(struct shm_ring *ring, uint64_t number, int peer)
{
    struct shm_vigil vigil = {.wait = core_wait_for(peer)};
    const struct shm_region *region = shm_region(ring, peer);
    const struct shm_cell *cell;

    while (!(cell = look(ring, number, peer))) {
        /* Since the look, the peer may have published this step here, and spilt a later one. */
        if (CORE_UNLIKELY(atomic_load_explicit(&region->spilt_until, memory_order_acquire) >=
                          number))
            return (cell = look(ring, number, peer)) ? cell : shm_unspill_cell(ring, number, peer);
        if (!keep_vigil(ring, &vigil))
            return NULL;
    }
    return cell;
}

bool shm_ring_wait_for_box(struct shm_ring *ring, const struct shm_cell *box, int peer,
                           bool has_two_lines)
{
    struct shm_vigil vigil = {.wait = core_wait_for(peer)};

    do {
        if (!keep_vigil(ring, &vigil))
            return false;
        /* Asked for beside the flag, not after it. */
        if (has_two_lines)
            __builtin_prefetch((const char *)box + SHM_LINE_BYTES);
    } while (!shm_flag_is(&box->flag, ring->exchange));
    return true;
}
