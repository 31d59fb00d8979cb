/* Messages, bytes, steps and peers of each schedule, counted on up to 1,024 ranks, against theory.
 */
#include "sched/sched.h"
#include "tests/schedule/memory_link.h"
#include "tests/unit/unit.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

enum { RDMA_SMALL_BYTES = 16 << 10, BLOCK_BYTES = 8 };

static const int sizes[] = {2, 3, 4, 7, 8, 33, 100, 1024};

struct run {
    enum core_coll coll;
    size_t bytes;
    struct memory_counts most; /* of any rank */
};

static void run_rank(struct core_link *link, void *context)
{
    struct run *run = context;
    struct core_engine *engine;
    char *buffer = calloc(2, run->bytes + 1);
    struct core_call call = {
        .coll = run->coll,
        .root = link->size / 3,
        .send = run->coll == CORE_BCAST ? buffer : buffer + run->bytes,
        .recv = buffer,
        .bytes = run->bytes,
        .block_bytes = run->bytes / (size_t)link->size,
        .reduction =
            core_coll_reduces(run->coll) ? core_reduction_find(CORE_INT32, CORE_SUM) : NULL,
    };
    int status = sched_open(link, NULL, &engine);

    assert(buffer && status == CORE_OK);
    status = core_engine_run(engine, &call);
    assert(status == CORE_OK);

    const struct memory_counts *counts = memory_counts(link);

    run->most.messages = core_max(run->most.messages, counts->messages);
    run->most.frames = core_max(run->most.frames, counts->frames);
    run->most.bytes = core_max(run->most.bytes, counts->bytes);
    run->most.steps = core_max(run->most.steps, counts->steps);
    run->most.peers = core_max(run->most.peers, counts->peers);
    engine->ops->close(engine);
    free(buffer);
}

/* Turns the link's latency until the limits give the call this shape. False if none does. */
static bool count(enum core_coll coll, enum sched_shape shape, int size, size_t bytes,
                  struct memory_counts *out_most)
{
    struct memory_options options = {.tunings = {.size = size, .chunk_bytes = bytes, .inflight = 4},
                                     .pace = MEMORY_RENDEZVOUS};
    struct run run = {coll, bytes, {0}};

    while (sched_shape_for(sched_limits_for(&options.tunings, coll), bytes) != shape) {
        options.tunings.small_bytes += options.tunings.small_bytes / 8 + 1;
        if (options.tunings.small_bytes > CORE_MIB)
            return false;
    }
    memory_run(&options, run_rank, &run);
    *out_most = run.most;
    return true;
}

static size_t log2_up(int size)
{
    return (size_t)(32 - __builtin_clz((unsigned)size - 1));
}

static void trees_take_log_steps(void **state)
{
    static const enum core_coll colls[] = {CORE_BARRIER, CORE_BCAST, CORE_REDUCE, CORE_ALLREDUCE};

    (void)state;
    for (const int *size = sizes; size < sizes + CORE_LENGTH(sizes); size++) {
        for (const enum core_coll *coll = colls; coll < colls + CORE_LENGTH(colls); coll++) {
            size_t levels = log2_up(*size), bytes = *coll == CORE_BARRIER ? 0 : 8;
            size_t extra = *coll == CORE_ALLREDUCE && (*size & (*size - 1)) != 0;
            struct memory_counts most;

            assert_true(count(*coll, SCHED_SHAPE_TREE, *size, bytes, &most));
            assert_in_range(most.steps, levels - 1, levels + extra);
            assert_in_range(most.frames, 1, levels);
            assert_int_equal(most.messages, bytes > 0 ? most.frames : 0);
            assert_in_range(most.bytes, bytes, levels * bytes);
            assert_in_range(most.peers, 1, 2 * levels);
        }
    }
}

static void halving_takes_log_steps_and_the_fewest_bytes(void **state)
{
    static const enum core_coll colls[] = {CORE_ALLGATHER, CORE_REDUCE_SCATTER_BLOCK,
                                           CORE_ALLREDUCE, CORE_BCAST, CORE_REDUCE};

    (void)state;
    for (const int *size = sizes + 3; size < sizes + CORE_LENGTH(sizes); size++) {
        size_t levels = log2_up(*size), bytes = (size_t)*size * BLOCK_BYTES;
        struct memory_counts most;

        for (size_t i = 0; i < CORE_LENGTH(colls); i++) {
            size_t phases = i < 2 ? 1 : 2;

            if (!count(colls[i], SCHED_SHAPE_HALVING, *size, bytes, &most)) {
                assert_true(*size <= 8);
                continue;
            }
            /* A Bcast's length goes ahead of its data, but no rank waits for it to reach all. */
            size_t ahead = colls[i] == CORE_BCAST ? levels : 0;

            assert_in_range(most.steps, phases * levels - 1, phases * levels + ahead);
            assert_in_range(most.frames, levels, phases * levels + ahead);
            assert_in_range(most.messages, levels, phases * levels);
            if (colls[i] == CORE_REDUCE)
                assert_in_range(most.bytes, bytes - BLOCK_BYTES, bytes * 3 / 2);
            else
                assert_int_equal(most.bytes, phases * (bytes - BLOCK_BYTES));
        }
        assert_true(count(CORE_ALLTOALL, SCHED_SHAPE_HALVING, *size, bytes, &most));
        assert_int_equal(most.messages, levels);
        assert_in_range(most.bytes, bytes - BLOCK_BYTES, levels * bytes / 2);
    }
}

static void rings_take_the_fewest_bytes_and_log_frames(void **state)
{
    (void)state;
    for (const int *size = sizes; size < sizes + CORE_LENGTH(sizes); size++) {
        size_t hops = (size_t)*size - 1, bytes = (size_t)*size * BLOCK_BYTES;
        size_t levels = log2_up(*size);
        struct memory_counts most;

        assert_true(count(CORE_ALLREDUCE, SCHED_SHAPE_RING, *size, bytes, &most));
        assert_int_equal(most.messages, 2 * hops);
        assert_int_equal(most.steps, levels + 2 * hops);
        assert_int_equal(most.frames, levels);
        assert_int_equal(most.bytes, 2 * hops * BLOCK_BYTES);
        assert_in_range(most.peers, 1, 2 * levels);
        for (int reduces = 0; reduces < 2; reduces++) {
            assert_true(
                count(reduces ? CORE_REDUCE : CORE_BCAST, SCHED_SHAPE_RING, *size, 64, &most));
            assert_int_equal(most.bytes, 64);
            assert_in_range(most.frames, 1, reduces ? 1 : levels + 1);
        }
        if (*size <= 100) {
            assert_true(count(CORE_ALLTOALL, SCHED_SHAPE_RING, *size, bytes, &most));
            assert_int_equal(most.bytes, hops * BLOCK_BYTES);
        }
    }
}

/* Also prints, in KiB, the largest tree call and the largest call that is no ring. */
static void thresholds_suit_the_number_of_ranks(void **state)
{
    static const enum core_coll colls[] = {CORE_ALLREDUCE, CORE_BCAST, CORE_REDUCE, CORE_ALLGATHER};
    static const int listed[] = {2, 3, 4, 8, 16, 64, 256, 1024};
    size_t last_halving_bytes = 0;

    (void)state;
    for (const int *size = listed; size < listed + CORE_LENGTH(listed); size++) {
        struct core_link link = {.size = *size, .small_bytes = RDMA_SMALL_BYTES};
        struct sched_limits limits = sched_limits_for(&link, CORE_ALLREDUCE);
        char row[128];
        int length = snprintf(row, sizeof row, "| %d |", *size);

        assert_in_range(limits.tree_bytes, RDMA_SMALL_BYTES / 8, 8 * RDMA_SMALL_BYTES);
        assert_in_range(limits.halving_bytes, last_halving_bytes, 8 * CORE_MIB);
        last_halving_bytes = limits.halving_bytes;
        for (size_t i = 0; i < CORE_LENGTH(colls); i++) {
            limits = sched_limits_for(&link, colls[i]);
            length += snprintf(row + length, sizeof row - (size_t)length, " %zu, %zu |",
                               limits.tree_bytes / CORE_KIB,
                               core_max(limits.tree_bytes, limits.halving_bytes) / CORE_KIB);
        }
        print_message("# %s\n", row);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(trees_take_log_steps),
        cmocka_unit_test(halving_takes_log_steps_and_the_fewest_bytes),
        cmocka_unit_test(rings_take_the_fewest_bytes_and_log_frames),
        cmocka_unit_test(thresholds_suit_the_number_of_ranks),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
