#include "shm/model.h"

#include "shm/state.h"

/* How many lines stream between two cores in the time of one lone miss. Zen 3 gives about 20, both
 * inside an L3 (65 ns and 3 ns) and between two (190 ns and 9 ns). */
enum { LINES_PER_WAIT = 20 };

static struct shm_cost cost_of_message(size_t bytes)
{
    if (bytes <= SHM_CELL_PAYLOAD_BYTES)
        return (struct shm_cost){
            1, core_div_up(offsetof(struct shm_cell, payload) + bytes, SHM_LINE_BYTES)};
    return (struct shm_cost){2, 1 + core_div_up(bytes, SHM_LINE_BYTES)};
}

struct shm_cost shm_cost_of_tree(const struct shm_tree *tree, size_t bytes)
{
    struct shm_cost message = cost_of_message(bytes);

    return (struct shm_cost){message.waits * (size_t)tree->level_count,
                             message.lines * (size_t)tree->most_reads};
}

struct shm_cost shm_cost_of_slices(int size, size_t bytes)
{
    size_t peers = (size_t)size - 1;
    size_t round_bytes = core_min(bytes, shm_box_bytes(peers) * (size_t)size);
    size_t slice_bytes = core_max(core_div_up(round_bytes, (size_t)size), SHM_MIN_SLICE_BYTES);
    size_t rounds = core_div_up(bytes, round_bytes), slices = core_div_up(round_bytes, slice_bytes);
    struct shm_cost message = cost_of_message(core_min(slice_bytes, bytes));

    /* A flag out to each peer, a piece in from each, and then the other ranks' slices. */
    return (struct shm_cost){rounds * 2 * message.waits,
                             rounds * (peers + (peers + slices - 1) * message.lines)};
}

static size_t total(struct shm_cost cost)
{
    return cost.waits * LINES_PER_WAIT + cost.lines;
}

size_t shm_model_tree_max_bytes(const struct shm_tree *tree, int size)
{
    size_t bytes = 0, next = SHM_LINE_BYTES;

    for (; next <= SHM_SLOT_BYTES &&
           total(shm_cost_of_tree(tree, next)) <= total(shm_cost_of_slices(size, next));
         next += SHM_LINE_BYTES)
        bytes = next;
    return bytes;
}
