/* A board's life. */
#include "shm/board/state.h"

#include <stdlib.h>

/* A notice is a copy, and its pages stay with the job. */
#define MOST_BYTES (32 * CORE_MIB)

static void clear(struct shm_lines *lines, uint64_t key, int size)
{
    struct shm_wall *wall = (struct shm_wall *)lines;

    (void)key;
    atomic_init(&wall->marked_until, 0);
    atomic_init(&wall->batons[0].flag, 0);
    atomic_init(&wall->batons[1].flag, 0);
    for (struct shm_panel *panel = wall->panels; panel < wall->panels + size; panel++) {
        memset(panel, 0, offsetof(struct shm_panel, history.entries));
        for (int i = 0; i < SHM_CELLS; i++)
            atomic_init(&panel->cells[i].flag, 0);
    }
}

static int join(struct shm_arena *arena, uint64_t key, const struct core_team *team,
                struct shm_lines **out_lines)
{
    struct shm_shape shape = {shm_wall_bytes(team->size), shm_wall_bytes(team->rank), clear};

    if (team->size > 1)
        return shm_lines_join(&arena->segment, key, team->rank, team->size, shape, out_lines);
    if (!(*out_lines = aligned_alloc(SHM_PAIR_BYTES, shape.bytes)))
        return core_fail(CORE_ERR_STATE, "out of memory for a non-blocking collective");
    shm_copy_choose();
    clear(*out_lines, key, 1);
    return CORE_OK;
}

int shm_board_open(struct shm_arena *arena, uint64_t key, const struct core_team *team,
                   int known_as, struct shm_board **out_board)
{
    size_t size = (size_t)team->size;
    struct shm_board *board = malloc(
        sizeof *board + size * (sizeof *board->cells + sizeof(int) + sizeof(struct shm_node)));
    struct shm_lines *lines;
    int status = board ? join(arena, key, team, &lines)
                       : core_fail(CORE_ERR_STATE, "out of memory for a non-blocking collective");

    if (status != CORE_OK) {
        free(board);
        return status;
    }

    struct shm_wall *wall = (struct shm_wall *)lines;
    *board = (struct shm_board){.rank = team->rank,
                                .size = team->size,
                                .users = 1,
                                .mine = &wall->panels[team->rank],
                                .wall = wall,
                                .arena = arena,
                                .key = key,
                                .newest_link = &board->oldest,
                                .arena_ranks = (int *)(board->cells + size)};
    board->style = shm_style_first();
    if (size == 2)
        board->batons[board->baton_count++] = &wall->batons[team->rank];
    board->ledger.history = &board->mine->history;
    board->mine->history.rank = known_as;
    for (int rank = 0; rank < team->size; rank++) {
        board->cells[rank] = (struct shm_cells){wall->panels[rank].cells, SHM_CELLS - 1};
        board->arena_ranks[rank] = core_team_member(team, rank);
    }
    *out_board = board;
    return CORE_OK;
}

void shm_board_close(struct shm_board *board)
{
    if (--board->users == 0)
        shm_board_retire(board);
}

/* A rank may have two calls' notices out, and the blocking calls need room too. */
size_t shm_board_limit_bytes(const struct shm_board *board)
{
    if (board->size == 1)
        return SIZE_MAX;
    return core_min(board->arena->segment.bytes / (size_t)board->arena->size / 4, MOST_BYTES);
}

void shm_board_claim(struct shm_board *board, const struct core_deed *deed)
{
    core_ledger_add(&board->ledger, deed->claim, deed->word);
}

void shm_board_enter(struct shm_board *board)
{
    atomic_store_explicit(&board->mine->started, ++board->number, memory_order_release);
}

void shm_board_pass(struct shm_board *board)
{
    board->urgent = board->number;
    shm_board_note_finished(board);
}

void shm_boards_end(struct shm_arena *arena)
{
    shm_heap_of(&arena->segment)->ended_count++;
}

bool shm_boards_may_leave(struct shm_arena *arena)
{
    return arena->sharing->parcels->have_left(0) ||
           shm_heap_of(&arena->segment)->ended_count == arena->size;
}
