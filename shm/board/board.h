/*
 * Calls that never wait, between the ranks of one host: MPI's non-blocking and persistent ones.
 *
 * At its start a rank leaves all that it sends on the board, as one notice. Any rank can then
 * finish alone, so none depends on what another does after its start. Ranks enter a board's calls
 * in one order, and finish them in any. One thread at a time may be in these functions, for all
 * boards of a process.
 */
#pragma once

#include "shm/shm.h"

struct shm_board;

struct shm_gift {
    char *buffer;
    size_t bytes;
};

/* What a task knows of one of its rooms. */
struct shm_source {
    const struct core_edge *room;
    const char *data;              /* NULL until the peer's notice has come */
    const _Atomic size_t *written; /* how far that is, unless it is whole */
    size_t offset, bytes;          /* of the block, in the notice */
    size_t done_bytes;
};

/*
 * One rank's part of a call, which may be started again once it has ended.
 *
 * The call has edges, whatever its collective. In a reduction the rooms stand for the operands, in
 * rank order from rank 0, and their result goes to `recv`. That is `send`, or apart from it.
 */
struct shm_task {
    struct core_call call;
    enum core_form form;
    struct shm_source *sources; /* room for one for each room */
    bool is_common;             /* all blocks that it sends are the same one */
    bool keeps_rank_order;      /* or else a reduction has the blocking call's */
    bool goes_by_parcel;        /* even if the arena has room */
    unsigned news;              /* eight bits; it ends with the OR of its senders' too */

    /* The board's own. */
    int status;
    char *failure; /* its message, which the caller frees; may be NULL */
    struct shm_board *board;
    uint64_t number;
    uint32_t order;
    bool is_done, has_sent_parcel, has_got_parcel, has_read_buffer;
    int open_count;       /* of rooms that are not full, or of operands that have yet to come */
    int entry_count;      /* of its notice; 0 if it has no reader */
    size_t notice_bytes;  /* 0 if that fits a cell */
    size_t largest_bytes; /* of a block in it */
    const struct core_edge *only_block; /* if it has but one, in a cell */
    size_t folded_bytes;
    unsigned idle_count, doubt_count;
    bool swaps, gives;      /* a baton, if it has one; its buffer too */
    bool has_two_lines;     /* in its cell */
    struct shm_cell *baton; /* that it has been given */
    char *buffer;
    struct shm_gift gift; /* that it has been given */
    struct shm_workshop *workshop;
    struct shm_task *next, **link; /* among those that are not done */
    char kept[512];
};

/* As shm_arena_join. A team of one needs no arena. */
int shm_board_open(struct shm_arena *arena, uint64_t key, const struct core_team *team,
                   int known_as, struct shm_board **out_board);

/* It lasts until its tasks have ended. */
void shm_board_close(struct shm_board *board);

/* The most that a rank should leave in a call. Equal on all ranks. */
size_t shm_board_limit_bytes(const struct shm_board *board);

/* Notes what this rank says of its next call. The stamp of later notices follows from it. */
void shm_board_claim(struct shm_board *board, const struct core_deed *deed);

/* After entering a call that has no task. */
void shm_board_pass(struct shm_board *board);

/*
 * For a call that only moves data, where ranks do not know each other's lengths. A rank that would
 * rather not have it here says for how many calls it `objects`, this one being the first; else 0.
 * Enters the call, and gives the same on all ranks: whether it is to go elsewhere. An objection
 * holds only for calls that no rank has entered yet.
 */
bool shm_board_vote(struct shm_board *board, unsigned objects);

/* Enters a call without a vote. */
void shm_board_enter(struct shm_board *board);

/* Once the caller's fields are set. */
void shm_task_prepare(struct shm_task *task, struct shm_board *board);

/* Before the vote, if at all: whether the arena has room for the notice. */
bool shm_task_find_buffer(struct shm_task *task);

static inline bool shm_task_reserve(struct shm_task *task)
{
    return task->notice_bytes == 0 || shm_task_find_buffer(task);
}

/* For the call that was entered last. A failure shows as the task is advanced. */
void shm_task_start(struct shm_task *task);

/* Does what can be done now. Returns whether the task has ended. A caller that `spins` will be back
 * at once. */
bool shm_task_advance(struct shm_task *task, bool spins);

/* A line that a task which has just started will read next, or NULL. It is fit only for
 * prefetching, and for that at any time. */
const void *shm_task_awaited_line(const struct shm_task *task);

/* Marks the job's ranks that have yet to start it. Any thread may, until it has ended. */
void shm_task_mark_late(const struct shm_task *task, bool *marks);

/* As the job ends: a rank gives up its tasks, and then stays while peers may need its parcels. */
void shm_boards_end(struct shm_arena *arena);
bool shm_boards_may_leave(struct shm_arena *arena);
