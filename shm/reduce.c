/*
 * Barrier and the reductions. A small Allreduce climbs the tree. In large ones each rank
 * reduces one slice of everybody's input, in rank order, so it reads about two buffers' worth
 * however many ranks there are.
 */
#include "shm/state.h"

int shm_barrier(struct shm_state *shm, const struct core_call *call)
{
    struct shm_ring *ring = &shm->ring;
    uint64_t first_step = ring->step + 1;

    (void)call;
    for (int depth = 0; depth < shm->tree.level_count; depth++) {
        const struct shm_level *level = &shm->tree.levels[depth];
        struct shm_step step = shm_begin(ring, 0);

        if (level->firsts[level->own] == ring->rank &&
            !shm_send(ring, &step, SHM_LEVEL(depth), NULL, 0))
            return ring->status;
        for (int i = 0; level->count > 2 && i < level->count; i++)
            shm_prefetch(ring, &step, level->firsts[i]);
        for (int i = 0; i < level->count; i++)
            if (i != level->own && !shm_await(ring, &step, level->firsts[i]))
                return ring->status;
        shm_finish(ring, &step);
    }
    shm_all_reached(ring, first_step);
    return CORE_OK;
}

/* Combines one level's values, of which `own` is this rank's subtree's. */
CORE_INLINE bool fold_level(struct shm_state *shm, const struct core_reduction *reduction,
                            const struct shm_step *step, const struct shm_level *level,
                            const char *own, char *out)
{
    const char *left = NULL;

    for (int i = 0; level->count > 2 && i < level->count; i++)
        shm_prefetch(&shm->ring, step, level->firsts[i]);
    for (int i = 0; i < level->count; i++) {
        const char *value = i == level->own ? own : shm_await(&shm->ring, step, level->firsts[i]);
        char *to = i == level->count - 1 ? out : shm->ring.kit->partial;

        if (!value)
            return false;
        if (i > 0)
            core_reduce(reduction, to, left, value, step->bytes);
        left = i > 0 ? to : value;
    }
    return true;
}

CORE_INLINE int climb(struct shm_state *shm, const struct core_call *call)
{
    struct shm_ring *ring = &shm->ring;
    const char *value = call->send;
    uint64_t first_step = ring->step + 1;

    for (int depth = 0; depth < shm->tree.level_count; depth++) {
        const struct shm_level *level = &shm->tree.levels[depth];
        struct shm_step step = shm_begin(ring, call->bytes);

        if (level->count > 1) {
            if ((level->firsts[level->own] == ring->rank &&
                 !shm_send(ring, &step, SHM_LEVEL(depth), value, step.bytes)) ||
                !fold_level(shm, call->reduction, &step, level, value, call->recv))
                return ring->status;
            value = call->recv;
        }
        shm_finish(ring, &step);
    }
    shm_all_reached(ring, first_step);
    return CORE_OK;
}

/* Collects an exchange's pieces, and combines them with this rank's own. */
CORE_INLINE bool fold_pieces(struct shm_state *shm, const struct core_reduction *reduction,
                             const char *own, char *out, size_t bytes)
{
    struct shm_ring *ring = &shm->ring;
    const char *left = NULL;

    shm_prefetch_boxes(ring);
    for (int rank = 0; rank < ring->size; rank++) {
        const char *value = rank == ring->rank ? own : shm_collect(ring, rank, bytes);
        char *to = rank == ring->size - 1 ? out : shm->ring.kit->partial;

        if (!value)
            return false;
        if (rank > 0)
            core_reduce(reduction, to, left, value, bytes);
        left = rank > 0 ? to : value;
    }
    return true;
}

/* In place, a piece's result lands on input that this or an earlier exchange has posted. Only this
 * rank's own piece can still be in the way. */
int shm_reduce_scatter(struct shm_state *shm, const struct core_call *call)
{
    struct shm_ring *ring = &shm->ring;
    struct core_block own = core_call_block(call, ring->rank);
    size_t largest = shm_largest_block(ring, call);
    size_t limit = largest <= ring->box_bytes
                       ? largest
                       : shm_whole_limit(ring->box_bytes, call->reduction->element_bytes);
    bool uncached = shm_outgrows_caches(own.bytes);

    for (size_t at = 0; at < largest; at += limit) {
        size_t bytes = core_piece(own.bytes, at, limit);
        const char *input = (const char *)call->send + own.offset_bytes + at;
        char *out = bytes > 0 ? (char *)call->recv + at : shm->ring.kit->partial;

        shm_post_blocks(ring, call, at, limit);
        if (call->send == call->recv && own.offset_bytes > 0 && (size_t)own.offset_bytes < bytes)
            input = memcpy(shm->ring.kit->carry, input, bytes);
        if (!fold_pieces(shm, call->reduction, input, uncached ? shm->ring.kit->partial : out,
                         bytes))
            break;
        if (uncached)
            shm_copy_uncached(out, shm->ring.kit->partial, bytes);
    }
    return ring->status;
}

/* One round over bytes [at, at + bytes): scatter the slices, reduce one, gather the results. */
static bool reduce_slices(struct shm_state *shm, const struct core_call *call, int root, size_t at,
                          size_t bytes, size_t slice_bytes)
{
    struct shm_ring *ring = &shm->ring;
    const char *send = (const char *)call->send + at;
    size_t own_at = core_min(slice_bytes * (size_t)ring->rank, bytes);
    size_t own_bytes = core_piece(bytes, own_at, slice_bytes);

    shm_exchange_begin(ring, slice_bytes);
    for (int distance = 1; distance < ring->size; distance++) {
        int peer = shm_peer(ring, distance);
        size_t peer_at = core_min(slice_bytes * (size_t)peer, bytes);

        shm_post(ring, peer, send + peer_at, core_piece(bytes, peer_at, slice_bytes));
    }

    struct shm_step step = shm_begin(ring, slice_bytes);
    char *result = shm_claim(ring, &step);
    if (!result || !fold_pieces(shm, call->reduction, send + own_at, result, own_bytes))
        return false;
    shm_all_reached(ring, step.number);
    if (root != ring->rank && own_bytes > 0 && !shm_publish(ring, &step, root, result, own_bytes))
        return false;
    for (int distance = 0; (root == SHM_EVERYONE || root == ring->rank) && distance < ring->size;
         distance++) {
        int peer = shm_peer(ring, distance);
        size_t peer_at = slice_bytes * (size_t)peer;

        if (distance + 1 < ring->size)
            shm_prefetch(ring, &step, shm_peer(ring, distance + 1));
        if (peer_at >= bytes)
            continue;

        const char *slice = distance == 0 ? result : shm_await(ring, &step, peer);
        if (!slice)
            return false;
        shm_copy_result((char *)call->recv + at + peer_at, slice,
                        core_piece(bytes, peer_at, slice_bytes), call->bytes);
    }
    shm_finish(ring, &step);
    return true;
}

/* Not for two ranks, whose boxes are larger than a slot. */
static int reduce_sliced(struct shm_state *shm, const struct core_call *call, int root)
{
    size_t size = (size_t)shm->ring.size, element_bytes = call->reduction->element_bytes;
    size_t limit = shm_whole_limit(shm->ring.box_bytes, element_bytes);

    for (size_t at = 0; at < call->bytes; at += limit * size) {
        size_t bytes = core_min(call->bytes - at, limit * size);
        size_t slice_bytes = core_max(core_div_up(bytes, size), SHM_MIN_SLICE_BYTES);

        slice_bytes = core_min(core_round_up(slice_bytes, 8 * element_bytes), limit);
        if (!reduce_slices(shm, call, root, at, bytes, slice_bytes))
            break;
    }
    return shm->ring.status;
}

int shm_allreduce(struct shm_state *shm, const struct core_call *call)
{
    return call->bytes <= shm->tree_max_bytes ? climb(shm, call)
                                              : reduce_sliced(shm, call, SHM_EVERYONE);
}

int shm_reduce(struct shm_state *shm, const struct core_call *call)
{
    return call->bytes <= CORE_EAGER_BYTES ? shm_eager_reduce(shm, call)
                                           : reduce_sliced(shm, call, call->root);
}
