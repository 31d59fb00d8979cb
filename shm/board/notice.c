/* Writes a task's notice, and finds its blocks in those of its peers. */
#include "core/clock.h"
#include "shm/board/state.h"

enum {
    LINE_PAYLOAD_BYTES = SHM_CELL_PAYLOAD_BYTES - SHM_LINE_BYTES, /* in the flag's line */
    /* A notice that outgrows L2 is best written without fetching its lines first. */
    STRING_MIN_BYTES = 128 * 1024,
    PROBE_EVERY_BYTES = 512 * 1024,
    HIT_NS = 20,
    FAR_NS = 75, /* a miss takes about 40 inside an L3, and over 100 outside */
};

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

static void plan_swaps(struct shm_task *task)
{
    struct core_edge_list recvs = task->call.edges->recvs;
    size_t bytes = 0;

    task->swaps = false;
    for (int i = 0; task->board->size == 2 && i < recvs.count; i++) {
        if (recvs.items[i].peer != task->board->rank) {
            task->swaps = true;
            bytes += recvs.items[i].bytes;
        }
    }
    task->gives = task->notice_bytes > 0 && task->entry_count == 1 &&
                  bytes > task->largest_bytes / 2 && bytes / 2 < task->largest_bytes;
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

    size_t bytes = count > 0 ? bytes_of(task, blocks_of(task), true) : 0;
    task->has_two_lines = bytes > LINE_PAYLOAD_BYTES && bytes <= SHM_CELL_PAYLOAD_BYTES;
    if (bytes > SHM_CELL_PAYLOAD_BYTES)
        task->notice_bytes = sizeof(struct shm_heading) + bytes_of(task, blocks_of(task), false);
    plan_swaps(task);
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

CORE_INLINE void write_piece(const struct shm_task *task, const struct core_edge *block, size_t at,
                             char *out, size_t bytes)
{
    const struct core_call *call = &task->call;

    if (CORE_UNLIKELY(call->mover) && call->mover->take)
        call->mover->take(call->mover, block->block, at, out, bytes);
    else if (task->gives || task->notice_bytes == 0)
        shm_copy(out, core_edge_at(call->send, block) + at, bytes);
    else if (task->notice_bytes >= STRING_MIN_BYTES &&
             bytes < task->board->style.uncached_min_bytes)
        shm_copy_string(out, core_edge_at(call->send, block) + at, bytes);
    else
        shm_style_copy(&task->board->style, out, core_edge_at(call->send, block) + at, bytes);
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
            if (end >= told + SHM_PIECE_BYTES && heading)
                atomic_store_explicit(&heading->written_bytes, told = end, memory_order_release);
            write_piece(task, block, at, notice + end, bytes);
            end += bytes;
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
    char *buffer = task->gives ? task->board->gift.buffer : task->buffer;
    struct shm_heading *heading = (struct shm_heading *)buffer;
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
    cell->parcel.offset_bytes = (size_t)(buffer - task->board->arena->segment.base);
    cell->parcel.whole_bytes = task->is_common || task->gives ? task->largest_bytes : SIZE_MAX;
    if (task->gives) {
        cell->parcel.spilt_bytes = task->board->gift.bytes;
        task->board->gift.buffer = NULL;
    }
    seal(task, cell, blocks.count,
         SHM_NOTICE_APART | (is_long ? SHM_NOTICE_LONG : 0) | (task->gives ? SHM_NOTICE_GIFT : 0));
    if (is_long)
        write_blocks(task, blocks, notice, heading);
}

/* Times a load of a line that a reader has lately written. Two samples must agree. */
static void look_at_distance(struct shm_board *board, int reader)
{
    uint64_t first_ns = core_clock_ns(), start_ns = core_clock_ns();

    (void)atomic_load(&board->wall->panels[reader].finished);

    int64_t took_ns = (int64_t)(core_clock_ns() - start_ns) - (int64_t)(start_ns - first_ns);
    if (took_ns < HIT_NS)
        return;
    board->streamed_bytes = 0;
    board->farness += took_ns >= FAR_NS ? board->farness < 2 : -(board->farness > 0);
    if (board->farness != 1)
        shm_style_set_distance(&board->style, board->farness == 2);
}

bool shm_notice_find_buffer(struct shm_task *task, uint64_t number)
{
    struct shm_board *board = task->board;
    struct core_edge_list sends = task->call.edges->sends;

    if (task->gives)
        return shm_board_find_gift(board, task->notice_bytes);
    if (task->largest_bytes >= SHM_STREAM_MIN_BYTES &&
        (board->streamed_bytes += task->notice_bytes) >= PROBE_EVERY_BYTES &&
        shm_style_goes_by_distance()) {
        int reader = sends.items[sends.count / 2].peer;

        look_at_distance(board, reader == board->rank ? (reader + 1) % board->size : reader);
    }
    task->buffer = shm_board_borrow(board, number, task->notice_bytes);
    return task->buffer;
}

CORE_INLINE struct shm_cell *take_baton(struct shm_board *board)
{
    struct shm_cell *baton = board->batons[--board->baton_count];

    board->passed_in[baton != board->wall->batons] = board->number;
    return baton;
}

/* Takes a coming cell back from its last readers while nobody waits for it. */
CORE_INLINE void claim_coming_cell(const struct shm_task *task)
{
    struct shm_cells ring = task->board->cells[task->board->rank];
    const char *coming = (const char *)&ring.items[(task->number + 2) & ring.mask];

    shm_prefetch_for_writing(coming);
    if (task->has_two_lines)
        shm_prefetch_for_writing(coming + SHM_LINE_BYTES);
}

static __attribute__((noinline)) int post(struct shm_task *task)
{
    struct shm_board *board = task->board;

    bool has_baton = task->swaps && board->baton_count > 0;
    struct shm_cell *cell = NULL;

    if (CORE_UNLIKELY(task->goes_by_parcel ||
                      (!has_baton && !(cell = shm_board_find_cell(board))) ||
                      (task->notice_bytes > 0 && !task->buffer &&
                       !shm_notice_find_buffer(task, task->number))))
        return spill(task);
    if (has_baton)
        cell = take_baton(board);
    else
        claim_coming_cell(task);
    if (task->notice_bytes > 0) {
        post_in_buffer(task, cell);
    } else {
        write_blocks(task, blocks_of(task), cell->payload, NULL);
        write_entries(task, blocks_of(task), cell->payload, true);
        seal(task, cell, task->entry_count, 0);
    }
    return CORE_OK;
}

/* Mostly it is one short block, and its cell is known to be free. */
int shm_notice_post(struct shm_task *task)
{
    struct shm_board *board = task->board;
    const struct core_edge *block = task->only_block;
    struct shm_cells ring = board->cells[board->rank];
    bool has_baton = task->swaps && board->baton_count > 0;

    if (!block || task->goes_by_parcel ||
        (!has_baton && task->number > board->all_finished + ring.mask + 1))
        return task->entry_count > 0 ? post(task) : CORE_OK;

    struct shm_cell *cell = has_baton ? take_baton(board) : &ring.items[task->number & ring.mask];
    shm_copy(cell->payload + sizeof(struct shm_entry), core_edge_at(task->call.send, block),
             block->bytes);
    *(struct shm_entry *)cell->payload =
        entry_of(task, block, sizeof(struct shm_entry) + block->bytes);
    seal(task, cell, 1, 0);
    if (!has_baton)
        claim_coming_cell(task);
    return CORE_OK;
}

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
        if (source->room->bytes > LINE_PAYLOAD_BYTES - sizeof(struct shm_entry))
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
            (const void *)(is_parcel ? (const char *)cell + PARCEL_START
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
