/*
 * A sender is held until its readers have started, or nearly, so that notices do not pile up. Where
 * stock MPI would not wait at all, that lasts only while the other ranks move.
 */
#include "core/clock.h"
#include "shm/board/state.h"

enum {
    MOST_LEAD = 512,         /* calls by which a rank may be ahead of any other */
    LEAD_BYTES = 256 * 1024, /* of notices above CORE_EAGER_BYTES, ahead of their readers */
    LOOKS_A_QUESTION = 64,   /* of a peer's `started`, whose line that takes from it */
    PATIENCE_NS = 10 * 1000 * 1000,
};

/* Whether it is still worth waiting for a count to change. */
static bool has_patience(struct shm_patience *patience, uint64_t count)
{
    if (patience->ends_ns == 0 || count != patience->count)
        *patience = (struct shm_patience){count, core_clock_ns() + PATIENCE_NS, false};
    else if (!patience->has_ended)
        patience->has_ended = core_clock_ns() > patience->ends_ns;
    return !patience->has_ended;
}

/* A rank that has yet to come within `lead` calls of this one; or else -1. */
static int late_reader(const struct shm_task *task, uint64_t lead)
{
    struct core_edge_list sends = task->call.edges->sends, recvs = task->call.edges->recvs;
    const struct shm_board *board = task->board;

    for (int i = 0, heard = 0; i < sends.count; i++) {
        int peer = sends.items[i].peer;

        while (heard < recvs.count && recvs.items[heard].peer < peer)
            heard++;
        if ((heard == recvs.count || recvs.items[heard].peer != peer) &&
            atomic_load_explicit(&board->wall->panels[peer].started, memory_order_relaxed) + lead <
                task->number)
            return peer;
    }
    return -1;
}

static bool is_far_ahead(struct shm_task *task, bool spins)
{
    struct shm_board *board = task->board;
    uint64_t least = UINT64_MAX;

    if (task->number <= core_max(board->all_started, board->all_finished) + MOST_LEAD ||
        shm_board_all_finished(board, task->number - MOST_LEAD))
        return false;
    if (spins && !board->for_laggard.has_ended && ++task->idle_count % LOOKS_A_QUESTION != 0)
        return true;
    for (int rank = 0; rank < board->size; rank++)
        least = core_min(
            least, atomic_load_explicit(&board->wall->panels[rank].started, memory_order_relaxed));
    board->all_started = least;
    if (task->number <= least + MOST_LEAD)
        board->for_laggard = (struct shm_patience){0};
    return task->number > least + MOST_LEAD && has_patience(&board->for_laggard, least);
}

/* A parcel may need its sender's MPI, but its reader may be blocked where it does not look. */
static bool has_parcel_to_push(struct shm_task *task)
{
    struct shm_board *board = task->board;

    if (board->arena->sharing->parcels->have_left(shm_parcel_id(task))) {
        board->for_parcel = (struct shm_patience){0};
        return false;
    }
    if (task->largest_bytes > CORE_EAGER_BYTES && late_reader(task, 0) >= 0)
        return true;
    return has_patience(&board->for_parcel, 0);
}

bool shm_task_is_held(struct shm_task *task, bool spins, int *out_peer)
{
    if (task->largest_bytes > CORE_EAGER_BYTES) {
        uint64_t lead = LEAD_BYTES / task->notice_bytes;

        if (task->number > task->board->all_finished + lead &&
            (*out_peer = late_reader(task, lead)) >= 0)
            return true;
    }
    return is_far_ahead(task, spins) || (task->has_sent_parcel && has_parcel_to_push(task));
}
