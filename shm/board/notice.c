/* Writes a task's notice, and finds its blocks in those of its peers. */
#include "shm/board/state.h"

/* A parcel holds a cell, and then what a buffer would. */
#define PARCEL_START sizeof(struct shm_cell)

/* Where a notice's blocks start, each after the one before. */
CORE_INLINE size_t start_after(size_t end, bool is_in_cell)
{
    size_t grain = is_in_cell ? sizeof(uint64_t) : SHM_LINE_BYTES;

    return (end + grain - 1) & -grain;
}

/* The blocks of a notice. Those for this rank are passed over, unless there is one for all. */
struct blocks {
    const struct core_edge *first, *end;
    int count;
};

static struct blocks blocks_of(const struct shm_task *task)
{
    struct core_edge_list sends = task->call.edges->sends;

    return (struct blocks){sends.items, sends.items + (task->is_common ? 1 : sends.count),
                           task->entry_count};
}

CORE_INLINE bool is_listed(const struct shm_task *task, const struct core_edge *block)
{
    return task->is_common || block->peer != task->board->rank;
}

CORE_INLINE size_t bytes_of(const struct shm_task *task, struct blocks blocks, bool is_in_cell)
{
    size_t end = (size_t)blocks.count * sizeof(struct shm_entry);

    for (const struct core_edge *block = blocks.first; block < blocks.end; block++)
        if (is_listed(task, block))
            end = start_after(end, is_in_cell) + block->bytes;
    return end;
}

static struct shm_workshop *workshop_behind(const char *operand, size_t bytes)
{
    return (struct shm_workshop *)core_round_up((uintptr_t)operand + bytes, SHM_PAIR_BYTES);
}

static bool has_workshop(const struct shm_task *task)
{
    return task->board->rank == 0 && shm_task_shares_work(task);
}

void shm_notice_measure(struct shm_task *task)
{
    struct core_edge_list sends = task->call.edges->sends;
    int count = 0;

    task->largest_bytes = 0;
    for (int i = 0; i < sends.count; i++) {
        if (sends.items[i].peer != task->board->rank) {
            count++;
            task->only_block = &sends.items[i];
            task->largest_bytes = core_max(task->largest_bytes, sends.items[i].bytes);
        }
    }
    task->entry_count = task->is_common && count > 0 ? 1 : count;
    task->notice_bytes = 0;
    if (count > 0 && bytes_of(task, blocks_of(task), true) > SHM_CELL_PAYLOAD_BYTES)
        task->notice_bytes = sizeof(struct shm_heading) + bytes_of(task, blocks_of(task), false);
    if (task->entry_count != 1 || task->notice_bytes > 0 || task->call.mover)
        task->only_block = NULL;
    if (has_workshop(task))
        task->notice_bytes += SHM_PAIR_BYTES + sizeof(struct shm_workshop) + task->call.bytes;
}

CORE_INLINE struct shm_entry entry_of(const struct shm_task *task, const struct core_edge *block,
                                      size_t end)
{
    return (struct shm_entry){end << SHM_PEER_BITS |
                              (task->is_common ? SHM_FOR_ALL : (size_t)block->peer)};
}

CORE_INLINE void write_entries(const struct shm_task *task, struct blocks blocks, char *notice,
                               bool is_in_cell)
{
    struct shm_entry *entry = (struct shm_entry *)notice;
    size_t end = (size_t)blocks.count * sizeof *entry;

    for (const struct core_edge *block = blocks.first; block < blocks.end; block++) {
        if (!is_listed(task, block))
            continue;
        end = start_after(end, is_in_cell) + block->bytes;
        *entry++ = entry_of(task, block, end);
    }
}

CORE_INLINE void write_piece(const struct core_call *call, const struct core_edge *block, size_t at,
                             char *out, size_t bytes)
{
    if (CORE_UNLIKELY(call->mover) && call->mover->take)
        call->mover->take(call->mover, block->block, at, out, bytes);
    else
        shm_copy(out, core_edge_at(call->send, block) + at, bytes);
}

/* Without a heading, the notice is in a cell. */
CORE_INLINE void write_blocks(const struct shm_task *task, struct blocks blocks, char *notice,
                              struct shm_heading *heading)
{
    size_t end = (size_t)blocks.count * sizeof(struct shm_entry), told = 0;

    for (const struct core_edge *block = blocks.first; block < blocks.end; block++) {
        if (!is_listed(task, block))
            continue;
        end = start_after(end, !heading);
        for (size_t at = 0, bytes; at < block->bytes; at += bytes) {
            bytes = core_min(block->bytes - at, SHM_PIECE_BYTES);
            write_piece(&task->call, block, at, notice + end, bytes);
            if ((end += bytes) >= told + SHM_PIECE_BYTES && heading)
                atomic_store_explicit(&heading->written_bytes, told = end, memory_order_release);
        }
    }
    if (heading)
        atomic_store_explicit(&heading->written_bytes, SIZE_MAX, memory_order_release);
}

CORE_INLINE void seal(const struct shm_task *task, struct shm_cell *cell, int entry_count,
                      unsigned kind)
{
    cell->stamp = (uint64_t)task->order << 32 | (unsigned)entry_count;
    atomic_store_explicit(&cell->flag, task->number << SHM_NOTICE_BITS | kind | task->news,
                          memory_order_release);
}

/* `readers` has a block for each of the parcel's readers. */
static int send_parcel(struct shm_task *task, struct blocks blocks, struct blocks readers)
{
    const struct shm_board *board = task->board;
    const struct core_parcels *parcels = board->arena->sharing->parcels;
    int reader_count = 0, status = CORE_OK;

#define IS_NEW(block)                \
    ((block)->peer != board->rank && \
     ((block) == readers.first || (block)[-1].peer != (block)->peer))
    for (const struct core_edge *block = readers.first; block < readers.end; block++)
        reader_count += IS_NEW(block);

    char *parcel = parcels->make(
        shm_parcel_id(task),
        PARCEL_START + sizeof(struct shm_heading) + bytes_of(task, blocks, false), reader_count);
    if (!parcel)
        return CORE_ERR_MEMORY;

    struct shm_heading *heading = (struct shm_heading *)(parcel + PARCEL_START);
    write_entries(task, blocks, (char *)(heading + 1), false);
    write_blocks(task, blocks, (char *)(heading + 1), heading);
    seal(task, (struct shm_cell *)parcel, blocks.count, SHM_NOTICE_APART);
    for (const struct core_edge *block = readers.first; block < readers.end && status == CORE_OK;
         block++)
        if (IS_NEW(block))
            status = parcels->send(parcel, shm_board_job_rank(board, block->peer));
#undef IS_NEW
    return status;
}

static int spill(struct shm_task *task)
{
    struct core_edge_list sends = task->call.edges->sends;
    struct blocks all = {sends.items, sends.items + sends.count, sends.count};
    int status = CORE_OK;

    task->has_sent_parcel = true;
    atomic_store_explicit(&task->board->mine->spilt_until, task->number, memory_order_release);
    if (task->is_common)
        return send_parcel(task, blocks_of(task), all);
    for (struct blocks its = {.end = all.first}; its.end < all.end && status == CORE_OK;) {
        its = (struct blocks){its.end, its.end, 0};
        for (; its.end < all.end && its.end->peer == its.first->peer; its.end++)
            its.count++;
        if (its.first->peer != task->board->rank)
            status = send_parcel(task, its, its);
    }
    return status;
}

static void post_in_buffer(struct shm_task *task, struct shm_cell *cell)
{
    struct shm_heading *heading = (struct shm_heading *)task->buffer;
    struct blocks blocks = blocks_of(task);
    char *notice = (char *)(heading + 1);
    bool is_long = task->notice_bytes > 2 * SHM_PIECE_BYTES;

    write_entries(task, blocks, notice, false);
    if (has_workshop(task)) {
        task->workshop = workshop_behind(notice + SHM_LINE_BYTES, task->call.bytes);
        atomic_init(&task->workshop->claimed_bytes, 0);
        atomic_init(&task->workshop->done_bytes, 0);
    }
    if (is_long)
        atomic_init(&heading->written_bytes, 0);
    else
        write_blocks(task, blocks, notice, heading);
    cell->parcel.offset_bytes = (size_t)(task->buffer - task->board->arena->segment.base);
    cell->parcel.whole_bytes = task->is_common ? blocks.first->bytes : SIZE_MAX;
    seal(task, cell, blocks.count, SHM_NOTICE_APART | (is_long ? SHM_NOTICE_LONG : 0));
    if (is_long)
        write_blocks(task, blocks, notice, heading);
}

/* Takes a coming cell back from its last readers while nobody waits for it. */
CORE_INLINE void claim_coming_cell(const struct shm_task *task)
{
    struct shm_cells ring = task->board->cells[task->board->rank];

    shm_prefetch_for_writing((const char *)&ring.items[(task->number + 2) & ring.mask]);
}

static __attribute__((noinline)) int post(struct shm_task *task)
{
    struct shm_board *board = task->board;

    if (task->notice_bytes > 0 && !task->buffer && !task->goes_by_parcel)
        task->buffer = shm_board_borrow(board, task->number, task->notice_bytes);

    struct shm_cell *cell = task->goes_by_parcel || (task->notice_bytes > 0 && !task->buffer)
                                ? NULL
                                : shm_board_find_cell(board);
    if (CORE_UNLIKELY(!cell))
        return spill(task);
    if (task->notice_bytes > 0) {
        post_in_buffer(task, cell);
    } else {
        write_blocks(task, blocks_of(task), cell->payload, NULL);
        write_entries(task, blocks_of(task), cell->payload, true);
        seal(task, cell, task->entry_count, 0);
    }
    claim_coming_cell(task);
    return CORE_OK;
}

/* Mostly it is one short block, and its cell is known to be free. */
int shm_notice_post(struct shm_task *task)
{
    const struct shm_board *board = task->board;
    const struct core_edge *block = task->only_block;
    struct shm_cells ring = board->cells[board->rank];
    struct shm_cell *cell = &ring.items[task->number & ring.mask];

    if (!block || task->goes_by_parcel || task->number > board->all_finished + ring.mask + 1)
        return task->entry_count > 0 ? post(task) : CORE_OK;
    shm_copy(cell->payload + sizeof(struct shm_entry), core_edge_at(task->call.send, block),
             block->bytes);
    *(struct shm_entry *)cell->payload =
        entry_of(task, block, sizeof(struct shm_entry) + block->bytes);
    seal(task, cell, 1, 0);
    claim_coming_cell(task);
    return CORE_OK;
}

CORE_INLINE const struct shm_cell *look(struct shm_cells ring, uint64_t number)
{
    const struct shm_cell *cell = &ring.items[number & ring.mask];

    return shm_cell_number(cell) == number ? cell : NULL;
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
    const struct shm_cell *cell = look(board->cells[peer], task->number);
    bool is_parcel = false;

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
            (const void *)(is_parcel ? (const char *)cell + PARCEL_START
                                     : board->arena->segment.base + cell->parcel.offset_bytes);

        task->has_read_buffer = true;
        notice = (const char *)(heading + 1);
        source->written = flag & SHM_NOTICE_LONG ? &heading->written_bytes : NULL;
    }
    /* This spares a miss on the entry. */
    if (!is_in_cell && !is_parcel && cell->parcel.whole_bytes != SIZE_MAX) {
        source->offset = SHM_LINE_BYTES;
        source->bytes = cell->parcel.whole_bytes;
        if (peer == 0 && shm_task_shares_work(task))
            task->workshop = workshop_behind(notice + source->offset, source->bytes);
    } else {
        const struct shm_entry *entries = (const struct shm_entry *)notice;
        int count = (int)(uint32_t)cell->stamp,
            index = find_entry(entries, count, board->rank, turn);

        source->offset = start_after(index > 0 ? shm_entry_end(entries[index - 1])
                                               : (size_t)count * sizeof *entries,
                                     is_in_cell);
        source->bytes = index < count ? shm_entry_end(entries[index]) - source->offset : 0;
    }
    source->data = notice + source->offset;
    return CORE_OK;
}
