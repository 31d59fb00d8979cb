/* One rank's side of the memory that a host's ranks share. */
#pragma once

#include "shm/kit.h"
#include "shm/shm.h"

#include <pthread.h>

struct shm_arena {
    struct shm_segment segment;
    const struct shm_sharing *sharing; /* NULL if it serves one group */
    int size;
    int *job_ranks;            /* of each rank, in the coordinator that opened it */
    struct core_place *places; /* of each rank */
    size_t counted_bytes;      /* against PGSHIM_SHM_MAX */
    size_t pair_single_min_bytes;

    struct shm_kit *idle_kits; /* with one thread at a time, the only kit */
    pthread_mutex_t kits_lock;
    pthread_key_t kit_key;
};

static inline bool shm_arena_is_threaded(const struct shm_arena *arena)
{
    return arena->sharing && arena->sharing->is_threaded;
}

/* The calling thread's; NULL if memory is short. */
struct shm_kit *shm_arena_kit(struct shm_arena *arena);

void shm_arena_close(struct shm_arena *arena);
