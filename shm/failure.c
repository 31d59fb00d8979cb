/* What ends a ring for good: a failure here, or a peer that has made another call. */
#include "shm/ring.h"

bool shm_ring_fail(struct shm_ring *ring, int status)
{
    ring->status = core_ledger_fail(&ring->ledger, status);
    return false;
}

bool shm_ring_blame(struct shm_ring *ring, int peer)
{
    return shm_ring_fail(ring, core_ledger_blame(&ring->ledger, &shm_region(ring, peer)->history));
}

bool shm_ring_tolerate(struct shm_ring *ring, const struct shm_cell *cell, int peer)
{
    if (cell->stamp >> 32 != ring->stamp >> 32)
        return shm_ring_blame(ring, peer);
    ring->ledger.news |= CORE_NEWS_DISSENT;
    return true;
}
