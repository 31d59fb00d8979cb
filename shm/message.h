/*
 * In a call with edges, all of a rank's blocks for one peer are one message. Several make a bundle,
 * in which each has its length before it, and padding up to a whole word behind it. A message is
 * written and read in pieces of whole words.
 */
#pragma once

#include "shm/state.h"

/* A rank's blocks for one peer, or its rooms. */
struct shm_cursor {
    const struct core_edge *edge, *end;
    size_t left_bytes;      /* of the message */
    size_t at, block_bytes; /* the current block, as it is sent */
    bool is_bundle, is_in_block;
};

/* A call with edges that is under way. */
struct shm_traffic {
    struct shm_state *shm;
    const struct core_call *call;
    int misfit; /* CORE_ERR_TRUNCATED, once a block has not fitted */
};

/* shm/message.c. Cursors go by value, so that the callers' stay in registers. */
struct shm_cursor shm_write_bundle(const struct shm_traffic *traffic, struct shm_cursor cursor,
                                   char *out, size_t bytes);
struct shm_cursor shm_read_bundle(struct shm_traffic *traffic, struct shm_cursor cursor, int peer,
                                  const char *in, size_t bytes);
void shm_note_misfit(struct shm_traffic *traffic, int peer, size_t sent_bytes, size_t room_bytes);
void shm_note_loss(struct shm_traffic *traffic, int peer, uint16_t serial);

CORE_INLINE bool shm_cursor_has_edges(const struct shm_cursor *cursor)
{
    return cursor->edge < cursor->end;
}

/* Takes the peer's edges off the front of a list. Only neighbours may have several. */
CORE_INLINE struct shm_cursor shm_cursor_cut(const struct core_edge **next,
                                             const struct core_edge *end, int peer, bool may_bundle)
{
    const struct core_edge *first = *next;

    *next += first < end && first->peer == peer;
    while (may_bundle && *next < end && (*next)->peer == peer)
        ++*next;
    return (struct shm_cursor){.edge = first, .end = *next};
}

CORE_INLINE void shm_begin_writing(struct shm_cursor *cursor, bool may_bundle)
{
    cursor->is_bundle = may_bundle && cursor->end - cursor->edge > 1;
    cursor->left_bytes = cursor->is_bundle ? 0 : cursor->edge->bytes;
    for (const struct core_edge *edge = cursor->edge; cursor->is_bundle && edge < cursor->end;
         edge++)
        cursor->left_bytes += sizeof(size_t) + core_round_up(edge->bytes, sizeof(size_t));
}

/* The next bytes of the current block. A stream is written for a reader that sends nothing back. */
CORE_INLINE void shm_write_block(const struct shm_traffic *traffic, struct shm_cursor *cursor,
                                 char *out, size_t bytes, bool is_stream)
{
    const struct core_call *call = traffic->call;
    const char *in = core_edge_at(call->send, cursor->edge);

    if (CORE_UNLIKELY(call->mover) && call->mover->take)
        call->mover->take(call->mover, cursor->edge->block, cursor->at, out, bytes);
    else if (is_stream)
        shm_style_copy(&traffic->shm->style, out, in + cursor->at, bytes);
    else
        shm_copy(out, in + cursor->at, bytes);
    cursor->at += bytes;
}

CORE_INLINE void shm_write(const struct shm_traffic *traffic, struct shm_cursor *cursor, char *out,
                           size_t bytes, bool is_stream)
{
    cursor->left_bytes -= bytes;
    if (CORE_UNLIKELY(cursor->is_bundle))
        *cursor = shm_write_bundle(traffic, *cursor, out, bytes);
    else if (bytes > 0)
        shm_write_block(traffic, cursor, out, bytes, is_stream);
}

CORE_INLINE void shm_check_room(struct shm_traffic *traffic, const struct shm_cursor *cursor,
                                int peer, size_t sent_bytes)
{
    size_t room_bytes = shm_cursor_has_edges(cursor) ? cursor->edge->bytes : 0;

    if (!core_edges_fit(traffic->call->edges, sent_bytes, room_bytes))
        shm_note_misfit(traffic, peer, sent_bytes, room_bytes);
}

/* `serial` counts the peer's earlier letters to this rank. */
CORE_INLINE void shm_begin_reading(struct shm_traffic *traffic, struct shm_cursor *cursor, int peer,
                                   size_t bytes, bool is_bundle, uint16_t serial)
{
    cursor->left_bytes = bytes;
    cursor->is_bundle = is_bundle;
    if (!is_bundle)
        shm_check_room(traffic, cursor, peer, bytes);
    if (CORE_UNLIKELY(serial != traffic->shm->serials[peer].read[traffic->call->coll]))
        shm_note_loss(traffic, peer, serial);
}

/* What has no room is dropped. */
CORE_INLINE void shm_read_block(const struct core_call *call, struct shm_cursor *cursor,
                                const char *in, size_t bytes)
{
    const struct core_edge *edge = cursor->edge;
    size_t kept_bytes =
        shm_cursor_has_edges(cursor) ? core_piece(edge->bytes, cursor->at, bytes) : 0;

    if (kept_bytes > 0 && CORE_UNLIKELY(call->mover) && call->mover->put)
        call->mover->put(call->mover, edge->block, cursor->at, in, kept_bytes);
    else if (kept_bytes > 0)
        shm_copy_result(core_edge_at(call->recv, edge) + cursor->at, in, kept_bytes, call->bytes);
    cursor->at += bytes;
}

CORE_INLINE void shm_read(struct shm_traffic *traffic, struct shm_cursor *cursor, int peer,
                          const char *in, size_t bytes)
{
    cursor->left_bytes -= bytes;
    if (CORE_UNLIKELY(cursor->is_bundle))
        *cursor = shm_read_bundle(traffic, *cursor, peer, in, bytes);
    else
        shm_read_block(traffic->call, cursor, in, bytes);
}
