/* The shared-memory engine: every collective, between the ranks of one host. */
#pragma once

#include "core/coord.h"
#include "core/engine.h"
#include "core/parcels.h"
#include "core/place.h"

/* The memory that a host's ranks share, for any number of groups. */
struct shm_arena;

/* What such groups need of the floor above. Ranks are those of the arena's coordinator. */
struct shm_sharing {
    bool is_threaded; /* threads may run calls at once */
    /* The courier carries the messages for which the arena has no room. Those of one tag arrive in
     * order; `receive` fails if the next has another label. `send` keeps a copy, and never waits.
     * The last two are about the calling thread's. */
    size_t tag_count;
    int (*send)(int rank, int tag, uint32_t label, const void *data, size_t bytes);
    int (*receive)(int rank, int tag, uint32_t label, void *out, size_t bytes);
    bool (*has_sent_all)(void);
    void (*give_up)(void);
    const struct core_parcels *parcels; /* the same for shm/board/board.h */
};

/*
 * Collective over the team's coordinator, and fails on all its ranks or on none: with
 * CORE_ERR_MEMORY where a rank is at PGSHIM_SHM_MAX. `places` is indexed by the coordinator's
 * ranks. A team of one, or of none, gets NULL. Without `sharing`, it serves one group.
 */
int shm_arena_open(const struct core_team *team, const struct core_place *places,
                   const struct shm_sharing *sharing, struct shm_arena **out_arena);

/*
 * Opens the engine of a team whose members are ranks of the arena, and waits for none of them. They
 * bring the same `key`, which no other team has, and all get the same status: CORE_ERR_MEMORY at
 * the cap, or CORE_ERR_SYSTEM. Only CORE_ERR_STATE is this rank's alone. Messages call this rank
 * `known_as`.
 */
int shm_arena_join(struct shm_arena *arena, uint64_t key, const struct core_team *team,
                   int known_as, struct core_engine **out_engine);

/* Both at once, for a team that is to have an arena of its own. One outside any team gets NULL. */
int shm_team_open(const struct core_team *team, const struct core_place *places,
                  struct core_engine **out_engine);
