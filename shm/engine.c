#include "core/settings.h"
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

    int status = shm->collectives[call->coll](shm, call);
    return CORE_UNLIKELY(shm->ring.has_spilt) ? shm_end_spilling(&shm->ring, status) : status;
}

static void use_kit(struct shm_ring *ring, struct shm_kit *kit)
{
    ring->kit = kit;
    ring->boxes = shm_kit_boxes(kit, ring->box_bytes);
}

static int run_on_any_thread(struct core_engine *engine, const struct core_call *call)
{
    struct shm_ring *ring = &((struct shm_state *)engine)->ring;
    struct shm_kit *kit = shm_arena_kit(ring->arena);

    if (CORE_UNLIKELY(!kit))
        shm_ring_fail(ring, CORE_ERR_MEMORY);
    else if (CORE_UNLIKELY(kit != ring->kit))
        use_kit(ring, kit);
    return run(engine, call);
}

static void close_engine(struct core_engine *engine)
{
    struct shm_state *shm = (struct shm_state *)engine;

    shm_lines_leave(&shm->ring.arena->segment, shm->ring.lines, shm->ring.size);
    if (shm->owns_arena)
        shm_arena_close(shm->ring.arena);
    free(shm);
}

static bool is_shared(const struct core_engine *engine)
{
    return engine->ops->close == close_engine;
}

static void init_ring(struct shm_state *shm, struct shm_arena *arena, struct shm_lines *lines,
                      uint64_t key, const struct core_team *team)
{
    struct shm_ring *ring = &shm->ring;
    uint64_t first = shm_first_number(key);

    *ring = (struct shm_ring){.rank = team->rank,
                              .size = team->size,
                              .mine = shm_lines_region(lines, team->size, team->rank),
                              .regions = (char *)shm_lines_region(lines, team->size, 0),
                              .region_bytes = shm_region_bytes(team->size),
                              .exchange = first,
                              .step = first,
                              .all_finished = first,
                              .peers = shm->peers,
                              .base = arena->segment.base,
                              .arena_bytes = arena->segment.bytes,
                              .key = key,
                              .box_bytes = shm_box_bytes((size_t)team->size - 1),
                              .lines = lines,
                              .arena = arena,
                              .tree = &shm->tree};
    ring->ledger.history = &ring->mine->history;
    for (int rank = 0; rank < team->size; rank++)
        ring->peers[rank] = (struct shm_peer){
            .swapped = {&ring->mine->swapped[rank - (rank > ring->rank)],
                        &shm_region(ring, rank)->swapped[ring->rank - (ring->rank > rank)]},
            .cells = shm_region(ring, rank)->cells,
            .arena_rank = core_team_member(team, rank)};
    if (!shm_arena_is_threaded(arena))
        use_kit(ring, shm_arena_kit(arena));
}

static size_t single_min_bytes(const struct shm_arena *arena, int size)
{
    size_t bytes = core_settings.single_copy_min_bytes;

    if (bytes == CORE_SIZE_UNSET)
        bytes = size == 2 ? arena->pair_single_min_bytes : 0;
    return bytes == 0 ? SIZE_MAX : bytes;
}

int shm_arena_join(struct shm_arena *arena, uint64_t key, const struct core_team *team,
                   int known_as, struct core_engine **out_engine)
{
    static const struct core_engine_ops ops[] = {{CORE_COLL_ALL, run, close_engine},
                                                 {CORE_COLL_ALL, run_on_any_thread, close_engine}};
    size_t size = (size_t)team->size;
    struct shm_lines *lines;

    *out_engine = size == 1 ? &shm_engine_alone : NULL;
    if (size < 2)
        return CORE_OK;

    int status = shm_lines_join(&arena->segment, key, team->rank, team->size, &lines);
    if (status != CORE_OK)
        return status;

    struct shm_state *shm =
        malloc(sizeof *shm + size * (sizeof(struct shm_peer) + sizeof(struct shm_node)));
    if (!shm) {
        shm_lines_leave(&arena->segment, lines, team->size);
        return core_fail(CORE_ERR_STATE, "out of memory for the shm engine");
    }
    memset(shm, 0, offsetof(struct shm_state, tree));
    shm->engine = (struct core_engine){&ops[shm_arena_is_threaded(arena)], &shm->ring.ledger};
    shm->collectives = size == 2 ? pair_collectives : collectives;
    shm->single_min_bytes = single_min_bytes(arena, team->size);
    init_ring(shm, arena, lines, key, team);
    shm->ring.mine->history.rank = known_as;
    shm_stream_init(shm);
    if (size > 2) {
        shm_tree_build(team, arena->places, (struct shm_node *)(shm->peers + size), &shm->tree);
        shm->tree_max_bytes = shm_model_tree_max_bytes(&shm->tree, team->size);
    }
    *out_engine = &shm->engine;
    return CORE_OK;
}

int shm_team_open(const struct core_team *team, const struct core_place *places,
                  struct core_engine **out_engine)
{
    const struct core_team whole = {.rank = team->rank, .size = team->size};
    struct shm_arena *arena;
    int status = shm_arena_open(team, places, NULL, &arena);

    *out_engine = NULL;
    if (status != CORE_OK)
        return status;
    status = core_team_vote(team, shm_arena_join(arena, 0, &whole, team->coord->rank, out_engine));
    if (status != CORE_OK) {
        if (*out_engine)
            (*out_engine)->ops->close(*out_engine);
        *out_engine = NULL;
        if (arena)
            shm_arena_close(arena);
    } else if (arena && *out_engine) {
        ((struct shm_state *)*out_engine)->owns_arena = true;
    }
    return status;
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
    return is_shared(engine) && engine->ledger->history->failure == CORE_OK;
}

bool shm_engine_is_late(struct core_engine *engine, int rank)
{
    const struct shm_state *shm = (const struct shm_state *)engine;

    if (!is_shared(engine))
        return false;

    return shm_region(&shm->ring, rank)->history.calls < engine->ledger->calls;
}

int shm_engine_failure(struct core_engine *engine)
{
    const struct shm_state *shm = (const struct shm_state *)engine;

    for (int rank = 0; is_shared(engine) && rank < shm->ring.size; rank++) {
        int status = core_history_failure(&shm_region(&shm->ring, rank)->history);

        if (status != CORE_OK)
            return status;
    }
    return CORE_OK;
}
