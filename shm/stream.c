/*
 * The two ends of a stream bounce a line now and then, to choose the writer's style (shm/style.h).
 * The probe needs no ordering, may give up at any point, and never makes a rank wait for long.
 */
#include "shm/state.h"

enum {
    PROBE_EVERY_BYTES = 8 << 20,
    TRIPS = 16,
    PATIENCE_SPINS = 4096, /* about 100 us */
    FAR_SPINS =
        66, /* of 65 cycles each: 15 trips take 40 to 55 inside an L3, and about 100 outside */
};

static unsigned spins_until(const struct shm_region *peer, uint64_t ball)
{
    unsigned spins = 0;

    for (;
         spins < PATIENCE_SPINS && atomic_load_explicit(&peer->ball, memory_order_relaxed) != ball;
         spins++)
        core_wait_relax();
    return spins;
}

static void probe(struct shm_state *shm, bool serves, int peer)
{
    const struct shm_region *theirs = shm_region(&shm->ring, peer);
    unsigned total = 0, longest = 0;

    for (unsigned trip = 0; trip <= TRIPS; trip++) {
        uint64_t ball = (shm->ring.step + 1) * (TRIPS + 1) + trip;

        if (serves)
            atomic_store_explicit(&shm->ring.mine->ball, ball, memory_order_relaxed);

        unsigned spins = spins_until(theirs, ball);
        if (spins == PATIENCE_SPINS)
            return;
        if (!serves)
            atomic_store_explicit(&shm->ring.mine->ball, ball, memory_order_relaxed);
        /* The first trip only brings the two together, and an interrupt may stretch another. */
        total += trip > 0 ? spins : 0;
        longest = trip > 0 && spins > longest ? spins : longest;
    }
    shm_style_set_distance(&shm->style, total - longest >= FAR_SPINS);
}

void shm_stream_note(struct shm_state *shm, int writer, int reader, size_t bytes)
{
    int rank = shm->ring.rank;

    shm->streamed_bytes += bytes;
    if (shm->streamed_bytes < PROBE_EVERY_BYTES)
        return;
    shm->streamed_bytes = 0;
    if ((rank == writer || rank == reader) && shm_style_goes_by_distance() && core_wait_spins > 0)
        probe(shm, rank == writer, writer + reader - rank);
}
