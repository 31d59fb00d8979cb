#include "shm/ring.h"

#include "shm/exchange.h"

int shm_ring_open(const struct core_team *team, int status, struct shm_ring *ring)
{
    size_t peers = core_max((size_t)team->size, 2) - 1;

    *ring = (struct shm_ring){
        .rank = team->rank, .size = team->size, .box_bytes = shm_box_bytes(peers)};
    status = shm_segment_open(team, status, shm_box_offset(ring, peers), &ring->segment);
    if (ring->segment.base) {
        ring->mine = (struct shm_header *)shm_region(ring, ring->rank);
        ring->ledger.history = &ring->mine->history;
        ring->ledger.history->rank = core_team_member(team, team->rank);
    }
    return status;
}

static bool fail(struct shm_ring *ring, int status)
{
    ring->status = core_ledger_fail(&ring->ledger, status);
    return false;
}

/* A wait for one peer. */
struct vigil {
    struct core_wait wait;
    unsigned steps;
    int suspicion; /* it stands if what is awaited has still not come afterwards */
};

static __attribute__((cold)) int suspect(const struct shm_ring *ring, int peer)
{
    const struct core_history *theirs = &shm_header_of(ring, peer)->history;
    int status = core_history_failure(theirs);

    if (status != CORE_OK)
        return status;
    return theirs->calls > ring->ledger.calls ? core_ledger_blame(&ring->ledger, theirs)
                                              : core_ledger_compare(&ring->ledger, theirs);
}

/* Only a wait that has read the clock is long enough to take the history's line from the peer. */
CORE_INLINE bool keep_vigil(struct shm_ring *ring, struct vigil *vigil)
{
    int status = vigil->suspicion != CORE_OK ? vigil->suspicion : core_wait_step(&vigil->wait);

    if (CORE_UNLIKELY(status != CORE_OK))
        return fail(ring, status);
    if (CORE_UNLIKELY(vigil->wait.since_ns != 0) && ++vigil->steps % 16 == 0)
        vigil->suspicion = suspect(ring, vigil->wait.peer);
    return true;
}

bool shm_ring_wait_for_room(struct shm_ring *ring, uint64_t needs_finished)
{
    uint64_t least = ring->step - 1;

    for (int distance = 1; distance < ring->size; distance++) {
        struct vigil vigil = {.wait = core_wait_for(shm_peer(ring, distance))};
        const struct shm_header *peer = shm_header_of(ring, vigil.wait.peer);
        uint64_t finished;

        while ((finished = atomic_load_explicit(&peer->finished, memory_order_acquire)) <
               needs_finished)
            if (!keep_vigil(ring, &vigil))
                return false;
        least = core_min(least, finished);
    }
    ring->all_finished = least;
    return true;
}

bool shm_ring_wait_for_flag(struct shm_ring *ring, const struct shm_cell *cell, uint64_t number,
                            int peer, bool has_two_lines)
{
    struct vigil vigil = {.wait = core_wait_for(peer)};

    do {
        if (!keep_vigil(ring, &vigil))
            return false;
        /* Asked for beside the flag, not after it. */
        if (has_two_lines)
            __builtin_prefetch((const char *)cell + SHM_LINE_BYTES);
    } while (!shm_flag_is(&cell->flag, number));
    return true;
}

bool shm_ring_tolerate(struct shm_ring *ring, const struct shm_cell *cell, int peer)
{
    if (cell->stamp >> 32 != ring->stamp >> 32)
        return fail(ring, core_ledger_blame(&ring->ledger, &shm_header_of(ring, peer)->history));
    ring->ledger.news |= CORE_NEWS_DISSENT;
    return true;
}
