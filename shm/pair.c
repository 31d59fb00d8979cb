/* Two ranks. What is a step of the ring for more ranks is an exchange here, which costs less. */
#include "shm/state.h"

/* Past this the peer is still writing when this rank first looks, and reading on a guess would take
 * the lines from under it. */
#define GUESS_MAX_BYTES CORE_KIB

CORE_INLINE const char *swap(struct shm_ring *ring, const void *data, size_t bytes,
                             size_t their_bytes)
{
    int peer = 1 - ring->rank;

    shm_exchange_begin(ring, core_max(bytes, their_bytes));
    shm_post(ring, peer, data, bytes);
    if (their_bytes > GUESS_MAX_BYTES)
        ring->peers[peer].coming = NULL;

    const char *theirs = shm_collect(ring, peer, their_bytes);
    /* The next message goes into the same lines. */
    if (theirs && ring->swaps_boxes && their_bytes <= GUESS_MAX_BYTES)
        for (size_t at = 0; at < their_bytes; at += SHM_LINE_BYTES)
            shm_prefetch_for_writing(theirs + at);
    return theirs;
}

/* Rank 0's value is always on the left. */
CORE_INLINE void combine(const struct shm_ring *ring, const struct core_call *call, void *out,
                         const char *mine, const char *theirs, size_t bytes)
{
    core_reduce(call->reduction, out, ring->rank ? theirs : mine, ring->rank ? mine : theirs,
                bytes);
}

int shm_pair_barrier(struct shm_state *shm, const struct core_call *call)
{
    (void)call;
    swap(&shm->ring, NULL, 0, 0);
    return shm->ring.status;
}

static __attribute__((noinline)) int allreduce_halves(struct shm_state *shm,
                                                      const struct core_call *call)
{
    struct shm_ring *ring = &shm->ring;
    size_t element_bytes = call->reduction->element_bytes,
           limit = shm_whole_limit(ring->box_bytes, element_bytes);
    int rank = ring->rank, peer = 1 - rank;

    for (size_t at = 0; at < call->bytes; at += 2 * limit) {
        size_t bytes = core_min(call->bytes - at, 2 * limit);
        size_t first =
            core_min(core_min(core_round_up(bytes - bytes / 2, 8 * element_bytes), limit), bytes);
        const size_t sizes[] = {first, bytes - first}, starts[] = {at, at + first};
        const char *send = call->send;
        char *recv = call->recv,
             *half = (char *)swap(ring, send + starts[peer], sizes[peer], sizes[rank]);

        if (!half)
            break;
        /* The box that brought the peer's input takes the result back. */
        combine(ring, call, half, send + starts[rank], half, sizes[rank]);
        shm_copy_result(recv + starts[rank], half, sizes[rank], call->bytes);
        shm_exchange_begin(ring, first);
        if (CORE_LIKELY(ring->swaps_boxes))
            shm_post_written(ring, peer, sizes[rank]);
        else
            shm_post(ring, peer, recv + starts[rank], sizes[rank]);
        if (!(half = shm_collect(ring, peer, sizes[peer])))
            break;
        shm_copy_result(recv + starts[peer], half, sizes[peer], call->bytes);
    }
    return ring->status;
}

CORE_INLINE int allreduce_whole(struct shm_state *shm, const struct core_call *call, size_t bytes)
{
    const char *theirs = swap(&shm->ring, call->send, bytes, bytes);

    if (theirs)
        combine(&shm->ring, call, call->recv, call->send, theirs, bytes);
    return shm->ring.status;
}

/* Apart, so that a call that fits a cell saves few registers. */
static __attribute__((noinline)) int allreduce_in_boxes(struct shm_state *shm,
                                                        const struct core_call *call)
{
    return call->bytes > SHM_SLOT_BYTES ? allreduce_halves(shm, call)
                                        : allreduce_whole(shm, call, call->bytes);
}

int shm_pair_allreduce(struct shm_state *shm, const struct core_call *call)
{
    return call->bytes <= SHM_CELL_PAYLOAD_BYTES ? allreduce_whole(shm, call, call->bytes)
                                                 : allreduce_in_boxes(shm, call);
}

int shm_pair_reduce_scatter_block(struct shm_state *shm, const struct core_call *call)
{
    size_t bytes = call->block_bytes, own_at = shm->ring.rank ? bytes : 0;

    if (bytes > SHM_SLOT_BYTES)
        return shm_reduce_scatter(shm, call);

    const char *send = call->send, *theirs = swap(&shm->ring, send + bytes - own_at, bytes, bytes);
    if (theirs)
        combine(&shm->ring, call, call->recv, send + own_at, theirs, bytes);
    return shm->ring.status;
}

int shm_pair_allgather(struct shm_state *shm, const struct core_call *call)
{
    struct shm_ring *ring = &shm->ring;
    int peer = 1 - ring->rank;
    struct core_block own = core_call_block(call, ring->rank), other = core_call_block(call, peer);
    size_t largest = core_max(own.bytes, other.bytes);
    int status;

    if (shm_compares_apart(shm, call, largest) && (status = shm_compare_in_boxes(ring)) != CORE_OK)
        return status;
    if (shm_ran_single(shm, call, largest))
        return ring->status;

    size_t done = shm_move_if_long(shm, call, core_min(own.bytes, other.bytes), 0);
    for (size_t at = done; at < largest; at += ring->box_bytes) {
        size_t own_bytes = core_piece(own.bytes, at, ring->box_bytes);
        size_t other_bytes = core_piece(other.bytes, at, ring->box_bytes);
        const char *send = shm_input(shm, call, ring->rank, 0, at, own_bytes), *theirs;

        shm_exchange_begin(ring, core_max(own_bytes, other_bytes));
        shm_post(ring, peer, send, own_bytes);
        if (!shm_is_in_place(call, own.offset_bytes))
            shm_output(call, ring->rank, own.offset_bytes, at, send, own_bytes);
        if (!(theirs = shm_collect(ring, peer, other_bytes)))
            break;
        if (core_ledger_has_dissent(&ring->ledger))
            return CORE_ERR_LENGTHS;
        shm_output(call, peer, other.offset_bytes, at, theirs, other_bytes);
    }
    return ring->status;
}

/* One rank streams its input while the root reduces it. */
int shm_pair_reduce(struct shm_state *shm, const struct core_call *call)
{
    struct shm_ring *ring = &shm->ring;
    int writer = 1 - call->root;
    size_t limit = call->bytes <= SHM_SLOT_BYTES
                       ? call->bytes
                       : shm_whole_limit(SHM_SLOT_BYTES, call->reduction->element_bytes);

    if (ring->rank != writer)
        shm_stream_read_ahead(ring, writer, ring->step + 1);
    for (size_t at = 0; at < call->bytes; at += limit) {
        struct shm_step step = shm_begin(ring, core_min(call->bytes - at, limit));
        const char *send = (const char *)call->send + at;

        if (ring->rank == writer) {
            char *payload = shm_claim(ring, &step);

            if (!payload)
                break;
            shm_style_copy(&shm->style, payload, send, step.bytes);
            if (!shm_publish(ring, &step, call->root, payload, step.bytes))
                break;
        } else {
            const char *theirs = shm_await(ring, &step, writer);

            if (!theirs)
                break;
            combine(ring, call, (char *)call->recv + at, send, theirs, step.bytes);
        }
        shm_finish(ring, &step);
        if (step.bytes >= SHM_STREAM_MIN_BYTES)
            shm_stream_note(shm, writer, call->root, step.bytes);
    }
    return ring->status;
}
