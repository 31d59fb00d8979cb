/*
 * A call in which a rank knows only its own blocks: whom it sends each to, and whom it has room
 * for.
 *
 * Between two ranks, the n-th block sent lands in the n-th room. A rank waits only for those that
 * it has room for, and perhaps for the reader of more than CORE_EAGER_BYTES. A block may be shorter
 * than its room, or missing, and the rest keeps its values. One that is longer is cut, and the call
 * ends with CORE_ERR_TRUNCATED. One that has no room at all fails this call or a later one.
 */
#pragma once

#include "core/status.h"

struct core_edge {
    int peer;               /* may be this rank */
    int block;              /* its number, for a mover */
    ptrdiff_t offset_bytes; /* from `send` or `recv`, which may be NULL */
    size_t bytes;           /* may be 0 */
};

/* In the order of their peers. Only a neighbourhood collective may have several for one. */
struct core_edge_list {
    const struct core_edge *items;
    int count;
};

/* No room overlaps a block that is sent, except that a peer's only room may be its only block. */
struct core_edges {
    struct core_edge_list sends, recvs;
    bool is_exact;   /* a block that is shorter than its room is an error too */
    bool is_matched; /* and none is missing, since one program of ours has made all ranks' lists */
};

CORE_INLINE char *core_edge_at(const void *buffer, const struct core_edge *edge)
{
    return (char *)((uintptr_t)buffer + (uintptr_t)edge->offset_bytes);
}

/* For a call whose buffers are NULL. */
CORE_INLINE struct core_edge core_edge_of(int peer, const void *address, size_t bytes)
{
    return (struct core_edge){peer, 0, (ptrdiff_t)(uintptr_t)address, bytes};
}

CORE_INLINE bool core_edges_fit(const struct core_edges *edges, size_t sent_bytes,
                                size_t room_bytes)
{
    return CORE_LIKELY(sent_bytes == room_bytes) || (sent_bytes < room_bytes && !edges->is_exact);
}

/* Fails with CORE_ERR_TRUNCATED, for a block that does not fit. */
static inline int core_edges_misfit(const char *call_name, int sender, size_t sent_bytes,
                                    int receiver, size_t room_bytes)
{
    return core_fail(CORE_ERR_TRUNCATED,
                     "ranks disagree: rank %d calls %s and sends a block of %zu bytes, but rank %d "
                     "calls %s with room for %zu",
                     sender, call_name, sent_bytes, receiver, call_name, room_bytes);
}

static inline size_t core_edge_list_bytes(struct core_edge_list list)
{
    size_t bytes = 0;

    for (int i = 0; i < list.count; i++)
        bytes += list.items[i].bytes;
    return bytes;
}
