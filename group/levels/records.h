/*
 * Blocks in a bundle. A record is a block's length in 4 bytes, and then its data. A block above
 * the call's limit leaves only a stub there, and goes straight to its receiver.
 */
#pragma once

#include "group/levels/lane.h"
#include "group/levels/stages.h"

#include <stdlib.h>

#define LEVELS_STUB UINT32_MAX

static inline size_t levels_record_room(size_t limit_bytes)
{
    return sizeof(uint32_t) + limit_bytes;
}

static inline uint32_t levels_record_length(const char *record)
{
    uint32_t length;

    memcpy(&length, record, sizeof length);
    return length;
}

/* Where `count` records from this one on end. */
static inline char *levels_records_end(char *record, int count)
{
    for (; count > 0; count--) {
        uint32_t length = levels_record_length(record);

        record += sizeof length + (length == LEVELS_STUB ? 0 : length);
    }
    return record;
}

/* Each returns the record's end, and notes in `done` a block that has travelled in it. */
static inline char *levels_record_write(const struct core_call *call, const struct core_edge *block,
                                        size_t limit_bytes, char *record, uint8_t *done)
{
    uint32_t length = block->bytes <= limit_bytes ? (uint32_t)block->bytes : LEVELS_STUB;

    record = mempcpy(record, &length, sizeof length);
    if (length == LEVELS_STUB)
        return record;
    core_edge_take(call, block, 0, record, length);
    *done |= LEVELS_SENT;
    return record + length;
}

static inline char *levels_record_read(struct levels_round *round, const struct core_call *call,
                                       const struct core_edge *room, char *record, uint8_t *done)
{
    uint32_t length = levels_record_length(record);

    if (length != LEVELS_STUB) {
        levels_round_check_fit(round, call, room->peer, length, room->bytes);
        core_edge_put(call, room, 0, record + sizeof length, core_min(length, room->bytes));
        *done |= LEVELS_RECEIVED;
    }
    return levels_records_end(record, 1);
}

/* In a list that has one edge for every other rank, and perhaps one for this rank; or none. */
static inline const struct core_edge *levels_edge_of(struct core_edge_list list, int peer)
{
    static const struct core_edge empty;

    if (list.count == 0)
        return &empty;
    return &list.items[peer < list.count && list.items[peer].peer == peer ? peer : peer - 1];
}

static inline int levels_compare_peers(const void *first, const void *second)
{
    return ((const struct core_edge *)first)->peer - ((const struct core_edge *)second)->peer;
}

static inline void levels_sort_edges(struct core_edge *edges, int count)
{
    qsort(edges, (size_t)count, sizeof *edges, levels_compare_peers);
}
