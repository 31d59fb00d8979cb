#include "shm/model.h"
#include "shm/shm.h"
#include "shm/state.h"

#include <stdlib.h>

static int run_alone(struct core_engine *engine, const struct core_call *call)
{
    (void)engine;
    core_call_run_alone(call);
    return CORE_OK;
}

static void close_alone(struct core_engine *engine)
{
    (void)engine;
}

static const struct core_engine_ops alone_ops = {CORE_COLL_ALL, run_alone, close_alone};
struct core_engine shm_engine_alone = {.ops = &alone_ops};

static shm_collective_fn *const collectives[CORE_COLL_COUNT] = {
    [CORE_ALLREDUCE] = shm_allreduce,
    [CORE_BCAST] = shm_bcast,
    [CORE_BARRIER] = shm_barrier,
    [CORE_REDUCE_SCATTER] = shm_reduce_scatter,
    [CORE_REDUCE_SCATTER_BLOCK] = shm_reduce_scatter,
    [CORE_ALLGATHER] = shm_allgather,
    [CORE_REDUCE] = shm_reduce,
    [CORE_ALLGATHERV] = shm_allgather,
    [CORE_ALLTOALL] = shm_alltoall,
};

static shm_collective_fn *const pair_collectives[CORE_COLL_COUNT] = {
    [CORE_ALLREDUCE] = shm_pair_allreduce,
    [CORE_BCAST] = shm_bcast,
    [CORE_BARRIER] = shm_pair_barrier,
    [CORE_REDUCE_SCATTER] = shm_reduce_scatter,
    [CORE_REDUCE_SCATTER_BLOCK] = shm_pair_reduce_scatter_block,
    [CORE_ALLGATHER] = shm_pair_allgather,
    [CORE_REDUCE] = shm_pair_reduce,
    [CORE_ALLGATHERV] = shm_pair_allgather,
    [CORE_ALLTOALL] = shm_alltoall,
};

static int run(struct core_engine *engine, const struct core_call *call)
{
    struct shm_state *shm = (struct shm_state *)engine;

    /* After a failed wait this rank is out of step, and what it published would be misread. */
    if (CORE_UNLIKELY(shm->ring.status != CORE_OK))
        return core_ledger_refuse(&shm->ring.ledger);
    shm->ring.stamp = (uint64_t)core_ledger_order(&shm->ring.ledger) << 32 |
                      (core_coll_swaps_blocks(call->coll) ? shm->ring.ledger.lengths : 0);
    /* A program may loop on collectives that never have to wait, until a message gets through. */
    if (CORE_UNLIKELY(++shm->calls % 256 == 0))
        core_wait_progress();
    return shm->collectives[call->coll](shm, call);
}

static void close_engine(struct core_engine *engine)
{
    struct shm_state *shm = (struct shm_state *)engine;

    shm_segment_close(&shm->ring.segment);
    free(shm->partial);
    free(shm);
}

static const struct core_engine_ops ops = {CORE_COLL_ALL, run, close_engine};

int shm_engine_open(const struct core_team *team, const struct core_place *places,
                    struct core_engine **out_engine)
{
    struct shm_state *shm = calloc(1, sizeof *shm);
    char *scratch = aligned_alloc(SHM_PAIR_BYTES, 2 * SHM_SCRATCH_BYTES);
    struct shm_ring ring;
    int status = CORE_OK;

    if (!shm || !scratch)
        status = core_fail(CORE_ERR_SYSTEM, "out of memory for the shm engine's %zu KiB of scratch",
                           2 * SHM_SCRATCH_BYTES / CORE_KIB);
    if (team->size > SHM_MAX_RANKS)
        status = core_fail(CORE_ERR_UNAVAILABLE, "%d ranks share a host; shm serves up to %d",
                           team->size, SHM_MAX_RANKS);
    status = shm_ring_open(team, status, &ring);
    if (status != CORE_OK || team->size < 2 || !shm) {
        free(scratch);
        free(shm);
        *out_engine = status == CORE_OK && team->size == 1 ? &shm_engine_alone : NULL;
        return status;
    }
    *shm = (struct shm_state){.engine = {&ops, &shm->ring.ledger},
                              .collectives = team->size == 2 ? pair_collectives : collectives,
                              .ring = ring,
                              .partial = scratch,
                              .carry = scratch + SHM_SCRATCH_BYTES};
    shm_copy_choose();
    shm_stream_init(shm);
    shm_tree_build(team, places, &shm->tree);
    shm->tree_max_bytes = shm_model_tree_max_bytes(&shm->tree, team->size);
    shm_single_agree(shm);
    *out_engine = &shm->engine;
    return CORE_OK;
}

int shm_engine_run_moved(struct core_engine *engine, const struct core_call *call,
                         const struct shm_mover *mover)
{
    struct shm_state *shm = (struct shm_state *)engine;

    shm->mover = mover;
    int status = run(engine, call);

    shm->mover = NULL;
    return status;
}

bool shm_engine_is_sound(const struct core_engine *engine)
{
    return engine->ops == &ops && engine->ledger->history->failure == CORE_OK;
}

bool shm_engine_is_late(struct core_engine *engine, int rank)
{
    const struct shm_state *shm = (const struct shm_state *)engine;

    if (engine->ops != &ops)
        return false;

    return shm_header_of(&shm->ring, rank)->history.calls < engine->ledger->calls;
}

int shm_engine_failure(struct core_engine *engine)
{
    const struct shm_state *shm = (const struct shm_state *)engine;

    for (int rank = 0; engine->ops == &ops && rank < shm->ring.size; rank++) {
        int status = core_history_failure(&shm_header_of(&shm->ring, rank)->history);

        if (status != CORE_OK)
            return status;
    }
    return CORE_OK;
}
