#include "shm/ring.h"

#include "shm/exchange.h"

int shm_ring_open(const struct core_team *team, int status, struct shm_ring *ring)
{
    size_t peers = core_max((size_t)team->size, 2) - 1;

    *ring = (struct shm_ring){
        .rank = team->rank, .size = team->size, .box_bytes = shm_box_bytes(peers)};
    status = shm_segment_open(team, status, shm_box_offset(ring, peers), &ring->segment);
    if (ring->segment.base)
        ring->mine = (struct shm_header *)shm_region(ring, ring->rank);
    return status;
}

bool shm_ring_wait_for_room(struct shm_ring *ring, uint64_t needs_finished)
{
    uint64_t least = ring->step - 1;

    for (int distance = 1; distance < ring->size; distance++) {
        struct core_wait wait = core_wait_for(shm_peer(ring, distance));
        const struct shm_header *peer = (const struct shm_header *)shm_region(ring, wait.peer);
        uint64_t finished;

        while ((finished = atomic_load_explicit(&peer->finished, memory_order_acquire)) <
               needs_finished)
            if ((ring->status = core_wait_step(&wait)) != CORE_OK)
                return false;
        least = core_min(least, finished);
    }
    ring->all_finished = least;
    return true;
}

bool shm_ring_wait_for_flag(struct shm_ring *ring, const _Atomic uint64_t *flag, uint64_t number,
                            int peer)
{
    struct core_wait wait = core_wait_for(peer);

    while (!shm_flag_is(flag, number))
        if ((ring->status = core_wait_step(&wait)) != CORE_OK)
            return false;
    return true;
}
