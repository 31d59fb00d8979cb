/*
 * The buffers with which one thread runs calls, on whichever group. No other thread touches a kit,
 * so none can starve another, and nothing here is locked.
 *
 * A buffer of the ring is on loan to a group until all its ranks are past the step that used it.
 * The boxes of shm/exchange.h change hands with each message, and are all back by the call's end.
 */
#pragma once

#include "shm/lines.h"

enum {
    SHM_SMALL_BYTES = CORE_EAGER_BYTES + SHM_PAIR_BYTES, /* with a header from the floor above */
    SHM_SLOT_BYTES = 32 * 1024, /* what a rank has in hand should stay in its nearest caches */
    SHM_SLOTS = 8,              /* the most that one group has on loan from one kit */
    SHM_SMALL_LOANS = 288,      /* the same, of small buffers */
    SHM_SMALL_READERS = 16,     /* a Scatter may have that many loans for each of so many readers */
    SHM_MAX_BOX_BYTES = 4 * SHM_SLOT_BYTES,
    SHM_BOX_SIZES = 8, /* each is half of the one before */
    SHM_SCRATCH_BYTES = SHM_MAX_BOX_BYTES,
};

enum shm_size { SHM_PAGE /* a lap's cells */, SHM_SMALL, SHM_SLOT, SHM_SIZE_COUNT };

struct shm_loan {
    struct shm_loan *next;
    char *buffer;
    uint64_t step;
};

/* One group's loans of one size. It may outlive the group. */
struct shm_account {
    struct shm_account *next;
    const struct shm_lines *lines;
    uint64_t key;
    int size;
    unsigned count;
    struct shm_loan *oldest, *newest;
};

struct shm_shelf {
    struct shm_account *accounts; /* the last one used comes first */
    struct shm_loan *spares;
};

/* Private stand-ins, for a message that the arena has no room for. */
struct shm_spillway {
    struct shm_cell cells[SHM_CELLS];
    char payload[SHM_SLOT_BYTES];
};

struct shm_kit {
    const struct shm_segment *segment;
    struct shm_shelf shelves[SHM_SIZE_COUNT];
    char **boxes[SHM_BOX_SIZES]; /* for each size, by peer; NULL where there is none */
    char *partial, *carry;       /* private, SHM_SCRATCH_BYTES each */
    struct shm_spillway *spillway;
    struct shm_kit *next; /* among those that no thread has */
    void *owner;
};

/* A rank with one peer has no other box to work on while it waits, and so takes fewer turns. With
 * many peers the boxes shrink, to bound a rank's memory. */
static inline size_t shm_box_bytes(size_t peers)
{
    size_t bytes = peers == 1 ? SHM_MAX_BOX_BYTES : SHM_SLOT_BYTES;

    while (bytes * peers > CORE_MIB)
        bytes /= 2;
    return bytes;
}

/* NULL if memory is short. It has no buffer yet. */
struct shm_kit *shm_kit_make(const struct shm_segment *segment);

/* For the end of the segment: the buffers are not given back. */
void shm_kit_free(struct shm_kit *kit);

/* Takes the buffers with which a group of `size` never spills, unless it runs far ahead. */
int shm_kit_stock(struct shm_kit *kit, int rank, int size);
size_t shm_kit_stock_bytes(int size);

/* The table for a group with boxes of that size. */
static inline char **shm_kit_boxes(const struct shm_kit *kit, size_t box_bytes)
{
    return kit->boxes[__builtin_ctzll(SHM_MAX_BOX_BYTES / box_bytes)];
}

/* In the arena if it has room, or else private; NULL if there is no memory at all. */
char *shm_kit_new_box(struct shm_kit *kit, size_t box_bytes);
void shm_kit_drop_box(struct shm_kit *kit, char *box, size_t box_bytes);

static inline bool shm_kit_is_shared(const struct shm_kit *kit, const char *buffer)
{
    return (uintptr_t)buffer - (uintptr_t)kit->segment->base < kit->segment->bytes;
}

/* Finds or makes the group's account, and puts it first. NULL if memory is short. */
struct shm_account *shm_kit_account(struct shm_kit *kit, enum shm_size size,
                                    const struct shm_lines *lines, uint64_t key, int ranks);

/* Takes back the loans that have ended, and gives the arena what is no longer needed. */
void shm_kit_collect(struct shm_kit *kit, enum shm_size size);

/* Puts one more buffer among the spares. */
int shm_kit_grow(struct shm_kit *kit, enum shm_size size);

CORE_INLINE struct shm_loan *shm_account_end_oldest(struct shm_account *account)
{
    struct shm_loan *loan = account->oldest;

    account->oldest = loan->next;
    account->count--;
    return loan;
}

/* Steps must not decrease. */
CORE_INLINE char *shm_account_lend(struct shm_account *account, struct shm_loan *loan,
                                   uint64_t step)
{
    loan->step = step;
    loan->next = NULL;
    *(account->oldest ? &account->newest->next : &account->oldest) = loan;
    account->newest = loan;
    account->count++;
    return loan->buffer;
}
