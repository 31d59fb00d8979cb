/* Gathers, scatters and all-to-alls of pg.h, drawn from a seed, against results worked out here.
 * The includer defines REQUIRE and OK. */
#pragma once

#include <pg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum blocks_call {
    BLOCKS_GATHER,
    BLOCKS_GATHERV,
    BLOCKS_SCATTER,
    BLOCKS_SCATTERV,
    BLOCKS_ALL_TO_ALL,
    BLOCKS_ALL_TO_ALLV,
    BLOCKS_CALL_COUNT
};

/* Puts a buffer in another kind of memory for the call, and then brings it back. */
struct blocks_memory {
    char *(*lend)(char *image, size_t bytes, uint64_t draw);
    void (*take_back)(char *image, char *copy, size_t bytes, uint64_t draw);
};

/* Equal on all ranks, but for `rank`. */
struct blocks_trial {
    enum blocks_call call;
    size_t count; /* of each block, or of the largest */
    uint64_t seed;
    int rank, size, root;
    DATATYPE type;
    size_t element_bytes;
    bool is_uneven, is_mutual;
};

/* One of a rank's two buffers. */
struct blocks_side {
    size_t *counts, *offsets;
    bool is_back_to_back;
    size_t bytes;
    char *image, *expected;
};

enum { BLOCKS_MARGIN_BYTES = 17, BLOCKS_BLANK = 0xa5 };

static inline uint64_t blocks_draw(const struct blocks_trial *trial, int topic, int a, int b)
{
    uint64_t key = ((trial->seed * 31 + (uint64_t)topic) * 1021 + (uint64_t)a) * 1021 + (uint64_t)b;

    key *= 0x9e3779b97f4a7c15U;
    key = (key ^ key >> 31) * 0xd6e8feb86659fd93U;
    return key >> 24;
}

static inline bool blocks_sends(const struct blocks_trial *trial, int from, int to)
{
    if (trial->call <= BLOCKS_GATHERV)
        return to == trial->root;
    return trial->call >= BLOCKS_ALL_TO_ALL || from == trial->root;
}

static inline size_t blocks_count(const struct blocks_trial *trial, int from, int to)
{
    uint64_t draw = trial->is_mutual && from > to ? blocks_draw(trial, 0, to, from)
                                                  : blocks_draw(trial, 0, from, to);

    if (!blocks_sends(trial, from, to))
        return 0;
    if (!trial->is_uneven || draw % 4 == 1)
        return trial->count;
    return draw % 4 == 0 ? 0 : draw / 4 % (trial->count + 1);
}

/* Blocks with offsets have gaps between them, and lie in another order on each rank. */
static inline struct blocks_side blocks_lay_out(const struct blocks_trial *trial, bool is_send,
                                                bool has_lists)
{
    uint64_t draw = blocks_draw(trial, 1, trial->rank, is_send);
    size_t size = (size_t)trial->size, end = 0;
    struct blocks_side side = {calloc(size, sizeof(size_t)), calloc(size, sizeof(size_t)),
                               .is_back_to_back = !has_lists || draw % 3 == 0};

    REQUIRE(side.counts && side.offsets);
    for (size_t i = 0; i < size; i++) {
        int peer = (int)(side.is_back_to_back ? i : (size - i + draw / 3) % size);

        side.counts[peer] = is_send ? blocks_count(trial, trial->rank, peer)
                                    : blocks_count(trial, peer, trial->rank);
        end += side.is_back_to_back ? 0 : (draw / 64 + i) % 3;
        side.offsets[peer] = end;
        end += side.counts[peer];
    }
    side.bytes = end * trial->element_bytes + 2 * BLOCKS_MARGIN_BYTES;
    side.image = malloc(side.bytes);
    side.expected = malloc(side.bytes);
    REQUIRE(side.image && side.expected);
    memset(side.image, BLOCKS_BLANK, side.bytes);
    return side;
}

static inline size_t blocks_at(const struct blocks_trial *trial, const struct blocks_side *side,
                               int peer)
{
    return BLOCKS_MARGIN_BYTES + side->offsets[peer] * trial->element_bytes;
}

static inline void blocks_fill(const struct blocks_trial *trial, char *out, int from, int to)
{
    uint64_t state = blocks_draw(trial, 2, from, to);

    for (size_t left = blocks_count(trial, from, to) * trial->element_bytes; left > 0; left--) {
        state = state * 6364136223846793005U + 1;
        *out++ = (char)(state >> 56);
    }
}

#define BLOCKS_CALL(name, ...)                                      \
    (request ? pg_group_##name##_async(group, __VA_ARGS__, request) \
             : pg_group_##name(group, __VA_ARGS__))

/* What counts only at the root is rubbish elsewhere. */
static inline int blocks_call(pg_group *group, const struct blocks_trial *trial, const char *send,
                              const struct blocks_side *sends, char *recv,
                              const struct blocks_side *recvs, pg_request **request)
{
    void *rubbish = (void *)(uintptr_t)8;
    bool is_root = trial->rank == trial->root;
    const size_t *send_offsets = sends->is_back_to_back ? NULL : sends->offsets;
    const size_t *recv_offsets = recvs->is_back_to_back ? NULL : recvs->offsets;

    switch (trial->call) {
    case BLOCKS_GATHER:
        return BLOCKS_CALL(gather, send, is_root ? recv : rubbish, trial->count, trial->type,
                           trial->root);
    case BLOCKS_GATHERV:
        return BLOCKS_CALL(gatherv, send, sends->counts[trial->root], is_root ? recv : rubbish,
                           is_root ? recvs->counts : rubbish, is_root ? recv_offsets : rubbish,
                           trial->type, trial->root);
    case BLOCKS_SCATTER:
        return BLOCKS_CALL(scatter, is_root ? send : rubbish, recv, trial->count, trial->type,
                           trial->root);
    case BLOCKS_SCATTERV:
        return BLOCKS_CALL(scatterv, is_root ? send : rubbish, is_root ? sends->counts : rubbish,
                           is_root ? send_offsets : rubbish, recv, recvs->counts[trial->root],
                           trial->type, trial->root);
    case BLOCKS_ALL_TO_ALL:
        return BLOCKS_CALL(all_to_all, send, recv, trial->count, trial->type);
    default:
        return BLOCKS_CALL(all_to_allv, send, sends->counts, send_offsets, recv, recvs->counts,
                           recv_offsets, trial->type);
    }
}

static inline void blocks_drop_lists(struct blocks_side *side, int size)
{
    memset(side->counts, 0xff, (size_t)size * sizeof(size_t));
    memset(side->offsets, 0xff, (size_t)size * sizeof(size_t));
    free(side->counts);
    free(side->offsets);
}

static inline void blocks_judge(const struct blocks_trial *trial, struct blocks_side *side)
{
    if (memcmp(side->image, side->expected, side->bytes) != 0) {
        fprintf(stderr, "rank %d: call %d, count %zu, seed %zu: a buffer is wrong\n", trial->rank,
                trial->call, trial->count, (size_t)trial->seed);
        exit(2);
    }
    free(side->image);
    free(side->expected);
}

/* In place, the large buffer is also the small one, which is given as its start or as its part. */
static inline void blocks_run(pg_group *group, const struct blocks_trial *trial,
                              const struct blocks_memory *memory)
{
    int rank = trial->rank;
    bool gathers = trial->call <= BLOCKS_GATHERV, is_rooted = trial->call < BLOCKS_ALL_TO_ALL;
    uint64_t form = blocks_draw(trial, 3, rank, 0);
    bool is_in_place = form % 2 && (is_rooted ? rank == trial->root : trial->is_mutual);
    struct blocks_side sides[] = {
        blocks_lay_out(trial, true, trial->is_uneven && !gathers),
        blocks_lay_out(trial, false, trial->is_uneven && (gathers || !is_rooted))};
    struct blocks_side *in = &sides[is_in_place && gathers], *out = is_in_place ? in : &sides[1];
    size_t start =
        is_in_place && is_rooted && form / 2 % 2 ? blocks_at(trial, in, rank) : BLOCKS_MARGIN_BYTES;
    pg_request *request = NULL;
    char *copies[2];

    for (int peer = 0; peer < trial->size; peer++)
        blocks_fill(trial, in->image + blocks_at(trial, in, peer), rank, peer);
    for (int i = 0; i < 2; i++) {
        memcpy(sides[i].expected, sides[i].image, sides[i].bytes);
        copies[i] = memory ? memory->lend(sides[i].image, sides[i].bytes, form >> (4 + 4 * i))
                           : sides[i].image;
    }
    for (int peer = 0; peer < trial->size; peer++)
        blocks_fill(trial, out->expected + blocks_at(trial, out, peer), peer, rank);

    OK(blocks_call(group, trial, copies[in - sides] + (gathers ? start : BLOCKS_MARGIN_BYTES), in,
                   copies[out - sides] + (gathers ? BLOCKS_MARGIN_BYTES : start), out,
                   blocks_draw(trial, 4, 0, 0) % 3 ? NULL : &request));
    for (int i = 0; i < 2; i++)
        blocks_drop_lists(&sides[i], trial->size);
    OK(pg_request_wait(&request));
    for (int i = 0; i < 2; i++) {
        if (memory)
            memory->take_back(sides[i].image, copies[i], sides[i].bytes, form >> (4 + 4 * i));
        blocks_judge(trial, &sides[i]);
    }
}

/* Each of the six, `rounds` times. `memory` is NULL for the host's. */
static inline void blocks_try(pg_group *group, size_t count, int rounds,
                              const struct blocks_memory *memory)
{
    static const DATATYPE types[] = {DT_UINT8, DT_BFLOAT16, DT_FLOAT, DT_INT64};
    static uint64_t seed;

    for (int i = 0; i < rounds * BLOCKS_CALL_COUNT; i++) {
        struct blocks_trial trial = {i % BLOCKS_CALL_COUNT, count, ++seed, .is_uneven = i % 2};

        OK(pg_group_rank(group, &trial.rank));
        OK(pg_group_size(group, &trial.size));
        trial.root = (int)(blocks_draw(&trial, 5, 0, 0) % (uint64_t)trial.size);
        /* The first round has the longest blocks, and may be in place. */
        trial.type = types[i < BLOCKS_CALL_COUNT ? 3 : blocks_draw(&trial, 6, 0, 0) % 4];
        trial.is_mutual = !trial.is_uneven || i / BLOCKS_CALL_COUNT % 2 == 0;
        OK(pg_type_size(trial.type, &trial.element_bytes));
        blocks_run(group, &trial, memory);
    }
}
