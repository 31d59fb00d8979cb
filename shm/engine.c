#include "core/settings.h"
#include "shm/model.h"
#include "shm/shm.h"
#include "shm/state.h"

#include <stdlib.h>

static void use_kit(struct shm_ring *ring, struct shm_kit *kit)
{
    ring->kit = kit;
    ring->boxes = shm_kit_boxes(kit, ring->box_bytes);
}

CORE_INLINE int run(struct shm_state *shm, const struct core_call *call, enum core_coll coll,
                    shm_collective_fn *collective)
{

    /* After a failed wait this rank is out of step, and what it published would be misread. */
    if (CORE_UNLIKELY(shm->ring.status != CORE_OK))
        return core_ledger_refuse(&shm->ring.ledger);
    shm->ring.stamp = (uint64_t)core_ledger_order(&shm->ring.ledger) << 32 |
                      (core_coll_swaps_blocks(coll) ? shm->ring.ledger.lengths : 0);
    /* A program may loop on collectives that never have to wait, until a message gets through. */
    if (CORE_UNLIKELY(++shm->calls % 256 == 0))
        core_wait_progress();

    int status = collective(shm, call);
    return CORE_UNLIKELY(shm->ring.has_spilt) ? shm_end_spilling(&shm->ring, status) : status;
}

/* X(collective, its function, that for two ranks, whether they pack in chunks) */
#define OFFERS(X)                                                                          \
    X(CORE_ALLREDUCE, shm_allreduce, shm_pair_allreduce, false)                            \
    X(CORE_BCAST, shm_bcast, shm_bcast, true)                                              \
    X(CORE_BARRIER, shm_barrier, shm_pair_barrier, false)                                  \
    X(CORE_REDUCE_SCATTER, shm_reduce_scatter, shm_reduce_scatter, false)                  \
    X(CORE_REDUCE_SCATTER_BLOCK, shm_reduce_scatter, shm_pair_reduce_scatter_block, false) \
    X(CORE_ALLGATHER, shm_allgather, shm_pair_allgather, true)                             \
    X(CORE_REDUCE, shm_reduce, shm_pair_reduce, false)                                     \
    X(CORE_ALLGATHERV, shm_allgather, shm_pair_allgather, true)                            \
    X(CORE_ALLTOALL, shm_alltoall, shm_alltoall, true)                                     \
    X(CORE_SCAN, shm_scan, shm_scan, false)                                                \
    X(CORE_EXSCAN, shm_scan, shm_scan, false)                                              \
    X(CORE_ALLTOALLV, shm_alltoallv, shm_alltoallv, true)                                  \
    X(CORE_ALLTOALLW, shm_alltoallv, shm_alltoallv, true)                                  \
    X(CORE_GATHER, shm_gather, shm_gather, true)                                           \
    X(CORE_GATHERV, shm_gather, shm_gather, true)                                          \
    X(CORE_SCATTER, shm_scatter, shm_scatter, true)                                        \
    X(CORE_SCATTERV, shm_scatter, shm_scatter, true)                                       \
    X(CORE_NEIGHBOR_ALLGATHER, shm_neighbours, shm_neighbours, true)                       \
    X(CORE_NEIGHBOR_ALLGATHERV, shm_neighbours, shm_neighbours, true)                      \
    X(CORE_NEIGHBOR_ALLTOALL, shm_neighbours, shm_neighbours, true)                        \
    X(CORE_NEIGHBOR_ALLTOALLV, shm_neighbours, shm_neighbours, true)                       \
    X(CORE_NEIGHBOR_ALLTOALLW, shm_neighbours, shm_neighbours, true)

#define DEFINE_RUN(name, coll, function)                                      \
    static int name(struct core_engine *engine, const struct core_call *call) \
    {                                                                         \
        return run((struct shm_state *)engine, call, coll, function);         \
    }
#define DEFINE_RUNS(coll, many, pair, packs) \
    DEFINE_RUN(many_##coll, coll, many) DEFINE_RUN(pair_##coll, coll, pair)
OFFERS(DEFINE_RUNS)

static void close_engine(struct core_engine *engine)
{
    struct shm_state *shm = (struct shm_state *)engine;

    shm_lines_leave(&shm->ring.arena->segment, shm->ring.lines, shm_lines_bytes(shm->ring.size));
    if (shm->owns_arena)
        shm_arena_close(shm->ring.arena);
    free(shm);
}

static bool is_late(const struct core_engine *engine, int rank)
{
    const struct shm_state *shm = (const struct shm_state *)engine;

    return shm_region(&shm->ring, rank)->history.calls < engine->ledger->calls;
}

static int check_peers(const struct core_engine *engine)
{
    const struct shm_state *shm = (const struct shm_state *)engine;
    int status = CORE_OK;

    for (int rank = 0; status == CORE_OK && rank < shm->ring.size; rank++)
        status = core_history_failure(&shm_region(&shm->ring, rank)->history);
    return status;
}

#define OF_MANY(coll, many, pair, packs) [coll] = {many_##coll, .packs_in_chunks = (packs)},
#define OF_PAIR(coll, many, pair, packs) [coll] = {pair_##coll, .packs_in_chunks = (packs)},
static const struct core_engine_ops many_ops = {
    {OFFERS(OF_MANY)}, close_engine, is_late, check_peers};
static const struct core_engine_ops pair_ops = {
    {OFFERS(OF_PAIR)}, close_engine, is_late, check_peers};

static const struct core_engine_ops *ops_for(int size)
{
    return size == 2 ? &pair_ops : &many_ops;
}

static int run_on_any_thread(struct core_engine *engine, const struct core_call *call)
{
    struct shm_ring *ring = &((struct shm_state *)engine)->ring;
    struct shm_kit *kit = shm_arena_kit(ring->arena);

    if (CORE_UNLIKELY(!kit))
        shm_ring_fail(ring, CORE_ERR_MEMORY);
    else if (CORE_UNLIKELY(kit != ring->kit))
        use_kit(ring, kit);
    return ops_for(ring->size)->offers[call->coll].run(engine, call);
}

#define OF_THREADS(coll, many, pair, packs) \
    [coll] = {run_on_any_thread, .packs_in_chunks = (packs)},
static const struct core_engine_ops threaded_ops = {
    {OFFERS(OF_THREADS)}, close_engine, is_late, check_peers};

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

    size_t size = (size_t)team->size;
    struct shm_lines *lines;

    *out_engine = size == 1 ? &core_engine_alone : NULL;
    if (size < 2)
        return CORE_OK;

    int status = shm_lines_join(&arena->segment, key, team->rank, team->size,
                                shm_lines_shape(team->rank, team->size), &lines);
    if (status != CORE_OK)
        return status;

    struct shm_state *shm =
        malloc(sizeof *shm + size * (sizeof(struct shm_peer) + sizeof(struct shm_node) +
                                     sizeof(struct shm_serials)));
    if (!shm) {
        shm_lines_leave(&arena->segment, lines, shm_lines_bytes(team->size));
        return core_fail(CORE_ERR_STATE, "out of memory for the shm engine");
    }
    memset(shm, 0, offsetof(struct shm_state, tree));
    shm->engine = (struct core_engine){
        shm_arena_is_threaded(arena) ? &threaded_ops : ops_for(team->size), &shm->ring.ledger};
    shm->single_min_bytes = single_min_bytes(arena, team->size);
    init_ring(shm, arena, lines, key, team);
    shm->ring.mine->history.rank = known_as;

    struct shm_node *nodes = (struct shm_node *)(shm->peers + size);
    shm->serials = memset(nodes + size, 0, size * sizeof *shm->serials);
    shm->style = shm_style_first();
    if (size > 2) {
        shm_tree_build(team, arena->places, nodes, &shm->tree);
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
        core_engine_close(out_engine);
        if (arena)
            shm_arena_close(arena);
    } else if (arena && *out_engine) {
        ((struct shm_state *)*out_engine)->owns_arena = true;
    }
    return status;
}
