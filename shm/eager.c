/*
 * A small Reduce, in which only the root waits. Every other rank publishes once: its value,
 * combined with those of its first few children in the tree whose subtrees are complete by then.
 * The stamp names the first child that is left. The root finishes what is left in the same order,
 * so the bits do not depend on who came late.
 */
#include "shm/state.h"

struct partial {
    const char *value;
    int next_child; /* 0 if it is a whole subtree's */
};

static bool read_partial(struct shm_ring *ring, const struct shm_cell *cell, int rank,
                         struct partial *out)
{
    if (!shm_unseal_detailed(ring, cell, rank))
        return false;
    *out = (struct partial){shm_payload(ring, cell, ring->step, rank), (int)(uint32_t)cell->stamp};
    return out->value;
}

/* The value of a rank's subtree; NULL on failure. Each level has room of its own from `room` on.
 * The last step writes to `out`. */
/* NOLINTNEXTLINE(misc-no-recursion): as deep as the tree */
static const char *complete(struct shm_state *shm, const struct core_call *call, int rank,
                            char *room, char *out)
{
    struct shm_ring *ring = &shm->ring;
    const struct shm_node *nodes = shm->tree.nodes;
    struct partial sum = {call->send, nodes[rank].first_child};
    const struct shm_cell *cell;

    if (rank != ring->rank &&
        (!(cell = shm_await_cell(ring, ring->step, rank)) || !read_partial(ring, cell, rank, &sum)))
        return NULL;
    for (int child = sum.next_child; child != 0; child = nodes[child].next_sibling)
        __builtin_prefetch(shm_cell(ring, child, ring->step));
    for (int child = sum.next_child; child != 0; child = nodes[child].next_sibling) {
        char *below = room + CORE_EAGER_BYTES, *to = nodes[child].next_sibling != 0 ? room : out;
        const char *value = complete(shm, call, child, below, below);

        if (!value)
            return NULL;
        core_reduce(call->reduction, to, sum.value, value, call->bytes);
        sum.value = to;
    }
    return sum.value;
}

/* The child's message, if it comes at once and can be taken. A spilt one is the root's. */
static const struct shm_cell *whole_subtree(struct shm_state *shm, int child, int root,
                                            unsigned *patience)
{
    int depth = shm->tree.nodes[child].depth;
    const struct shm_cell *cell;

    if (depth == shm->tree.level_count - 1 || shm_tree_first(&shm->tree, depth, root) == child)
        return NULL;
    for (; !(cell = shm_ring_look(&shm->ring, shm->ring.step, child)); --*patience) {
        if (*patience == 0)
            return NULL;
        core_wait_relax();
    }
    if (cell->stamp != shm->ring.stamp || (shm_has_parcel(cell) && cell->parcel.offset_bytes == 0))
        return NULL;
    return cell;
}

static bool contribute(struct shm_state *shm, const struct core_call *call,
                       const struct shm_step *step)
{
    struct shm_ring *ring = &shm->ring;
    struct partial sum = {call->send, shm->tree.nodes[ring->rank].first_child}, theirs;
    unsigned patience = shm_patience();

    for (const struct shm_cell *cell;
         sum.next_child != 0 &&
         (cell = whole_subtree(shm, sum.next_child, call->root, &patience)) &&
         read_partial(ring, cell, sum.next_child, &theirs);) {
        core_reduce(call->reduction, ring->kit->partial, sum.value, theirs.value, call->bytes);
        sum = (struct partial){ring->kit->partial, shm->tree.nodes[sum.next_child].next_sibling};
    }
    shm_set_detail(ring, (uint32_t)sum.next_child);
    return shm_send(ring, step, call->root, sum.value, call->bytes);
}

int shm_eager_reduce(struct shm_state *shm, const struct core_call *call)
{
    _Static_assert((SHM_MAX_LEVELS + 1) * CORE_EAGER_BYTES <= SHM_SCRATCH_BYTES, "room to recurse");
    struct shm_ring *ring = &shm->ring;
    struct shm_step step = shm_begin(ring, call->bytes);

    if (ring->rank == call->root ? !complete(shm, call, 0, ring->kit->partial, call->recv)
                                 : !contribute(shm, call, &step))
        return ring->status;
    shm_finish(ring, &step);
    if (ring->rank == call->root)
        shm_all_reached(ring, step.number);
    return CORE_OK;
}
