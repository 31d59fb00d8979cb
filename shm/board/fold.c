/*
 * A task's reduction, in the order of the blocking call. With many ranks and much data, those that
 * are advancing share it out: each claims a slice, reduces it into rank 0's workshop, and adds it
 * to what is done (release). It claims only what it can finish at once, so nobody waits long.
 */
#include "shm/board/state.h"
#include "shm/model.h"

enum { TREE_PIECE_BYTES = 4096, LEAST_SLICE_BYTES = 256 };

/* One piece for each level. */
static _Alignas(SHM_LINE_BYTES) char partials[(SHM_MAX_LEVELS + 1) * TREE_PIECE_BYTES];
_Static_assert(sizeof partials >= SHM_PIECE_BYTES, "it also serves in rank order");

static bool goes_by_tree(const struct shm_task *task)
{
    struct shm_board *board = task->board;

    if (board->size <= 2 || task->keeps_rank_order ||
        (task->call.coll != CORE_ALLREDUCE && task->call.coll != CORE_REDUCE))
        return false;
    if (!board->tree.nodes) {
        const struct core_team team = {
            .rank = board->rank, .size = board->size, .members = board->arena_ranks};

        shm_tree_build(&team, board->arena->places,
                       (struct shm_node *)(board->arena_ranks + board->size), &board->tree);
        board->tree_max_bytes = shm_model_tree_max_bytes(&board->tree, board->size);
    }
    return task->call.bytes <=
           (task->call.coll == CORE_REDUCE ? CORE_EAGER_BYTES : board->tree_max_bytes);
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the tree */
static const char *fold_subtree(const struct shm_task *task, int rank, size_t at, size_t bytes,
                                char *room, char *out)
{
    const struct shm_node *nodes = task->board->tree.nodes;
    const char *sum = task->sources[rank].data + at;

    for (int child = nodes[rank].first_child; child != 0; child = nodes[child].next_sibling) {
        char *below = room + TREE_PIECE_BYTES, *to = nodes[child].next_sibling != 0 ? room : out;

        core_reduce(task->call.reduction, to, sum,
                    fold_subtree(task, child, at, bytes, below, below), bytes);
        sum = to;
    }
    return sum;
}

CORE_INLINE void fold_in_order(const struct shm_task *task, size_t at, size_t bytes, char *out)
{
    int last = task->call.edges->recvs.count - 1;
    const char *left = task->sources[0].data + at;

    if (last == 0 && out != left)
        shm_copy(out, left, bytes);
    for (int rank = 1; rank <= last; rank++, left = partials)
        core_reduce(task->call.reduction, rank == last ? out : partials, left,
                    task->sources[rank].data + at, bytes);
}

/* Bytes [at, end) of a result. */
CORE_INLINE void fold(const struct shm_task *task, size_t at, size_t end, char *result)
{
    bool by_tree = goes_by_tree(task);
    size_t limit = by_tree ? TREE_PIECE_BYTES : SHM_PIECE_BYTES;

    if (end - at > limit)
        limit -= limit % (task->call.reduction->element_bytes * SHM_LINE_BYTES);
    for (size_t bytes; at < end; at += bytes) {
        bytes = core_min(end - at, limit);
        if (by_tree)
            fold_subtree(task, 0, at, bytes, partials, result + at);
        else
            fold_in_order(task, at, bytes, result + at);
    }
}

static bool fold_jointly(struct shm_task *task, size_t bytes)
{
    struct shm_workshop *workshop = task->workshop;
    size_t slice_bytes =
        core_round_up(core_min(core_max(bytes / (size_t)task->board->size, LEAST_SLICE_BYTES),
                               2 * SHM_PIECE_BYTES),
                      task->call.reduction->element_bytes * SHM_LINE_BYTES / 4);
    char *result = (char *)(workshop + 1);

    while (atomic_load_explicit(&workshop->claimed_bytes, memory_order_relaxed) < bytes) {
        size_t at =
            atomic_fetch_add_explicit(&workshop->claimed_bytes, slice_bytes, memory_order_relaxed);
        size_t own_bytes = core_piece(bytes, at, slice_bytes);

        fold(task, at, at + own_bytes, result);
        atomic_fetch_add_explicit(&workshop->done_bytes, own_bytes, memory_order_release);
    }
    if (atomic_load_explicit(&workshop->done_bytes, memory_order_acquire) < bytes)
        return false;
    shm_copy_result(task->call.recv, result, bytes, bytes);
    return true;
}

static __attribute__((noinline)) bool fold_what_is_ready(struct shm_task *task)
{
    int count = task->call.edges->recvs.count;
    size_t bytes = task->sources[0].room->bytes, ready_bytes = bytes;

    for (int rank = 0; rank < count; rank++)
        ready_bytes = core_min(ready_bytes, shm_source_ready_bytes(&task->sources[rank]));
    if (task->workshop)
        return ready_bytes == bytes && fold_jointly(task, bytes);
    if (ready_bytes < bytes)
        ready_bytes -= ready_bytes % (task->call.reduction->element_bytes * SHM_LINE_BYTES);
    fold(task, task->folded_bytes, ready_bytes, task->call.recv);
    task->folded_bytes = ready_bytes;
    return ready_bytes == bytes;
}

bool shm_task_fold(struct shm_task *task)
{
    const struct shm_source *sources = task->sources;

    if (task->call.edges->recvs.count != 2 || sources[0].written || sources[1].written)
        return fold_what_is_ready(task);
    core_reduce(task->call.reduction, task->call.recv, sources[0].data, sources[1].data,
                sources->bytes);
    return true;
}
