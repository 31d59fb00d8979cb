/*
 * A letter is a message whose writer does not wait for its reader. It lies in the writer's cell for
 * the step (shm/ring.h), or in a buffer on loan for it. The cell has a directory of the letters, or
 * says where that is; its stamp has their number. Only a letter's data is ever spilt, since a
 * writer does not know who will look at its cell.
 */
#pragma once

#include "shm/message.h"

/* In the order of their readers. */
struct shm_letter {
    uint16_t reader, serial;
    uint16_t bytes;
    bool is_bundle;
    ptrdiff_t offset_bytes; /* from the cell; 0 if it is spilt */
};

_Static_assert(SHM_SLOT_BYTES <= UINT16_MAX, "a letter may fill a slot");

enum {
    SHM_CELL_LETTERS = SHM_CELL_PAYLOAD_BYTES / sizeof(struct shm_letter),
    SHM_LETTERS_ON_LOAN = 1 << 16, /* in the stamp, above their number */
};

/* A writer's work on one step. */
struct shm_desk {
    struct shm_cell *cell;
    struct shm_letter *letters; /* NULL until the first */
    unsigned count;
    size_t most;
    bool has_loans;
    char *room, *room_end;
};

/* NULL if there is none without a wait. It may be the spillway. */
CORE_INLINE char *shm_desk_room(struct shm_ring *ring, struct shm_desk *desk, size_t bytes)
{
    char *room = desk->room;

    if (bytes > (size_t)(desk->room_end - room)) {
        enum shm_size size = bytes <= SHM_SMALL_BYTES ? SHM_SMALL : SHM_SLOT;

        if (!(room = shm_renew(ring, size)) && !(room = shm_try_buffer(ring, size)))
            return NULL;
        if (CORE_UNLIKELY(room == ring->kit->spillway->payload))
            return room;
        desk->room_end = room + (size == SHM_SMALL ? SHM_SMALL_BYTES : SHM_SLOT_BYTES);
        desk->has_loans = true;
    }
    desk->room = room + (desk->has_loans ? core_round_up(bytes, SHM_LINE_BYTES)
                                         : core_round_up(bytes, sizeof(size_t)));
    return room;
}

/* False on failure. */
CORE_INLINE bool shm_desk_open(struct shm_ring *ring, struct shm_desk *out_desk)
{
    if (CORE_UNLIKELY(ring->step > ring->writable_until) && !shm_find_cells(ring, false))
        return false;

    struct shm_cell *cell = &ring->cells[ring->step % SHM_CELLS];
    *out_desk = (struct shm_desk){cell, .room = cell->payload,
                                  .room_end = cell->payload + sizeof cell->payload};
    return true;
}

/* In a full arena, the directory has as many places as fit the cell. */
CORE_INLINE void shm_desk_begin_directory(struct shm_ring *ring, struct shm_desk *desk, size_t most)
{
    char *room = shm_desk_room(ring, desk, most * sizeof *desk->letters);

    if (CORE_UNLIKELY(!room || room == ring->kit->spillway->payload)) {
        most = SHM_CELL_LETTERS;
        room = desk->room;
        desk->room += most * sizeof *desk->letters;
    }
    desk->letters = (struct shm_letter *)room;
    desk->most = most;
}

/* False if the message has to go another way. At most `most` letters are still to be written. */
CORE_INLINE bool shm_desk_write(const struct shm_traffic *traffic, struct shm_desk *desk,
                                size_t most, int peer, struct shm_cursor *cursor)
{
    struct shm_ring *ring = &traffic->shm->ring;
    size_t bytes = cursor->left_bytes;
    char *room;

    if (bytes > SHM_SLOT_BYTES)
        return false;
    if (!desk->letters)
        shm_desk_begin_directory(ring, desk, most);
    if (desk->count == desk->most || !(room = shm_desk_room(ring, desk, bytes)))
        return false;
    shm_write(traffic, cursor, room, bytes, true);
    if (CORE_UNLIKELY(room == ring->kit->spillway->payload)) {
        shm_spill(ring, peer, room, bytes);
        room = (char *)desk->cell;
    }
    desk->letters[desk->count++] =
        (struct shm_letter){(uint16_t)peer, traffic->shm->serials[peer].sent[traffic->call->coll]++,
                            (uint16_t)bytes, cursor->is_bundle, room - (char *)desk->cell};
    return true;
}

CORE_INLINE void shm_desk_close(struct shm_ring *ring, const struct shm_desk *desk)
{
    struct shm_cell *cell = desk->cell;
    bool has_parcel = desk->count > 0 && (char *)desk->letters != cell->payload;

    if (has_parcel)
        cell->parcel.offset_bytes = (size_t)((char *)desk->letters - ring->base);
    shm_set_detail(ring, desk->count | (desk->has_loans ? SHM_LETTERS_ON_LOAN : 0U));
    shm_seal(ring, cell, ring->step, has_parcel);
    shm_claim_coming_cell(ring, ring->step,
                          !desk->has_loans && desk->room > cell->payload + SHM_LINE_PAYLOAD_BYTES);
}

/* This rank's letter, if the cell has one. Where all ranks have one, the first guess is next to it.
 */
CORE_INLINE const struct shm_letter *shm_find_letter(const struct shm_ring *ring,
                                                     const struct shm_cell *cell)
{
    unsigned count = (uint16_t)cell->stamp;
    unsigned index =
        count > SHM_CELL_LETTERS ? count * (unsigned)ring->rank / (unsigned)ring->size : 0;
    const struct shm_letter *letters =
        (const void *)(shm_has_parcel(cell) ? ring->base + cell->parcel.offset_bytes
                                            : cell->payload);

    while (index > 0 && letters[index].reader > ring->rank)
        index--;
    while (index < count && letters[index].reader < ring->rank)
        index++;
    return index < count && letters[index].reader == ring->rank ? &letters[index] : NULL;
}

CORE_INLINE void shm_read_letter(struct shm_traffic *traffic, struct shm_cursor *cursor, int peer,
                                 const struct shm_cell *cell, const struct shm_letter *letter)
{
    struct shm_ring *ring = &traffic->shm->ring;
    const char *data = (const char *)cell + letter->offset_bytes;

    if (CORE_UNLIKELY(letter->offset_bytes == 0)) {
        data = ring->kit->spillway->payload;
        if (!shm_unspill(ring, peer, ring->kit->spillway->payload, letter->bytes))
            return;
    }
    shm_begin_reading(traffic, cursor, peer, letter->bytes, letter->is_bundle, letter->serial);
    traffic->shm->serials[peer].read[traffic->call->coll]++;
    shm_read(traffic, cursor, peer, data, letter->bytes);
}
