/*
 * Ranks agree on where a call goes, and none waits. An objector marks calls, under the heap's lock.
 *
 * Invariant: no call is marked that a rank has entered. A rank stores `started` and then loads
 * `marked_until`; an objector stores that and then loads all ranks' `started`. These are
 * sequentially consistent, so at least one sees the other. A rank that may be late for a mark takes
 * the lock to read it. A mark's place serves again once all ranks have entered a later call.
 */
#include "shm/board/state.h"

static void mark(struct shm_board *board, uint64_t first, uint64_t last)
{
    struct shm_wall *wall = board->wall;
    uint64_t earlier = wall->marked_until;

    for (int rank = 0; rank < board->size; rank++)
        if (wall->panels[rank].started + SHM_MARKS <= last)
            return;
    for (uint64_t number = last; number > earlier && number + SHM_MARKS > last; number--)
        wall->marks[number % SHM_MARKS] = false;
    wall->marked_until = core_max(earlier, last);
    for (int rank = 0; rank < board->size; rank++)
        first = core_max(first, wall->panels[rank].started + 1);
    for (uint64_t number = first; number <= last; number++)
        wall->marks[number % SHM_MARKS] = true;
}

bool shm_board_vote(struct shm_board *board, unsigned objects)
{
    struct shm_wall *wall = board->wall;
    uint64_t number = ++board->number;

    /* An objector enters under the lock, or two would spoil each other's marks. */
    if (CORE_LIKELY(objects == 0)) {
        board->mine->started = number;
        if (CORE_LIKELY(wall->marked_until < number))
            return false;
    }
    shm_heap_lock(&board->arena->segment);
    if (objects > 0)
        mark(board, number, number + objects - 1);
    board->mine->started = number;

    bool is_marked = number <= wall->marked_until && wall->marks[number % SHM_MARKS];
    shm_heap_unlock(&board->arena->segment);
    return is_marked;
}
