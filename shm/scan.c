/*
 * Scan and Exscan, in rank order. Ranks form runs. The last of a run publishes its result, and the
 * others their inputs; a rank reads the end of the run before, and its own run so far. So no rank
 * waits for a later one. Short calls have long runs, and long ones make a pipelined chain.
 */
#include "shm/state.h"

enum { SHORT_BYTES = 512 };

/* Of the ranks before this one; NULL on failure. */
CORE_INLINE const char *fold_earlier(struct shm_ring *ring, const struct core_call *call,
                                     const struct shm_step *step, int first)
{
    const char *left = NULL;

    for (int rank = first + 1; rank < ring->rank; rank++)
        shm_prefetch(ring, step, rank);
    for (int rank = first; rank < ring->rank; rank++) {
        const char *value = shm_await(ring, step, rank);

        if (!value)
            return NULL;
        if (left)
            core_reduce(call->reduction, ring->kit->partial, left, value, step->bytes);
        left = left ? ring->kit->partial : value;
    }
    return left;
}

/* Publishes `left` op `input`, or without `left` the input. */
CORE_INLINE bool pass_on(struct shm_state *shm, const struct core_call *call,
                         const struct shm_step *step, int last_reader, const char *left,
                         const char *input)
{
    struct shm_ring *ring = &shm->ring;

    if (ring->rank == ring->size - 1)
        return true;

    char *payload = shm_claim(ring, step);
    if (!payload)
        return false;
    if (left)
        core_reduce(call->reduction, payload, left, input, step->bytes);
    else
        shm_style_copy(&shm->style, payload, input, step->bytes);
    return shm_publish(ring, step, SHM_UP_TO(last_reader), payload, step->bytes);
}

CORE_INLINE bool scan_chunk(struct shm_state *shm, const struct core_call *call,
                            const struct shm_step *step, size_t at, int run)
{
    struct shm_ring *ring = &shm->ring;
    int rank = ring->rank, start = rank & -run, last_reader = (rank + 1) | (run - 1);
    bool ends_run = rank > 0 && rank == start + run - 1, is_inclusive = call->coll == CORE_SCAN;
    const char *input = (const char *)call->send + at;

    if (!ends_run && !pass_on(shm, call, step, last_reader, NULL, input))
        return false;
    if (rank == 0) {
        if (is_inclusive && call->recv != call->send)
            shm_copy_result((char *)call->recv + at, input, step->bytes, call->bytes);
        return true;
    }

    const char *left = fold_earlier(ring, call, step, start > 0 ? start - 1 : 0);
    char *out = (char *)call->recv + at;
    if (!left)
        return false;
    if (is_inclusive) {
        core_reduce(call->reduction, out, left, input, step->bytes);
        return !ends_run || pass_on(shm, call, step, last_reader, NULL, out);
    }
    if (ends_run && !pass_on(shm, call, step, last_reader, left, input))
        return false;
    shm_copy_result(out, left, step->bytes, call->bytes);
    return true;
}

int shm_scan(struct shm_state *shm, const struct core_call *call)
{
    struct shm_ring *ring = &shm->ring;
    int run = call->bytes <= SHORT_BYTES ? SHM_RADIX : 1;
    size_t limit = call->bytes;

    if (limit > SHM_SLOT_BYTES)
        limit = shm_whole_limit(SHM_SLOT_BYTES, call->reduction->element_bytes);
    if (ring->rank > 0)
        shm_stream_read_ahead(ring, ring->rank - 1, ring->step + 1);
    for (size_t at = 0; at < call->bytes; at += limit) {
        struct shm_step step = shm_begin(ring, core_min(call->bytes - at, limit));

        if (!scan_chunk(shm, call, &step, at, run))
            break;
        shm_finish(ring, &step);
        if (step.bytes >= SHM_STREAM_MIN_BYTES)
            shm_stream_note(shm, 0, 1, step.bytes);
    }
    return ring->status;
}
