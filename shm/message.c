#include "shm/message.h"

enum { WORD_BYTES = sizeof(size_t) };

struct shm_cursor shm_write_bundle(const struct shm_traffic *traffic, struct shm_cursor cursor,
                                   char *out, size_t bytes)
{
    for (const char *end = out + bytes; out < end;) {
        if (!cursor.is_in_block) {
            memcpy(out, &cursor.edge->bytes, WORD_BYTES);
            out += WORD_BYTES;
            cursor.at = 0;
        }

        size_t piece_bytes = core_min(cursor.edge->bytes - cursor.at, (size_t)(end - out));
        if (piece_bytes > 0)
            shm_write_block(traffic, &cursor, out, piece_bytes, false);
        out += core_round_up(piece_bytes, WORD_BYTES);
        cursor.is_in_block = cursor.at < cursor.edge->bytes;
        cursor.edge += !cursor.is_in_block;
    }
    return cursor;
}

struct shm_cursor shm_read_bundle(struct shm_traffic *traffic, struct shm_cursor cursor, int peer,
                                  const char *in, size_t bytes)
{
    for (const char *end = in + bytes; in < end;) {
        if (!cursor.is_in_block) {
            memcpy(&cursor.block_bytes, in, WORD_BYTES);
            in += WORD_BYTES;
            cursor.at = 0;
            shm_check_room(traffic, &cursor, peer, cursor.block_bytes);
        }

        size_t piece_bytes = core_min(cursor.block_bytes - cursor.at, (size_t)(end - in));
        shm_read_block(traffic->call, &cursor, in, piece_bytes);
        in += core_round_up(piece_bytes, WORD_BYTES);
        cursor.is_in_block = cursor.at < cursor.block_bytes;
        cursor.edge += !cursor.is_in_block && shm_cursor_has_edges(&cursor);
    }
    return cursor;
}

void shm_note_misfit(struct shm_traffic *traffic, int peer, size_t sent_bytes, size_t room_bytes)
{
    const struct shm_ring *ring = &traffic->shm->ring;

    traffic->misfit = core_edges_misfit(core_ledger_call_name(&ring->ledger),
                                        shm_region(ring, peer)->history.rank, sent_bytes,
                                        ring->ledger.history->rank, room_bytes);
}

void shm_note_loss(struct shm_traffic *traffic, int peer, uint16_t serial)
{
    const struct shm_ring *ring = &traffic->shm->ring;

    traffic->shm->serials[peer].read[traffic->call->coll] = serial;
    traffic->misfit = core_fail(CORE_ERR_TRUNCATED,
                                "ranks disagree: in an earlier %s, rank %d has sent a block, but "
                                "rank %d had no room for one",
                                core_ledger_call_name(&ring->ledger),
                                shm_region(ring, peer)->history.rank, ring->ledger.history->rank);
}
