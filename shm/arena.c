#include "shm/arena.h"

#include "core/log.h"
#include "core/settings.h"
#include "shm/copy.h"
#include "shm/cpu.h"
#include "shm/tree.h"

#include <stdlib.h>
#include <sys/resource.h>

/* Without PGSHIM_SHM_MAX. */
#define MOST_SHARE_BYTES (128 * CORE_MIB)
#define LEAST_SHARE_BYTES (8 * CORE_MIB)
#define HOST_BYTES (256 * CORE_MIB)

struct offer {
    size_t most_bytes; /* of the whole arena */
    size_t pair_single_min_bytes;
};

static _Atomic size_t counted_bytes;

/* Once the buffers outgrow L2, the kernel's copy beats two of ours on Intel's servers from Ice Lake
 * on. It loses on Skylake and on AMD's. More ranks than two would contend for each other's page
 * tables. */
static size_t pair_single_min_bytes(void)
{
    return shm_cpu() == SHM_CPU_ICE_LAKE ? CORE_MIB : 0;
}

/* A rank's part of what one group of all ranks needs. */
static size_t least_share_bytes(int size)
{
    size_t bytes = shm_kit_stock_bytes(size) + shm_region_bytes(size);

    return core_round_up(bytes + shm_heap_own_bytes(bytes) + 2 * (size_t)SHM_UNIT_BYTES, CORE_KIB);
}

static int count_share(struct shm_arena *arena, const struct core_team *team)
{
    size_t cap_bytes = core_settings.shm_max_bytes, least_bytes = least_share_bytes(team->size);

    if (cap_bytes == CORE_SIZE_UNSET && arena->sharing)
        cap_bytes = core_max(HOST_BYTES / (size_t)team->size, LEAST_SHARE_BYTES);
    else if (cap_bytes == CORE_SIZE_UNSET)
        cap_bytes = MOST_SHARE_BYTES;
    arena->counted_bytes = arena->sharing ? core_max(cap_bytes, least_bytes) : least_bytes;
    if (atomic_fetch_add(&counted_bytes, arena->counted_bytes) + arena->counted_bytes <= cap_bytes)
        return CORE_OK;

    static atomic_flag has_warned = ATOMIC_FLAG_INIT;
    if (cap_bytes > 0 && cap_bytes < least_bytes && team->rank == 0 &&
        !atomic_flag_test_and_set(&has_warned))
        core_log(CORE_LOG_WARN,
                 "PGSHIM_SHM_MAX is too small for shared memory among %d ranks; it takes %zuK",
                 team->size, least_bytes / CORE_KIB);
    return core_fail(CORE_ERR_MEMORY,
                     "%zu KiB more of shared memory would pass the cap of %zu KiB; raise "
                     "PGSHIM_SHM_MAX",
                     least_bytes / CORE_KIB, cap_bytes / CORE_KIB);
}

static int make_offer(struct shm_arena *arena, const struct core_team *team, struct offer *out)
{
    size_t size = (size_t)team->size, least_bytes = least_share_bytes(team->size) * size;
    struct rlimit limit;

    if (team->size > SHM_MAX_RANKS)
        return core_fail(CORE_ERR_UNAVAILABLE, "%d ranks share a host; shm serves up to %d",
                         team->size, SHM_MAX_RANKS);

    int status = count_share(arena, team);
    *out = (struct offer){core_min(arena->counted_bytes, CORE_GIB) * size, pair_single_min_bytes()};
    /* A group's place in the arena gives its tag. */
    if (arena->sharing)
        out->most_bytes =
            core_min(out->most_bytes, arena->sharing->tag_count * SHM_MIN_LINES_BYTES);
    else /* ranks that differ in length may take new boxes before the old ones are back */
        out->most_bytes *= 2;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0)
        out->most_bytes = core_min(out->most_bytes, limit.rlim_cur);
    if (status == CORE_OK && out->most_bytes < least_bytes)
        return core_fail(CORE_ERR_SYSTEM, "cannot make %zu KiB of shared memory; raise ulimit -f",
                         least_bytes / CORE_KIB);
    return status == CORE_OK ? shm_segment_check_room(least_bytes) : status;
}

static void put_kit(void *argument)
{
    struct shm_kit *kit = argument;
    struct shm_arena *arena = kit->owner;

    pthread_mutex_lock(&arena->kits_lock);
    kit->next = arena->idle_kits;
    arena->idle_kits = kit;
    pthread_mutex_unlock(&arena->kits_lock);
}

struct shm_kit *shm_arena_kit(struct shm_arena *arena)
{
    if (!shm_arena_is_threaded(arena))
        return arena->idle_kits;

    struct shm_kit *kit = pthread_getspecific(arena->kit_key);
    if (CORE_LIKELY(kit))
        return kit;
    pthread_mutex_lock(&arena->kits_lock);
    if ((kit = arena->idle_kits))
        arena->idle_kits = kit->next;
    pthread_mutex_unlock(&arena->kits_lock);
    if (!kit && !(kit = shm_kit_make(&arena->segment)))
        return NULL;
    kit->owner = arena;
    if (pthread_setspecific(arena->kit_key, kit) == 0)
        return kit;
    put_kit(kit);
    core_error_set("out of memory for a thread's share of the shm engine");
    return NULL;
}

static struct shm_arena *make(const struct core_team *team, const struct core_place *places,
                              const struct shm_sharing *sharing)
{
    size_t size = (size_t)team->size;
    struct shm_arena *arena = malloc(sizeof *arena + size * (sizeof *places + sizeof(int)));

    if (!arena)
        return NULL;
    *arena = (struct shm_arena){.sharing = sharing,
                                .size = team->size,
                                .places = (struct core_place *)(arena + 1),
                                .kits_lock = PTHREAD_MUTEX_INITIALIZER};
    arena->job_ranks = (int *)(arena->places + size);
    for (int rank = 0; rank < team->size; rank++) {
        arena->job_ranks[rank] = core_team_member(team, rank);
        arena->places[rank] = places[arena->job_ranks[rank]];
    }
    return arena;
}

static int equip(struct shm_arena *arena, int rank)
{
    shm_copy_choose();
    if (!(arena->idle_kits = shm_kit_make(&arena->segment)))
        return CORE_ERR_SYSTEM;
    if (shm_arena_is_threaded(arena) && pthread_key_create(&arena->kit_key, put_kit) != 0)
        return core_fail(CORE_ERR_SYSTEM, "the program has used up its keys for threads' data");
    return shm_kit_stock(arena->idle_kits, rank, arena->size);
}

int shm_arena_open(const struct core_team *team, const struct core_place *places,
                   const struct shm_sharing *sharing, struct shm_arena **out_arena)
{
    struct shm_arena *arena = team->size > 1 ? make(team, places, sharing) : NULL;
    struct offer mine = {0}, *offers = calloc((size_t)team->size + 1, sizeof mine);
    struct shm_segment segment;
    size_t bytes = SIZE_MAX;
    int status = CORE_OK;

    if (!offers || (team->size > 1 && !arena))
        status = core_fail(CORE_ERR_SYSTEM, "out of memory for shared memory among %d ranks",
                           team->size);
    else if (arena)
        status = make_offer(arena, team, &mine);
    status = core_team_exchange(team, status, &mine, offers, sizeof mine);
    for (int rank = 0; status == CORE_OK && offers && rank < team->size; rank++)
        bytes = core_min(bytes, offers[rank].most_bytes);
    if (status == CORE_OK)
        status = shm_segment_open(team, status, bytes, shm_heap_own_bytes(bytes), &segment);
    if (status == CORE_OK) {
        if (arena && offers) {
            arena->segment = segment;
            arena->pair_single_min_bytes = offers[0].pair_single_min_bytes;
            status = equip(arena, team->rank);
        }
        status = core_team_vote(team, status);
    }
    free(offers);
    if (status != CORE_OK && arena)
        shm_arena_close(arena);
    *out_arena = status == CORE_OK ? arena : NULL;
    return status;
}

void shm_arena_close(struct shm_arena *arena)
{
    if (arena->idle_kits)
        shm_kit_free(arena->idle_kits);
    shm_segment_close(&arena->segment);
    counted_bytes -= arena->counted_bytes;
    free(arena);
}
