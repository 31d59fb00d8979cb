/* The shared-memory engine: every collective, between the ranks of one host. */
#pragma once

#include "core/coord.h"
#include "core/engine.h"
#include "core/place.h"

/*
 * Collective over the team's coordinator, and fails on all its ranks or on none: with
 * CORE_ERR_MEMORY where a rank is at PGSHIM_SHM_MAX. `places` is indexed by the coordinator's
 * ranks. A team of one needs no memory, and a rank outside any team gets NULL.
 */
int shm_engine_open(const struct core_team *team, const struct core_place *places,
                    struct core_engine **out_engine);

/* The engine of a rank that is alone. It has no state, and needs no opening. */
extern struct core_engine shm_engine_alone;

/*
 * Stands in for the buffers of a rank whose data is scattered, a chunk at a time. Other ranks see
 * no difference. `block` is the rank whose block holds the bytes, or 0 in a Bcast, and `at` counts
 * from the block's start. Where a function is NULL, the call's own buffer serves.
 */
struct shm_mover {
    void (*take)(const struct shm_mover *mover, int block, size_t at, void *out, size_t bytes);
    void (*put)(const struct shm_mover *mover, int block, size_t at, const void *in, size_t bytes);
    bool is_in_place; /* otherwise, input and output do not overlap */
};

/* Runs a Bcast, Allgather(v) or Alltoall, on an engine for which shm_engine_is_sound holds. */
int shm_engine_run_moved(struct core_engine *engine, const struct core_call *call,
                         const struct shm_mover *mover);

/* Whether this is an engine of several ranks in which no call has failed. */
bool shm_engine_is_sound(const struct core_engine *engine);

/* For a watch, while this rank waits in a call: whether `rank` has yet to reach that call. */
bool shm_engine_is_late(struct core_engine *engine, int rank);

/* For a watch: fails with the failure in a peer's ledger, if there is one. */
int shm_engine_failure(struct core_engine *engine);
