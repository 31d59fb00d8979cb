/* How a notice is laid out. */
#pragma once

#include "shm/board/state.h"

enum {
    SHM_PEER_BITS = 16,
    SHM_FOR_ALL = (1 << SHM_PEER_BITS) - 1,
    SHM_FIRST_LINE_BYTES = SHM_CELL_PAYLOAD_BYTES - SHM_LINE_BYTES, /* of a cell's payload */
    SHM_PARCEL_START = sizeof(struct shm_cell), /* after its cell, it holds what a buffer would */
};

/* A notice is its entries, in the order of their peers, and then their blocks. */
struct shm_entry {
    uint64_t word; /* where its block ends; and below that its reader, or SHM_FOR_ALL */
};

/* A notice that is apart has this before it. */
struct shm_heading {
    _Alignas(SHM_LINE_BYTES) _Atomic size_t written_bytes; /* stored (release) as it grows */
};

CORE_INLINE int shm_entry_peer(struct shm_entry entry)
{
    return (int)(entry.word & SHM_FOR_ALL);
}

CORE_INLINE size_t shm_entry_end(struct shm_entry entry)
{
    return entry.word >> SHM_PEER_BITS;
}

/* Where a block starts, given the end of what is before it. */
CORE_INLINE size_t shm_start_after(size_t end, bool is_in_cell)
{
    size_t grain = is_in_cell ? sizeof(uint64_t) : SHM_LINE_BYTES;

    return (end + grain - 1) & -grain;
}

static inline struct shm_workshop *shm_workshop_behind(const char *operand, size_t bytes)
{
    return (struct shm_workshop *)core_round_up((uintptr_t)operand + bytes, SHM_PAIR_BYTES);
}
