/*
 * Bcast: the root streams through its kit's buffers, and does not wait for its receivers until it
 * has as many on loan as it may.
 *
 * The root's length counts. Programs that give the receivers a larger count are wrong by the
 * standard, but common, and work on stock MPI. So the first message holds the length: in its stamp
 * if the data fits the cell, and else in the parcel.
 */
#include "shm/state.h"

enum { LENGTH_IN_PARCEL = SHM_CELL_PAYLOAD_BYTES + 1 };

static bool write_chunk(struct shm_state *shm, const char *chunk, size_t bytes, size_t length)
{
    struct shm_ring *ring = &shm->ring;
    struct shm_step step = shm_begin(ring, core_max(bytes, SHM_CELL_PAYLOAD_BYTES + 1));
    char *payload = shm_claim(ring, &step);

    if (!payload)
        return false;
    shm_style_copy(&shm->style, payload, chunk, bytes);
    shm_own_cell(ring, &step)->parcel.whole_bytes = length;
    if (!shm_publish(ring, &step, SHM_EVERYONE, payload, bytes))
        return false;
    shm_finish(ring, &step);
    return true;
}

static bool read_chunk(struct shm_state *shm, const struct core_call *call, size_t at, size_t bytes)
{
    struct shm_step step = shm_begin(&shm->ring, core_max(bytes, SHM_CELL_PAYLOAD_BYTES + 1));
    const char *payload = shm_await(&shm->ring, &step, call->root);

    if (!payload)
        return false;
    shm_output(call, 0, 0, at, payload, core_piece(call->bytes, at, bytes));
    shm_finish(&shm->ring, &step);
    return true;
}

static bool move_chunk(struct shm_state *shm, const struct core_call *call, size_t at, size_t bytes,
                       size_t length)
{
    if (shm->ring.rank == call->root)
        return write_chunk(shm, shm_input(shm, call, 0, 0, at, bytes), bytes, length);
    return read_chunk(shm, call, at, bytes);
}

static void stream(struct shm_state *shm, const struct core_call *call, size_t length)
{
    int size = shm->ring.size;

    if (length > SHM_SMALL_BYTES && length / (size_t)size >= shm->single_min_bytes) {
        struct core_call whole = *call;

        whole.bytes = length;
        whole.recv = length <= call->bytes ? call->recv : NULL;
        if (!move_chunk(shm, call, 0, 0, length) || shm_single_run(shm, &whole))
            return;
    }
    /* Readers begin on one chunk while the root writes the next. */
    size_t chunk_bytes = length <= 4 * SHM_SLOT_BYTES ? SHM_SLOT_BYTES / 2 : SHM_SLOT_BYTES;
    for (size_t at = 0; at < length; at += chunk_bytes) {
        size_t bytes = core_min(length - at, chunk_bytes);

        if (!move_chunk(shm, call, at, bytes, length))
            return;
        if (bytes >= SHM_STREAM_MIN_BYTES)
            shm_stream_note(shm, call->root, (call->root + size / 2) % size, bytes);
    }
}

static int send(struct shm_state *shm, const struct core_call *call)
{
    struct shm_ring *ring = &shm->ring;

    ring->stamp |= core_min(call->bytes, LENGTH_IN_PARCEL);
    if (call->bytes > SHM_CELL_PAYLOAD_BYTES) {
        stream(shm, call, call->bytes);
        return ring->status;
    }

    struct shm_step step = shm_begin(ring, call->bytes);
    char *payload = shm_claim(ring, &step);
    if (!payload)
        return ring->status;
    shm_copy(payload, shm_input(shm, call, 0, 0, 0, call->bytes), call->bytes);
    shm_publish(ring, &step, SHM_EVERYONE, payload, call->bytes);
    shm_finish(ring, &step);
    return CORE_OK;
}

static int receive(struct shm_state *shm, const struct core_call *call)
{
    struct shm_ring *ring = &shm->ring;

    shm_stream_read_ahead(ring, call->root, ring->step + 1);

    const struct shm_cell *cell = shm_await_cell(ring, ring->step + 1, call->root);
    if (!cell)
        return ring->status;

    size_t length = (uint32_t)cell->stamp;
    ring->stamp |= length;
    if (CORE_UNLIKELY(cell->stamp != ring->stamp) && !shm_ring_tolerate(ring, cell, call->root))
        return ring->status;
    ring->ledger.news = shm_news_of(cell);
    if (length == LENGTH_IN_PARCEL) {
        length = cell->parcel.whole_bytes;
        stream(shm, call, length);
    } else {
        struct shm_step step = shm_begin(ring, 0);

        shm_output(call, 0, 0, 0, cell->payload, core_min(length, call->bytes));
        shm_finish(ring, &step);
    }
    return ring->status != CORE_OK ? ring->status
                                   : core_ledger_received(&ring->ledger, call->bytes, length);
}

int shm_bcast(struct shm_state *shm, const struct core_call *call)
{
    return shm->ring.rank == call->root ? send(shm, call) : receive(shm, call);
}
