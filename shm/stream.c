/*
 * How a one-way stream is written. Each line of a slot crosses to the reader, and must cross back
 * before it is written again. Between the L3 caches of an AMD processor that is slower than going
 * through memory, while inside one it is mostly faster. Neither sysfs in a virtual machine nor an
 * unbound rank knows which holds, and it changes as a job runs, so the two ends bounce a line now
 * and then. From Zen 5 on there is no need: a string move beats both ways at either distance.
 *
 * The outcome only chooses the writer's store instructions, so the probe needs no ordering, may
 * give up at any point, and never makes a rank wait for long.
 */
#include "shm/state.h"

#ifdef __x86_64__
#include <cpuid.h>

enum {
    PROBE_EVERY_BYTES = 8 << 20,
    TRIPS = 16,
    PATIENCE_SPINS = 4096, /* about 100 us */
    FAR_SPINS =
        66, /* of 65 cycles each: 15 trips take 40 to 55 inside an L3, and about 100 outside */
};

enum { FAMILY_ZEN_3_AND_4 = 0x19, FAMILY_ZEN_5 = 0x1a };

/* Kept, since CPUID traps in a virtual machine. */
static unsigned cpu_family(void)
{
    static _Atomic unsigned family;
    unsigned signature, unused;

    if (family == 0) {
        __cpuid(1, signature, unused, unused, unused);
        family = (signature >> 8 & 0xf) + (signature >> 20 & 0xff);
    }
    return family;
}

/* On Zen 4, long chunks are faster through memory even inside an L3. Zen 3 has no AVX-512. */
static size_t near_uncached_min_bytes(void)
{
    bool is_zen_4 = cpu_family() == FAMILY_ZEN_3_AND_4 && __builtin_cpu_supports("avx512f");

    return is_zen_4 ? 16 * CORE_KIB : SIZE_MAX;
}

static unsigned spins_until(const struct shm_region *peer, uint64_t ball)
{
    unsigned spins = 0;

    for (;
         spins < PATIENCE_SPINS && atomic_load_explicit(&peer->ball, memory_order_relaxed) != ball;
         spins++)
        __builtin_ia32_pause();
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
    shm->uncached_min_bytes =
        total - longest >= FAR_SPINS ? SHM_STREAM_MIN_BYTES : near_uncached_min_bytes();
}

void shm_stream_note(struct shm_state *shm, int writer, int reader, size_t bytes)
{
    int rank = shm->ring.rank;

    shm->streamed_bytes += bytes;
    if (shm->streamed_bytes < PROBE_EVERY_BYTES)
        return;
    shm->streamed_bytes = 0;
    if ((rank == writer || rank == reader) && __builtin_cpu_is("amd") &&
        cpu_family() < FAMILY_ZEN_5 && core_wait_spins > 0)
        probe(shm, rank == writer, writer + reader - rank);
}
#else
void shm_stream_note(struct shm_state *shm, int writer, int reader, size_t bytes)
{
    (void)shm, (void)writer, (void)reader, (void)bytes;
}
#endif

void shm_stream_init(struct shm_state *shm)
{
    shm->uncached_min_bytes = shm->claiming_min_bytes = shm->string_min_bytes = SIZE_MAX;
#ifdef __x86_64__
    if (__builtin_cpu_is("intel"))
        shm->claiming_min_bytes = SHM_STREAM_MIN_BYTES;
    else if (__builtin_cpu_is("amd") && cpu_family() >= FAMILY_ZEN_5)
        shm->string_min_bytes = SHM_STREAM_MIN_BYTES;
#endif
}
