#include "tests/unit/board.h"

#include <assert.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

static struct board {
    int size;
    pthread_barrier_t barrier;
    _Atomic size_t words[8];
    char records[64 * CORE_KIB];
} * board;

void board_open(int size)
{
    pthread_barrierattr_t shared;

    if (board)
        munmap(board, sizeof *board);
    board = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    assert(board != MAP_FAILED);
    board->size = size;
    pthread_barrierattr_init(&shared);
    pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
    pthread_barrier_init(&board->barrier, &shared, (unsigned)size);
}

void board_barrier(void)
{
    pthread_barrier_wait(&board->barrier);
}

_Atomic size_t *board_words(void)
{
    return board->words;
}

static int allgather(struct core_coord *coord, const void *mine, void *all, size_t bytes)
{
    assert((size_t)coord->size * bytes <= sizeof board->records);
    memcpy(board->records + (size_t)coord->rank * bytes, mine, bytes);
    board_barrier();
    memcpy(all, board->records, (size_t)coord->size * bytes);
    board_barrier();
    return CORE_OK;
}

struct core_coord board_coord(int rank)
{
    static const struct core_coord_ops ops = {.allgather = allgather};

    return (struct core_coord){.ops = &ops, .rank = rank, .size = board->size};
}
