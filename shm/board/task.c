/* A task, from its start to its end. */
#include "core/mover.h"
#include "shm/board/state.h"

#include <stdlib.h>

enum { LOOKS_A_DOUBT = 1024 };

static const char *name_of(const struct shm_task *task)
{
    return core_form_mpi_name(task->form, task->call.coll);
}

void shm_task_prepare(struct shm_task *task, struct shm_board *board)
{
    task->board = board;
    task->buffer = NULL;
    shm_notice_measure(task);
}

bool shm_task_find_buffer(struct shm_task *task)
{
    return shm_notice_find_buffer(task, task->board->number + 1);
}

/* Another thread may be the one to learn of it. */
static void note_failure(struct shm_task *task, int status)
{
    free(task->failure);
    task->failure = strdup(core_error_text());
    task->status = status;
}

static void check_room(struct shm_task *task, const struct core_edge *room, size_t sent_bytes)
{
    if (!core_edges_fit(task->call.edges, sent_bytes, room->bytes) && task->status == CORE_OK)
        note_failure(task, core_edges_misfit(name_of(task), room->peer, sent_bytes,
                                             task->board->rank, room->bytes));
}

/* Programs change a short input while the call runs, and its peers have had the old one. */
CORE_INLINE const char *own_operand(struct shm_task *task, const struct core_edge *block)
{
    const char *input = core_edge_at(task->call.send, block);

    if (block->bytes > sizeof task->kept)
        return input;
    shm_copy(task->kept, input, block->bytes);
    return task->kept;
}

/* Lists the rooms, and deals with this rank's blocks for itself. */
CORE_INLINE void open_rooms(struct shm_task *task)
{
    static const struct core_edge none;
    const struct core_call *call = &task->call;
    struct core_edge_list sends = call->edges->sends, recvs = call->edges->recvs;
    const struct core_edge *next = sends.items, *end = next + sends.count;
    int rank = task->board->rank, count = 0;

    for (const struct core_edge *room = recvs.items; room < recvs.items + recvs.count; room++) {
        if (room->peer != rank) {
            task->sources[count++] = (struct shm_source){.room = room};
            continue;
        }
        while (next < end && next->peer < rank)
            next++;

        const struct core_edge *block = next < end && next->peer == rank ? next++ : &none;
        if (call->reduction) {
            task->sources[count++] =
                (struct shm_source){room, own_operand(task, block), .bytes = room->bytes};
        } else {
            check_room(task, room, block->bytes);
            core_move_own(call, block, room, 0, core_min(block->bytes, room->bytes));
        }
    }
    task->open_count = count;
}

static void finish(struct shm_task *task)
{
    struct shm_board *board = task->board;

    task->is_done = true;
    task->idle_count = 0;
    *task->link = task->next;
    *(task->next ? &task->next->link : &board->newest_link) = task->link;
    if (CORE_UNLIKELY(task->has_got_parcel))
        board->arena->sharing->parcels->discard(shm_parcel_id(task));
    if (task->baton) {
        board->batons[board->baton_count++] = task->baton;
        shm_prefetch_for_writing((const char *)task->baton);
    }
    if (task->gift.buffer && core_status_is_in_step(task->status))
        shm_board_keep_gift(board, task->gift);
    if (task->has_read_buffer || task->buffer || (board->size > 2 && task->call.coll != CORE_BCAST))
        board->urgent = core_max(board->urgent, task->number);
    shm_board_note_finished(board);
}

static void fail(struct shm_task *task, int status)
{
    note_failure(task, status);
    if (task->board->status == CORE_OK)
        task->board->status = core_ledger_fail(&task->board->ledger, status);
}

/* Whether the block has come. */
CORE_INLINE bool find(struct shm_task *task, struct shm_source *source)
{
    const struct core_edge *room = source->room, *first = room;

    if (source->data)
        return true;
    while (first > task->call.edges->recvs.items && first[-1].peer == room->peer)
        first--;

    int status = shm_notice_find(task, source, (int)(room - first));
    if (CORE_UNLIKELY(status != CORE_OK))
        fail(task, status);
    else if (source->data && !task->call.reduction)
        check_room(task, room, source->bytes);
    return source->data;
}

/* Whether the room has all that it will get. */
CORE_INLINE bool fill(const struct core_call *call, struct shm_source *source)
{
    const struct core_edge *room = source->room;
    size_t ready_bytes = shm_source_ready_bytes(source);
    size_t at = source->done_bytes, end = core_min(ready_bytes, room->bytes);

    if (end > at && CORE_UNLIKELY(call->mover) && call->mover->put)
        call->mover->put(call->mover, room->block, at, source->data + at, end - at);
    else if (end > at)
        shm_copy_result(core_edge_at(call->recv, room) + at, source->data + at, end - at,
                        call->bytes);
    source->done_bytes = end;
    return ready_bytes == source->bytes;
}

/* Each returns whether the task has all that it needs. */
CORE_INLINE bool take_blocks(struct shm_task *task)
{
    for (int i = task->open_count - 1; i >= 0; i--)
        if (find(task, &task->sources[i]) && fill(&task->call, &task->sources[i]))
            task->sources[i] = task->sources[--task->open_count];
    return task->open_count == 0;
}

CORE_INLINE bool take_operands(struct shm_task *task)
{
    while (task->open_count > 0 && find(task, &task->sources[task->open_count - 1]))
        task->open_count--;
    return task->open_count == 0 && shm_task_fold(task);
}

CORE_INLINE void step(struct shm_task *task)
{
    if (!core_status_is_in_step(task->status) ||
        (task->call.reduction ? take_operands(task) : take_blocks(task)))
        finish(task);
}

/* An older call that nobody waits for would keep all later ones' cells, and leave their parcels in
 * MPI's queue. */
static void step_older(const struct shm_task *task)
{
    const struct shm_board *board = task->board;

    for (struct shm_task *older = NULL;
         board->oldest && board->oldest != older && board->oldest->number < task->number;)
        step(older = board->oldest);
}

CORE_INLINE void catch_up(const struct shm_task *task)
{
    if (CORE_UNLIKELY(task->board->oldest && task->board->oldest != task))
        step_older(task);
}

void shm_task_start(struct shm_task *task)
{
    struct shm_board *board = task->board;

    board->users++;
    task->number = board->number;
    task->order = core_ledger_order(&board->ledger);
    task->status = CORE_OK;
    task->is_done = task->has_sent_parcel = task->has_got_parcel = task->has_read_buffer = false;
    task->folded_bytes = task->idle_count = 0;
    task->workshop = NULL;
    task->gift.buffer = NULL;
    task->baton = NULL;
    task->next = NULL;
    task->link = board->newest_link;
    *task->link = task;
    board->newest_link = &task->next;

    int status = CORE_UNLIKELY(board->status != CORE_OK) ? core_ledger_refuse(&board->ledger)
                                                         : shm_notice_post(task);
    if (CORE_LIKELY(status == CORE_OK))
        open_rooms(task);
    else
        fail(task, status);
    if (status != CORE_OK || task->open_count == 0)
        finish(task);
    catch_up(task);
}

/* Ranks that disagree may wait for each other in vain. A doubt stands if the peer's notice has not
 * come afterwards, since a peer that is far ahead overwrites its history. */
static void doubt(struct shm_task *task, int peer, struct shm_source *source)
{
    struct shm_board *board = task->board;
    const struct shm_panel *panel = &board->wall->panels[peer];
    int status = core_history_failure(&panel->history);

    if (status == CORE_OK)
        status = core_ledger_compare(&board->ledger, &panel->history);
    if (status != CORE_OK && (source ? panel->spilt_until < task->number && !find(task, source)
                                     : panel->started < task->number))
        fail(task, status);
}

CORE_INLINE bool is_held(struct shm_task *task, bool spins)
{
    int peer = -1;

    if (task->entry_count == 0 || !core_status_is_in_step(task->status) ||
        !shm_task_is_held(task, spins, &peer))
        return false;
    if (peer >= 0 && ++task->doubt_count % LOOKS_A_DOUBT == 0)
        doubt(task, peer, NULL);
    return true;
}

bool shm_task_advance(struct shm_task *task, bool spins)
{
    struct shm_board *board = task->board;

    if (!task->is_done)
        step(task);
    if (!task->is_done) {
        if (++task->doubt_count % LOOKS_A_DOUBT != 0 || task->open_count == 0)
            return false;

        struct shm_source *source = &task->sources[task->open_count - 1];
        doubt(task, source->room->peer, source);
        return false;
    }
    if (is_held(task, spins))
        return false;
    catch_up(task);
    task->buffer = NULL;
    shm_board_close(board);
    return true;
}

void shm_task_mark_late(const struct shm_task *task, bool *marks)
{
    const struct shm_board *board = task->board;

    for (int rank = 0; rank < board->size; rank++)
        if (board->wall->panels[rank].started < task->number)
            marks[shm_board_job_rank(board, rank)] = true;
}
