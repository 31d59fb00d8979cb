/* Finds a task's blocks in the notices of its peers. */
#include "shm/board/notice.h"

CORE_INLINE const struct shm_cell *look(struct shm_cells ring, uint64_t number)
{
    const struct shm_cell *cell = &ring.items[number & ring.mask];

    return shm_cell_number(cell) == number ? cell : NULL;
}

/* Not at one that holds this rank's own notice, which would take it from the peer. */
CORE_INLINE const struct shm_cell *look_at_batons(struct shm_task *task,
                                                  const struct shm_source *source)
{
    struct shm_board *board = task->board;

    for (int i = 0; i < 2; i++) {
        struct shm_cell *baton = &board->wall->batons[i];

        if (board->passed_in[i] >= task->number)
            continue;
        if (source->room->bytes > SHM_FIRST_LINE_BYTES - sizeof(struct shm_entry))
            __builtin_prefetch((char *)baton + SHM_LINE_BYTES);
        if (shm_cell_number(baton) == task->number)
            return task->baton = baton;
    }
    return NULL;
}

/* A rank that only reads may be behind its writer. Fetching the next notices hides their misses. */
CORE_INLINE void read_ahead(struct shm_cells ring, uint64_t number)
{
    const char *coming = (const char *)&ring.items[(number + 4) & ring.mask];

    __builtin_prefetch(coming);
    __builtin_prefetch(coming + SHM_LINE_BYTES);
}

/* For a notice that is not where the peer's last one was. */
static int look_further(struct shm_task *task, int peer, const struct shm_cell **out_cell,
                        bool *out_is_parcel)
{
    struct shm_board *board = task->board;
    const struct shm_panel *panel = &board->wall->panels[peer];
    uint64_t spilt_until = atomic_load_explicit(&panel->spilt_until, memory_order_acquire);
    size_t ring = atomic_load_explicit(&panel->ring, memory_order_acquire);

    if (ring != 0)
        board->cells[peer] = (struct shm_cells){
            (struct shm_cell *)(board->arena->segment.base + ring - ring % SHM_UNIT_BYTES),
            ((size_t)1 << ring % SHM_UNIT_BYTES) - 1};
    if ((*out_cell = look(board->cells[peer], task->number)) || spilt_until < task->number)
        return CORE_OK;
    *out_is_parcel = task->has_got_parcel = true;
    return board->arena->sharing->parcels->find(
        shm_parcel_id(task), shm_board_job_rank(board, peer), (const char **)out_cell);
}

/* The reader's `turn`-th entry; `count` if there is none. */
static int find_entry(const struct shm_entry *entries, int count, int reader, int turn)
{
    int low = 0;

    if (shm_entry_peer(entries[0]) == SHM_FOR_ALL)
        return 0;
    for (int high = count; low < high;) {
        int middle = (low + high) / 2;

        if (shm_entry_peer(entries[middle]) < reader)
            low = middle + 1;
        else
            high = middle;
    }
    return low + turn < count && shm_entry_peer(entries[low + turn]) == reader ? low + turn : count;
}

int shm_notice_find(struct shm_task *task, struct shm_source *source, int turn)
{
    struct shm_board *board = task->board;
    int peer = source->room->peer;
    bool is_parcel = false;
    const struct shm_cell *cell = board->size == 2 ? look_at_batons(task, source) : NULL;

    if (!cell && (cell = look(board->cells[peer], task->number)) && task->entry_count == 0)
        read_ahead(board->cells[peer], task->number);
    if (!cell) {
        int status = look_further(task, peer, &cell, &is_parcel);

        if (status != CORE_OK || !cell)
            return status;
    }
    if (CORE_UNLIKELY(cell->stamp >> 32 != task->order))
        return core_ledger_blame(&board->ledger, &board->wall->panels[peer].history);

    uint64_t flag = atomic_load_explicit(&cell->flag, memory_order_relaxed);
    bool is_in_cell = !(flag & SHM_NOTICE_APART);
    const char *notice = cell->payload;

    task->news |= (uint8_t)flag;
    source->written = NULL;
    if (!is_in_cell) {
        const struct shm_heading *heading =
            (const void *)(is_parcel ? (const char *)cell + SHM_PARCEL_START
                                     : board->arena->segment.base + cell->parcel.offset_bytes);

        if (flag & SHM_NOTICE_GIFT)
            task->gift = (struct shm_gift){(char *)heading, cell->parcel.spilt_bytes};
        else
            task->has_read_buffer = true;
        notice = (const char *)(heading + 1);
        source->written = flag & SHM_NOTICE_LONG ? &heading->written_bytes : NULL;
    }
    /* This spares a miss on the entry. */
    if (!is_in_cell && !is_parcel && cell->parcel.whole_bytes != SIZE_MAX && turn == 0) {
        source->offset = SHM_LINE_BYTES;
        source->bytes = cell->parcel.whole_bytes;
        if (peer == 0 && shm_task_shares_work(task))
            task->workshop = shm_workshop_behind(notice + source->offset, source->bytes);
    } else {
        const struct shm_entry *entries = (const struct shm_entry *)notice;
        int count = (int)(uint32_t)cell->stamp,
            index = find_entry(entries, count, board->rank, turn);

        source->offset = shm_start_after(index > 0 ? shm_entry_end(entries[index - 1])
                                                   : (size_t)count * sizeof *entries,
                                         is_in_cell);
        source->bytes = index < count ? shm_entry_end(entries[index]) - source->offset : 0;
    }
    source->data = notice + source->offset;
    return CORE_OK;
}

const void *shm_task_awaited_line(const struct shm_task *task)
{
    const struct shm_board *board = task->board;

    for (int i = task->is_done ? 0 : task->open_count; i-- > 0;) {
        int peer = task->sources[i].room->peer;

        if (peer == board->rank)
            continue;
        if (task->swaps && task->entry_count > 0)
            return &board->wall->batons[board->passed_in[0] == task->number];
        return &board->cells[peer].items[task->number & board->cells[peer].mask];
    }
    return NULL;
}
