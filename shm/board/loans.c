/*
 * What a board takes from the arena beside its wall: buffers for notices, and larger rings. It
 * keeps a few buffers for its next calls, until another board finds the arena short or comes by in
 * turn.
 */
#include "shm/board/state.h"

#include <stdlib.h>

enum {
    LEAST_BYTES = 2 * SHM_UNIT_BYTES,
    /* With less than this on loan, one more buffer costs less than asking the peers each time. */
    FEW_BYTES = 32 * 1024,
};

/* The boards that have buffers, or are closed and still being read. */
static struct shm_board *debtors, **next_turn = &debtors;

static void list(struct shm_board *board)
{
    if (!board->is_debtor) {
        board->is_debtor = true;
        board->next_debtor = debtors;
        debtors = board;
    }
}

static size_t ring_bytes(struct shm_cells ring)
{
    return (ring.mask + 1) * sizeof *ring.items;
}

static struct shm_board_loan *end_oldest(struct shm_board *board)
{
    struct shm_board_loan *loan = board->oldest_loan;

    board->oldest_loan = loan->next;
    board->lent_bytes -= loan->bytes;
    return loan;
}

static void give_back(struct shm_board *board, struct shm_board_loan *loan)
{
    shm_heap_give(&board->arena->segment, SHM_FOR_BUFFERS, loan->buffer, loan->bytes);
    free(loan);
}

static void drop_gift(struct shm_board *board)
{
    if (board->gift.buffer)
        shm_heap_give(&board->arena->segment, SHM_FOR_BUFFERS, board->gift.buffer,
                      board->gift.bytes);
    board->gift.buffer = NULL;
}

/* Returns whether the board has nothing more to give. */
static bool repay(struct shm_board *board)
{
    drop_gift(board);
    while (board->oldest_loan && shm_board_all_finished(board, board->oldest_loan->number))
        give_back(board, end_oldest(board));
    return !board->oldest_loan && (board->users > 0 || board->ring_count == 0 ||
                                   shm_board_all_finished(board, board->number));
}

static void destroy(struct shm_board *board)
{
    for (int i = 0; i < board->ring_count; i++)
        shm_heap_give(&board->arena->segment, SHM_FOR_BUFFERS, board->rings[i].items,
                      ring_bytes(board->rings[i]));
    if (board->size > 1)
        shm_lines_leave(&board->arena->segment, &board->wall->lines, shm_wall_bytes(board->size));
    else
        free(board->wall);
    free(board);
}

/* Returns where the next one is listed. `user` keeps its buffers. */
static struct shm_board **visit(struct shm_board **link, const struct shm_board *user)
{
    struct shm_board *board = *link;

    if (board == user || !repay(board))
        return &board->next_debtor;
    *link = board->next_debtor;
    board->is_debtor = false;
    if (board->users == 0)
        destroy(board);
    return link;
}

/* Two for each that may join the list, so that it stays short. */
static void visit_some(const struct shm_board *user)
{
    for (int i = 0; i < 2 && debtors; i++)
        next_turn = visit(*next_turn ? next_turn : &debtors, user);
}

static char *take(struct shm_board *board, size_t bytes)
{
    const struct shm_segment *segment = &board->arena->segment;
    char *block;

    visit_some(board);
    if (shm_heap_take(segment, SHM_FOR_BUFFERS, bytes, &block) == CORE_OK)
        return block;
    for (struct shm_board **link = next_turn = &debtors; *link;)
        link = visit(link, NULL);
    return shm_heap_take(segment, SHM_FOR_BUFFERS, bytes, &block) == CORE_OK ? block : NULL;
}

/* Eight sizes to a doubling. */
static size_t size_class(size_t bytes)
{
    size_t step = core_max(((size_t)1 << 60) >> __builtin_clzll(bytes), SHM_UNIT_BYTES);

    return core_max((bytes + step - 1) & -step, LEAST_BYTES);
}

static bool suits(size_t buffer_bytes, size_t bytes)
{
    return buffer_bytes >= bytes && buffer_bytes / 4 <= core_max(bytes, FEW_BYTES / 4);
}

void shm_board_keep_gift(struct shm_board *board, struct shm_gift gift)
{
    drop_gift(board);
    board->gift = gift;
    list(board);
}

bool shm_board_find_gift(struct shm_board *board, size_t bytes)
{
    if (CORE_LIKELY(board->gift.buffer && suits(board->gift.bytes, bytes)))
        return true;
    drop_gift(board);
    bytes = size_class(bytes);
    shm_board_keep_gift(board, (struct shm_gift){take(board, bytes), bytes});
    return board->gift.buffer;
}

static struct shm_board_loan *renew(struct shm_board *board, size_t bytes)
{
    for (struct shm_board_loan *loan; (loan = board->oldest_loan);) {
        if (loan->number > board->all_finished &&
            (board->lent_bytes < FEW_BYTES || !shm_board_all_finished(board, loan->number)))
            break;
        end_oldest(board);
        if (suits(loan->bytes, bytes))
            return loan;
        give_back(board, loan);
    }
    return NULL;
}

char *shm_board_borrow(struct shm_board *board, uint64_t number, size_t bytes)
{
    struct shm_board_loan *loan = renew(board, bytes = size_class(bytes));

    if (CORE_UNLIKELY(!loan)) {
        if (!(loan = malloc(sizeof *loan)) || !(loan->buffer = take(board, bytes))) {
            free(loan);
            return NULL;
        }
        loan->bytes = bytes;
        list(board);
    }
    loan->next = NULL;
    loan->number = number;
    *(board->oldest_loan ? &board->newest_loan->next : &board->oldest_loan) = loan;
    board->newest_loan = loan;
    board->lent_bytes += loan->bytes;
    return loan->buffer;
}

/* With a cell for every call that is not known to be finished. */
static bool grow_ring(struct shm_board *board)
{
    struct shm_cells old = board->cells[board->rank];
    unsigned bits = 64 - (unsigned)__builtin_clzll(board->number - board->all_finished);
    struct shm_cells ring = {.mask = ((size_t)1 << bits) - 1};

    if (board->ring_count == SHM_MOST_RINGS ||
        !(ring.items = (struct shm_cell *)take(board, ring_bytes(ring))))
        return false;
    for (size_t i = 0; i <= ring.mask; i++)
        atomic_init(&ring.items[i].flag, 0);
    for (size_t i = 0; i <= old.mask; i++) {
        uint64_t number = shm_cell_number(&old.items[i]);

        if (number > board->all_finished)
            memcpy(&ring.items[number & ring.mask], &old.items[i], sizeof *ring.items);
    }
    board->cells[board->rank] = board->rings[board->ring_count++] = ring;
    atomic_store_explicit(&board->mine->ring,
                          (size_t)((char *)ring.items - board->arena->segment.base) + bits,
                          memory_order_release);
    return true;
}

struct shm_cell *shm_board_find_cell(struct shm_board *board)
{
    const struct shm_cells *ring = &board->cells[board->rank];

    if (!shm_board_all_finished(board, shm_cell_number(&ring->items[board->number & ring->mask])) &&
        !grow_ring(board))
        return NULL;
    return &ring->items[board->number & ring->mask];
}

void shm_board_retire(struct shm_board *board)
{
    board->urgent = board->number;
    shm_board_note_finished(board);
    if (!board->is_debtor && repay(board)) {
        destroy(board);
    } else {
        list(board);
        visit_some(NULL);
    }
}
