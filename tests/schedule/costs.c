/* Messages, bytes, steps and peers of each schedule, counted on up to 1,024 ranks, against theory.
 */
#include "tests/schedule/memory_link.h"
#include "tests/unit/unit.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

enum { RDMA_SMALL_BYTES = 16 << 10, TCP_SMALL_BYTES = 64 << 10, BLOCK_BYTES = 8 };

static const int sizes[] = {2, 3, 4, 5, 6, 7, 8, 16, 32, 33, 100, 1024};

struct run {
    enum core_coll coll;
    size_t bytes;
    struct sched_limits limits;
    struct memory_counts most; /* of any rank */
};

static void run_rank(struct core_link *link, void *context)
{
    struct run *run = context;
    struct core_engine *engine = memory_open(link, &run->limits);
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

    assert(buffer);

    int status = core_engine_run(engine, &call);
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

static struct memory_counts count(enum core_coll coll, enum sched_shape shape, int size,
                                  size_t bytes)
{
    struct memory_options options = {
        .tunings = {.size = size, .small_bytes = 64, .chunk_bytes = bytes, .inflight = 4},
        .pace = MEMORY_RENDEZVOUS};
    struct run run = {.coll = coll,
                      .bytes = bytes,
                      .limits = {.tree_bytes = shape == SCHED_SHAPE_TREE ? SIZE_MAX : 0,
                                 .halving_bytes = shape == SCHED_SHAPE_HALVING ? SIZE_MAX : 0}};

    memory_run(&options, run_rank, &run);
    return run.most;
}

/* The rounds in which so many ranks all hear of each other, and a rank's messages in them. */
struct theory {
    size_t rounds, legs;
};

static struct theory theory_of(int size, size_t radix)
{
    struct theory theory = {0};

    /* One round of three does the work of two rounds of two. */
    if (radix == 2 && (size == 3 || size == 5 || size == 6))
        return (struct theory){size == 3 ? 1 : 2, size == 3 ? 2 : 3};
    for (size_t left = (size_t)size; left > 1; left = core_div_up(left, radix)) {
        theory.rounds++;
        theory.legs += core_min(left, radix) - 1;
    }
    return theory;
}

static size_t radix_of(int size)
{
    return size > 8 ? 4 : 2;
}

static void trees_take_log_steps(void **state)
{
    static const enum core_coll colls[] = {CORE_BARRIER, CORE_BCAST, CORE_REDUCE, CORE_ALLREDUCE};

    (void)state;
    for (const int *size = sizes; size < sizes + CORE_LENGTH(sizes); size++) {
        for (const enum core_coll *coll = colls; coll < colls + CORE_LENGTH(colls); coll++) {
            struct theory theory = theory_of(*size, *coll == CORE_REDUCE ? 2 : radix_of(*size));
            size_t bytes = *coll == CORE_BARRIER ? 0 : 8;
            size_t extra = *coll == CORE_ALLREDUCE && (*size & (*size - 1)) != 0;
            struct memory_counts most = count(*coll, SCHED_SHAPE_TREE, *size, bytes);

            assert_in_range(most.steps, theory.rounds - 1, theory.rounds + 2 * extra);
            assert_in_range(most.frames, 1, theory.legs);
            assert_int_equal(most.messages, bytes > 0 ? most.frames : 0);
            assert_in_range(most.bytes, bytes, theory.legs * bytes);
            /* What an RDMA link must budget for. */
            assert_in_range(most.peers, 1, 2 * theory_of(*size, radix_of(*size)).legs);
        }
    }
}

static void halving_takes_log_steps_and_the_fewest_bytes(void **state)
{
    static const enum core_coll colls[] = {CORE_ALLGATHER, CORE_REDUCE_SCATTER_BLOCK,
                                           CORE_ALLREDUCE, CORE_BCAST};

    (void)state;
    for (const int *size = sizes; size < sizes + CORE_LENGTH(sizes); size++) {
        struct theory theory = theory_of(*size, radix_of(*size));
        size_t bytes = (size_t)*size * BLOCK_BYTES;
        struct memory_counts most;

        for (size_t i = 0; i < CORE_LENGTH(colls); i++) {
            size_t phases = i < 2 ? 1 : 2;

            most = count(colls[i], SCHED_SHAPE_HALVING, *size, bytes);
            assert_in_range(most.steps, phases * theory.rounds - 1, phases * theory.rounds);
            assert_int_equal(most.frames, (colls[i] == CORE_BCAST ? 2 : 1) * theory.legs);
            assert_int_equal(most.messages, phases * theory.legs);
            assert_int_equal(most.bytes, phases * (bytes - BLOCK_BYTES));
        }
        most = count(CORE_REDUCE, SCHED_SHAPE_HALVING, *size, bytes);
        assert_in_range(most.steps, theory.rounds, theory.rounds + theory_of(*size, 2).rounds);
        assert_in_range(most.bytes, bytes - BLOCK_BYTES, bytes * 3 / 2);
        most = count(CORE_ALLTOALL, SCHED_SHAPE_HALVING, *size, bytes);
        assert_int_equal(most.messages, theory.legs);
        assert_in_range(most.bytes, bytes - BLOCK_BYTES, theory.rounds * bytes);
    }
}

static void rings_take_the_fewest_bytes_and_log_frames(void **state)
{
    (void)state;
    for (const int *size = sizes; size < sizes + CORE_LENGTH(sizes); size++) {
        struct theory theory = theory_of(*size, radix_of(*size));
        size_t hops = (size_t)*size - 1, bytes = (size_t)*size * BLOCK_BYTES;
        struct memory_counts most = count(CORE_ALLREDUCE, SCHED_SHAPE_RING, *size, bytes);

        assert_int_equal(most.messages, 2 * hops);
        assert_int_equal(most.steps, theory.rounds + 2 * hops);
        assert_int_equal(most.frames, theory.legs);
        assert_int_equal(most.bytes, 2 * hops * BLOCK_BYTES);
        for (int reduces = 0; reduces < 2; reduces++) {
            most = count(reduces ? CORE_REDUCE : CORE_BCAST, SCHED_SHAPE_RING, *size, 64);
            assert_int_equal(most.bytes, 64);
            assert_in_range(most.frames, 1, reduces ? 1 : theory.legs + 1);
        }
        if (*size <= 100)
            assert_int_equal(count(CORE_ALLTOALL, SCHED_SHAPE_RING, *size, bytes).bytes,
                             hops * BLOCK_BYTES);
    }
}

static void a_sums_limits_do_not_depend_on_the_link(void **state)
{
    (void)state;
    for (int size = 3; size <= 1024; size++) {
        for (enum core_coll coll = 0; coll < CORE_COLL_COUNT; coll++) {
            struct core_link rdma = {.size = size, .small_bytes = RDMA_SMALL_BYTES};
            struct core_link tcp = {.size = size, .small_bytes = TCP_SMALL_BYTES};
            struct sched_limits limits[] = {sched_limits_for(&rdma, coll),
                                            sched_limits_for(&tcp, coll)};

            if (core_coll_reduces(coll))
                assert_memory_equal(&limits[0], &limits[1], sizeof *limits);
        }
    }
}

static void small_calls_with_a_root_take_the_tree(void **state)
{
    (void)state;
    for (int size = 2; size <= 1024; size++) {
        struct core_link link = {.size = size, .small_bytes = RDMA_SMALL_BYTES};

        assert_true(sched_limits_for(&link, CORE_BCAST).tree_bytes > CORE_EAGER_BYTES);
        assert_true(sched_limits_for(&link, CORE_REDUCE).tree_bytes >= CORE_EAGER_BYTES);
    }
}

/* Also prints, in KiB, the largest tree call and the largest call that is no ring. */
static void thresholds_suit_the_number_of_ranks(void **state)
{
    static const enum core_coll colls[] = {CORE_ALLREDUCE, CORE_BCAST, CORE_REDUCE, CORE_ALLGATHER,
                                           CORE_ALLTOALL};
    static const int listed[] = {2, 3, 4, 8, 16, 27, 64, 100, 256, 1024};

    (void)state;
    for (const int *size = listed; size < listed + CORE_LENGTH(listed); size++) {
        struct core_link link = {.size = *size, .small_bytes = RDMA_SMALL_BYTES};
        struct sched_limits limits = sched_limits_for(&link, CORE_ALLREDUCE);
        char row[128];
        int length = snprintf(row, sizeof row, "| %d |", *size);

        assert_in_range(limits.tree_bytes, RDMA_SMALL_BYTES / 8, 8 * TCP_SMALL_BYTES);
        assert_in_range(limits.halving_bytes, (size_t)*size * RDMA_SMALL_BYTES / 2, 32 * CORE_MIB);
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
        cmocka_unit_test(a_sums_limits_do_not_depend_on_the_link),
        cmocka_unit_test(small_calls_with_a_root_take_the_tree),
        cmocka_unit_test(thresholds_suit_the_number_of_ranks),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
