/*
 * A board's part of the arena, and one rank's side of it.
 *
 * Call n of a rank uses cell n of its ring: a flag, and the notice or where that is. A ring that is
 * full is replaced by a larger one with the same cells. A notice for which the arena has no room
 * goes to each reader as a parcel, and has no cell.
 *
 * Invariant: a rank writes a cell or buffer only when all ranks have `finished` the call that used
 * it last, which they store (release) after their reads. The writer stores the notice and then the
 * flag (release). It stores `ring` (release) before any flag in that ring, and `spilt_until`
 * (release) after the flags of all earlier calls. So a reader that loads `spilt_until`, then
 * `ring`, and then misses the flag, knows that the notice is a parcel, if there is one. Old rings
 * stay as they are. tests/model/board.pml checks this, and the vote.
 *
 * Two ranks that send to each other also swap memory, so that each writes into lines that it has
 * just read: two cells, the batons, and buffers, as gifts. These have one owner. The writer's last
 * store passes one on, and its reader owns it from the end of its task.
 */
#pragma once

#include "shm/arena.h"
#include "shm/board/board.h"
#include "shm/style.h"
#include "shm/tree.h"

enum {
    SHM_MARKS = 1024,            /* calls whose votes are kept */
    SHM_MOST_RINGS = 16,         /* in a board's life */
    SHM_PIECE_BYTES = 16 * 1024, /* what is written, read or reduced at a time */
    /* In a flag, above the news and below the call's number. */
    SHM_NOTICE_APART = 1 << 8, /* it is not in the cell */
    SHM_NOTICE_LONG = 1 << 9,  /* and may not be whole yet */
    SHM_NOTICE_GIFT = 1 << 10, /* its reader keeps the buffer */
    SHM_NOTICE_BITS = 11,
};

struct shm_panel {
    _Alignas(SHM_PAIR_BYTES) _Atomic uint64_t started;
    _Alignas(SHM_PAIR_BYTES) _Atomic uint64_t finished;
    _Alignas(SHM_PAIR_BYTES) _Atomic size_t ring; /* its offset, plus log2 of its cells; or 0 */
    _Atomic uint64_t spilt_until;
    _Alignas(SHM_PAIR_BYTES) struct core_history history;
    struct shm_cell cells[SHM_CELLS];
};

struct shm_wall {
    struct shm_lines lines;
    /* Of shm/board/vote.c. */
    _Alignas(SHM_PAIR_BYTES) _Atomic uint64_t marked_until;
    bool marks[SHM_MARKS];
    struct shm_cell batons[2];
    struct shm_panel panels[];
};

/* Behind rank 0's operand, in an Allreduce whose work the ranks share. The result follows. */
struct shm_workshop {
    _Alignas(SHM_PAIR_BYTES) _Atomic size_t claimed_bytes;
    _Alignas(SHM_PAIR_BYTES) _Atomic size_t done_bytes;
};

struct shm_cells {
    struct shm_cell *items;
    size_t mask;
};

struct shm_board_loan {
    struct shm_board_loan *next;
    char *buffer;
    size_t bytes;
    uint64_t number;
};

struct shm_patience {
    uint64_t count, ends_ns;
    bool has_ended;
};

struct shm_board {
    int rank, size;
    int status;     /* of the failure that left this rank out of step */
    unsigned users; /* its owner, and the tasks that have not ended */
    struct shm_panel *mine;
    struct shm_wall *wall;
    struct shm_arena *arena;
    uint64_t key;
    struct core_ledger ledger;

    uint64_t number;                    /* of the last call entered */
    uint64_t finished;                  /* as last stored */
    uint64_t urgent;                    /* the last call in which a peer may have lent a buffer */
    uint64_t all_started, all_finished; /* known to be so of every rank */
    struct shm_task *oldest, **newest_link;

    struct shm_patience for_laggard, for_parcel; /* of shm/board/hold.c */

    /* Of shm/board/notice.c. */
    struct shm_cell *batons[2]; /* that this rank has */
    int baton_count;
    uint64_t passed_in[2]; /* the call in which it last gave each of the wall's away */
    struct shm_style style;
    size_t streamed_bytes; /* since the last look at the distance to a reader */
    int farness;

    /* Of shm/board/loans.c. */
    struct shm_board_loan *oldest_loan, *newest_loan;
    size_t lent_bytes;
    struct shm_gift gift; /* to be given next, or none */
    struct shm_board *next_debtor;
    bool is_debtor;
    int ring_count;
    struct shm_cells rings[SHM_MOST_RINGS];

    size_t tree_max_bytes;
    struct shm_tree tree; /* `nodes` is NULL until it is needed */
    int *arena_ranks;
    struct shm_cells cells[]; /* where each rank's last notice was; then room for the two lists */
};

CORE_INLINE uint64_t shm_cell_number(const struct shm_cell *cell)
{
    return atomic_load_explicit(&cell->flag, memory_order_acquire) >> SHM_NOTICE_BITS;
}

static inline size_t shm_wall_bytes(int size)
{
    return sizeof(struct shm_wall) + (size_t)size * sizeof(struct shm_panel);
}

static inline int shm_board_job_rank(const struct shm_board *board, int rank)
{
    return board->arena->job_ranks[board->arena_ranks[rank]];
}

static inline uint64_t shm_parcel_id(const struct shm_task *task)
{
    return core_mix(task->board->key, task->number) | 1;
}

/* Whether all ranks have finished that call. It asks them unless that is known. */
CORE_INLINE bool shm_board_all_finished(struct shm_board *board, uint64_t number)
{
    uint64_t least = UINT64_MAX;

    if (board->all_finished >= number)
        return true;
    for (int rank = 0; rank < board->size; rank++)
        least = core_min(
            least, atomic_load_explicit(&board->wall->panels[rank].finished, memory_order_acquire));
    return (board->all_finished = least) >= number;
}

/* Tells the others how far this rank has come. Small calls do so in batches, so that a writer that
 * is ahead does not take the line from its reader at each one. */
static inline void shm_board_note_finished(struct shm_board *board)
{
    uint64_t finished = board->oldest ? board->oldest->number - 1 : board->number;

    if (finished >= board->finished + (board->finished < board->urgent ? 1 : SHM_CELLS / 2))
        atomic_store_explicit(&board->mine->finished, board->finished = finished,
                              memory_order_release);
}

/* shm/board/loans.c. The first two give NULL if the arena has no room. A buffer is for the call of
 * that number, and a cell for the last one entered. */
char *shm_board_borrow(struct shm_board *board, uint64_t number, size_t bytes);
struct shm_cell *shm_board_find_cell(struct shm_board *board);
/* Whether its `gift` is now one that holds so much. */
bool shm_board_find_gift(struct shm_board *board, size_t bytes);
void shm_board_keep_gift(struct shm_board *board, struct shm_gift gift);
/* Frees a board with no users, once no peer reads from it. */
void shm_board_retire(struct shm_board *board);

/* shm/board/notice.c and find.c. The last two return a status. */
void shm_notice_measure(struct shm_task *task);
bool shm_notice_find_buffer(struct shm_task *task, uint64_t number);
int shm_notice_post(struct shm_task *task);
/* Looks for the block of a room, which is that peer's `turn`-th. Sets its `data` if it has come. */
int shm_notice_find(struct shm_task *task, struct shm_source *source, int turn);

/* How much of a block that has come may be read. */
CORE_INLINE size_t shm_source_ready_bytes(const struct shm_source *source)
{
    size_t written =
        source->written ? atomic_load_explicit(source->written, memory_order_acquire) : SIZE_MAX;

    return core_piece(written, source->offset, source->bytes);
}

/* Whether the ranks share the work of a reduction, so that none reads all operands whole. */
CORE_INLINE bool shm_task_shares_work(const struct shm_task *task)
{
    size_t bytes = task->call.bytes, size = (size_t)task->board->size;

    return size > 2 && task->call.reduction && task->call.coll == CORE_ALLREDUCE && bytes >= 512 &&
           bytes * size > 32 * CORE_KIB;
}

/* shm/board/hold.c: whether a sender that is done must stay. Sets `out_peer` if that is for as long
 * as one rank takes. */
bool shm_task_is_held(struct shm_task *task, bool spins, int *out_peer);

/* shm/board/fold.c: goes on with a reduction whose notices have all come. True at its end. */
bool shm_task_fold(struct shm_task *task);
