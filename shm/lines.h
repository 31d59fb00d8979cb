/*
 * What a group has to itself in the arena: a region of a few cache lines for each rank.
 *
 * Its ranks never meet to get them. They know the group's key, and the first to come either makes
 * the lines and lists them until the last has come, or is refused. Invariant: all get the same
 * answer. For that, a refusal stands for every unlisted key until each rank of each refused group
 * has had it. The shares of a group's ranks in the balance sum to 0, and those of some of them do
 * not. tests/model/lines.pml checks this.
 */
#pragma once

#include "core/ledger.h"
#include "shm/heap.h"

enum {
    SHM_PAIR_BYTES = 128, /* CPUs fetch lines in pairs */
    SHM_CELLS = 32,
    SHM_LAPS = 32,
    SHM_CELL_PAYLOAD_BYTES = SHM_PAIR_BYTES - 2 * sizeof(uint64_t),
};

/* Where a payload is that does not fit its cell. */
struct shm_parcel {
    size_t offset_bytes; /* in the arena; 0 if it is spilt */
    size_t spilt_bytes;
    size_t whole_bytes; /* of a Bcast; in shm/pipe.h, what is left of the message */
};

struct shm_cell {
    _Alignas(SHM_PAIR_BYTES) _Atomic uint64_t flag;
    uint64_t stamp;
    union {
        char payload[SHM_CELL_PAYLOAD_BYTES];
        struct shm_parcel parcel;
    };
};

/* The cells start with whatever was there before. */
struct shm_region {
    _Alignas(SHM_PAIR_BYTES) _Atomic uint64_t finished; /* a step that this rank is past */
    _Atomic uint64_t ball;                              /* of shm/stream.c */
    /* The last step that has a borrowed page; `pages` is valid once this is not 0. */
    _Alignas(SHM_PAIR_BYTES) _Atomic uint64_t paged_until;
    _Atomic uint64_t spilt_until;   /* the last step whose cell is spilt */
    _Atomic size_t pages[SHM_LAPS]; /* the offset of a lap's in the arena, or 0 */
    struct core_history history;
    struct shm_cell cells[SHM_CELLS];
    struct shm_cell swapped[]; /* for exchanges: one for each peer */
};

struct shm_lines {
    _Alignas(SHM_PAIR_BYTES) _Atomic uint64_t key; /* changes when the last rank has left */
    uint32_t next;                                 /* in its bucket */
    int absent_count;                              /* of ranks that have yet to come */
    _Atomic int unfinished_count;                  /* of those that have yet to leave */
    _Atomic int spilt_count;                       /* of messages under way */
};

/* No group's lines are smaller. */
#define SHM_MIN_LINES_BYTES (2 * sizeof(struct shm_region))

CORE_INLINE size_t shm_region_bytes(int size)
{
    return sizeof(struct shm_region) + (size_t)(size - 1) * sizeof(struct shm_cell);
}

CORE_INLINE size_t shm_lines_bytes(int size)
{
    return sizeof(struct shm_lines) + (size_t)size * shm_region_bytes(size);
}

CORE_INLINE struct shm_region *shm_lines_region(const struct shm_lines *lines, int size, int rank)
{
    return (struct shm_region *)((char *)(lines + 1) + (size_t)rank * shm_region_bytes(size));
}

/* Steps and exchanges count on from here. It is one of 2^53, so no stale word passes for a flag. */
static inline uint64_t shm_first_number(uint64_t key)
{
    return (core_mix(key, 0) >> 11 | (uint64_t)1 << 53) & -(uint64_t)SHM_CELLS;
}

/* What follows a struct shm_lines. */
struct shm_shape {
    size_t bytes;      /* with that */
    size_t own_offset; /* of what this rank writes first */
    void (*clear)(struct shm_lines *lines, uint64_t key, int size);
};

/* Regions. */
struct shm_shape shm_lines_shape(int rank, int size);

/* Waits for nobody. A key serves one group in the arena's life, since old flags stay in it. */
int shm_lines_join(const struct shm_segment *segment, uint64_t key, int rank, int size,
                   struct shm_shape shape, struct shm_lines **out_lines);
void shm_lines_leave(const struct shm_segment *segment, struct shm_lines *lines, size_t bytes);

/* A step that all ranks are past; or any below `wanted`, if they are not past that. The lines may
 * be gone. */
uint64_t shm_lines_finished(const struct shm_lines *lines, uint64_t key, int size, uint64_t wanted);
