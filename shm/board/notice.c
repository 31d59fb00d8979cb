/* Writes a task's notice. */
#include "shm/board/notice.h"
#include "core/clock.h"

enum {
    /* A notice that outgrows L2 is best written without fetching its lines first. */
    STRING_MIN_BYTES = 128 * 1024,
    PROBE_EVERY_BYTES = 512 * 1024,
    HIT_NS = 20,
    FAR_NS = 75, /* a miss takes about 40 inside an L3, and over 100 outside */
};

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
            end = shm_start_after(end, is_in_cell) + block->bytes;
    return end;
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
    task->has_two_lines = bytes > SHM_FIRST_LINE_BYTES && bytes <= SHM_CELL_PAYLOAD_BYTES;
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
        end = shm_start_after(end, is_in_cell) + block->bytes;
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
        end = shm_start_after(end, !heading);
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

static bool is_new_reader(const struct shm_board *board, struct blocks readers,
                          const struct core_edge *block)
{
    return block->peer != board->rank && (block == readers.first || block[-1].peer != block->peer);
}

/* `readers` has a block for each of the parcel's readers. */
static int send_parcel(struct shm_task *task, struct blocks blocks, struct blocks readers)
{
    const struct shm_board *board = task->board;
    const struct core_parcels *parcels = board->arena->sharing->parcels;
    int reader_count = 0, status = CORE_OK;

    for (const struct core_edge *block = readers.first; block < readers.end; block++)
        reader_count += is_new_reader(board, readers, block);

    char *parcel =
        parcels->make(shm_parcel_id(task),
                      SHM_PARCEL_START + sizeof(struct shm_heading) + bytes_of(task, blocks, false),
                      reader_count);
    if (!parcel)
        return CORE_ERR_MEMORY;

    struct shm_heading *heading = (struct shm_heading *)(parcel + SHM_PARCEL_START);
    write_entries(task, blocks, (char *)(heading + 1), false);
    write_blocks(task, blocks, (char *)(heading + 1), heading);
    seal(task, (struct shm_cell *)parcel, blocks.count, SHM_NOTICE_APART);
    for (const struct core_edge *block = readers.first; block < readers.end && status == CORE_OK;
         block++)
        if (is_new_reader(board, readers, block))
            status = parcels->send(parcel, shm_board_job_rank(board, block->peer));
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
        task->workshop = shm_workshop_behind(notice + SHM_LINE_BYTES, task->call.bytes);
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
         SHM_NOTICE_APART | (is_long ? SHM_NOTICE_LONG : 0U) |
             (task->gives ? SHM_NOTICE_GIFT : 0U));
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
