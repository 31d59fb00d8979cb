/*
 * Every schedule gives the right result on 1 to 300 ranks, whatever order transfers finish in.
 * Large sizes take turns at the collectives, unless PGTEST_THOROUGH is set, which takes minutes.
 */
#include "core/settings.h"
#include "sched/steps.h"
#include "tests/schedule/memory_link.h"
#include "tests/schedule/trial.h"
#include "tests/unit/unit.h"

#include <stdlib.h>

enum { MAX_RANKS = 300, MAX_SPECS = 128 };

struct run {
    const struct sched_limits *limits; /* NULL for the real ones */
    struct trial_spec specs[MAX_SPECS];
    size_t count;
    size_t odd_bytes; /* if set, each call is first tried with this length on some ranks */
    size_t wrong;
    uint64_t digests[MAX_RANKS]; /* of each rank's results */
};

static enum core_coll offers[CORE_COLL_COUNT];
static int offer_count;

static void list_offers(struct core_link *link, void *context)
{
    struct core_engine *engine = memory_open(link, NULL);

    (void)context;
    offer_count = trial_offers(engine, offers);
    engine->ops->close(engine);
}

/* Whether the call ends on every rank, and leaves its input alone. */
static bool dissents(const struct run *run, struct trial_spec spec, struct core_engine *engine,
                     const struct core_link *link)
{
    int size = link->size, odd_rank = (int)(spec.seed % (uint64_t)size);
    struct trial trial;

    if (link->rank == odd_rank || (spec.seed >> 32 & 1 && link->rank > odd_rank && odd_rank > 0))
        spec.bytes = run->odd_bytes;
    trial_begin(&trial, &spec, link->rank, size);

    const struct core_call *call = &trial.call;
    size_t bytes = core_coll_gathers(spec.coll) ? call->block_bytes : call->bytes;
    uint64_t digest = core_hash(0, call->send, bytes);
    bool is_right = trial_run(&trial, engine, link->rank, size) == CORE_ERR_LENGTHS &&
                    core_hash(0, call->send, bytes) == digest;

    trial_end(&trial);
    return is_right;
}

static void run_rank(struct core_link *link, void *context)
{
    struct run *run = context;
    struct core_engine *engine = memory_open(link, run->limits);

    for (const struct trial_spec *spec = run->specs; spec < run->specs + run->count; spec++) {
        struct trial trial;

        if (run->odd_bytes > 0 && !dissents(run, *spec, engine, link))
            run->wrong++;
        trial_begin(&trial, spec, link->rank, link->size);

        int status = trial_run(&trial, engine, link->rank, link->size);
        if (spec->order_sensitive && trial.call.recv)
            run->digests[link->rank] = core_hash(
                run->digests[link->rank], trial.call.recv,
                core_coll_scatters(spec->coll) ? trial.call.block_bytes : trial.call.bytes);
        if (!trial_end(&trial) || status != CORE_OK || memory_counts(link)->pinned_bytes > 0) {
            print_error("%s of %zu bytes, seed %zu: wrong on rank %d of %d\n",
                        core_coll_names[spec->coll], spec->bytes, (size_t)spec->seed, link->rank,
                        link->size);
            run->wrong++;
        }
    }
    engine->ops->close(engine);
}

static void add_spec(struct run *run, enum core_coll coll, size_t bytes, uint64_t *random)
{
    static const size_t element_bytes[] = {4, 8, 12, 20};

    assert_true(run->count < MAX_SPECS);
    run->specs[run->count++] =
        (struct trial_spec){.coll = coll,
                            .bytes = bytes,
                            .element_bytes = element_bytes[trial_random(random) % 4],
                            .seed = trial_random(random)};
}

static struct memory_options random_options(int size, uint64_t *random)
{
    static const size_t chunk_bytes[] = {1, 13, 64, 250, 4096};
    static const int inflight[] = {1, 2, 3, 4, CORE_MAX_INFLIGHT};

    return (struct memory_options){
        .tunings = {.size = size,
                    .small_bytes = 16U << trial_random(random) % 4,
                    .chunk_bytes = chunk_bytes[trial_random(random) % 5],
                    .inflight = inflight[trial_random(random) % 5]},
        .pace = trial_random(random) % MEMORY_PACE_COUNT,
        .seed = trial_random(random),
    };
}

static struct sched_limits random_limits(int size, uint64_t *random)
{
    size_t tree_bytes = 20 + trial_random(random) % 200;
    bool gathers = !sched_is_power_of_two(size) && size <= SCHED_MAX_GATHER_RANKS;

    return (struct sched_limits){tree_bytes, tree_bytes + 520 + 20 * (size_t)size,
                                 gathers ? trial_random(random) % tree_bytes : 0};
}

static void expect_right(const struct memory_options *options, struct run *run)
{
    /* Decides whether halving works in the user's buffer. */
    core_settings.rdma_register_min_bytes = options->seed % 4 == 0 ? SIZE_MAX : 0;
    memory_run(options, run_rank, run);
    assert_int_equal(run->wrong, 0);
}

static void both_sides_of_each_threshold_under_random_tunings(void **state)
{
    uint64_t random = 1;

    (void)state;
    for (int round = 0; round < 100; round++) {
        struct memory_options options = random_options(1 + round % (round < 90 ? 10 : 20), &random);
        struct sched_limits limits = random_limits(options.tunings.size, &random);
        struct run run = {.limits = &limits};

        for (int i = 0; i < offer_count; i++) {
            enum core_coll coll = offers[i];

            add_spec(&run, coll, 1, &random);
            add_spec(&run, coll, limits.tree_bytes, &random);
            add_spec(&run, coll, limits.tree_bytes + 20, &random);
            add_spec(&run, coll, limits.halving_bytes, &random);
            add_spec(&run, coll, limits.halving_bytes + 20 * (size_t)options.tunings.size, &random);
            add_spec(&run, coll, limits.halving_bytes + trial_random(&random) % 1500, &random);
        }
        expect_right(&options, &run);
    }
}

static bool is_turn_of(int offer, int size, int first, int period)
{
    return size <= 33 || (size - first) % period == offer || getenv("PGTEST_THOROUGH");
}

static void trees_and_halving_on_1_to_300_ranks(void **state)
{
    uint64_t random = 2;

    (void)state;
    for (int size = 1; size <= MAX_RANKS; size++) {
        struct memory_options options = random_options(size, &random);
        struct sched_limits limits = random_limits(size, &random);
        struct run run = {.limits = &limits};

        options.tunings.small_bytes = 256;
        for (int i = 0; i < offer_count; i++) {
            enum core_coll coll = offers[i];
            size_t tree_bytes = core_coll_has_blocks(coll) ? 0 : limits.tree_bytes;

            if (size < MAX_RANKS && !is_turn_of(i, size, 0, offer_count))
                continue;
            if (tree_bytes > 0 && coll != CORE_BARRIER)
                add_spec(&run, coll, 1 + trial_random(&random) % tree_bytes, &random);
            add_spec(&run, coll, tree_bytes + 20 + trial_random(&random) % 500, &random);
        }
        expect_right(&options, &run);
    }
}

static void rings_on_1_to_300_ranks(void **state)
{
    uint64_t random = 3;

    (void)state;
    for (int size = 1; size <= MAX_RANKS; size++) {
        struct memory_options options = random_options(size, &random);
        struct sched_limits limits = {0};
        struct run run = {.limits = &limits};

        if (size > 32)
            options.tunings.small_bytes = 256;
        options.tunings.chunk_bytes = size > 32 ? 100 : 24;
        /* A ring of N ranks sends N * N messages, so only those from 97 and from 291 take turns. */
        for (int i = 0; i < offer_count; i++)
            if (is_turn_of(i, size, 97, 194))
                add_spec(&run, offers[i], (size_t)size * (size > 32 ? 8 : 60), &random);
        if (run.count > 0)
            expect_right(&options, &run);
    }
}

static void all_ranks_get_the_same_bits_in_every_order(void **state)
{
    static const int sizes[] = {2, 3, 4, 5, 6, 7, 8, 12, 16, 31, 65};
    uint64_t random = 4;

    (void)state;
    for (size_t i = 0; i < CORE_LENGTH(sizes); i++) {
        struct memory_options options = {
            .tunings = {.size = sizes[i], .small_bytes = 64, .chunk_bytes = 200, .inflight = 3}};
        struct sched_limits limits = random_limits(sizes[i], &random);
        struct run runs[MEMORY_PACE_COUNT] = {{.limits = &limits}};

        for (size_t bytes = 4; bytes < 20000; bytes *= 3) {
            add_spec(runs, CORE_ALLREDUCE, bytes, &random);
            runs->specs[runs->count - 1].order_sensitive = true;
        }
        runs[2] = runs[1] = runs[0];
        for (options.pace = 0; options.pace < MEMORY_PACE_COUNT; options.pace++) {
            options.seed = trial_random(&random);
            expect_right(&options, &runs[options.pace]);
            for (int rank = 0; rank < sizes[i]; rank++)
                assert_int_equal(runs[options.pace].digests[rank], runs[0].digests[0]);
        }
    }
}

static void ranks_with_other_lengths_all_find_out(void **state)
{
    static const size_t block_bytes[] = {1, 30, 100};
    uint64_t random = 6;

    (void)state;
    for (int size = 2; size <= 33; size++) {
        struct memory_options options = random_options(size, &random);
        struct sched_limits limits = {.halving_bytes = 50 * (size_t)size};
        struct run run = {.limits = &limits, .odd_bytes = (size % 3 ? 40 : 60) * (size_t)size};

        options.tunings.chunk_bytes = 64;
        for (size_t i = 0; i < CORE_LENGTH(block_bytes); i++) {
            add_spec(&run, CORE_ALLGATHER, block_bytes[i] * (size_t)size, &random);
            add_spec(&run, CORE_ALLTOALL, block_bytes[i] * (size_t)size, &random);
        }
        expect_right(&options, &run);
    }
}

/* With the real limits, at each and just past it. */
static void a_sum_has_the_same_bits_on_every_link(void **state)
{
    static const enum core_coll colls[] = {CORE_ALLREDUCE, CORE_REDUCE, CORE_REDUCE_SCATTER_BLOCK};
    static const int sizes[] = {3, 4, 9};
    const struct core_link links[] = {
        {.small_bytes = 16 * CORE_KIB, .chunk_bytes = 256 * CORE_KIB, .inflight = 4},
        {.small_bytes = 64 * CORE_KIB, .chunk_bytes = 256 * CORE_KIB, .inflight = 2}};
    uint64_t random = 5;

    (void)state;
    for (const int *size = sizes; size < sizes + CORE_LENGTH(sizes); size++) {
        struct memory_options options = {.tunings = links[0], .seed = trial_random(&random)};
        struct run runs[2] = {0};

        options.tunings.size = *size;
        for (size_t i = 0; i < CORE_LENGTH(colls); i++) {
            struct sched_limits limits = sched_limits_for(&options.tunings, colls[i]);
            size_t edges[] = {limits.gather_bytes, limits.tree_bytes, limits.halving_bytes};

            for (size_t n = 0; n < 2 * CORE_LENGTH(edges); n++) {
                add_spec(runs, colls[i], edges[n / 2] + n % 2 * 20 * (size_t)*size, &random);
                runs->specs[runs->count - 1].order_sensitive = true;
            }
        }
        runs[1] = runs[0];
        expect_right(&options, &runs[0]);
        options = (struct memory_options){.tunings = links[1], .seed = 0};
        options.tunings.size = *size;
        expect_right(&options, &runs[1]);
        assert_memory_equal(runs[0].digests, runs[1].digests, sizeof runs->digests);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(both_sides_of_each_threshold_under_random_tunings),
        cmocka_unit_test(trees_and_halving_on_1_to_300_ranks),
        cmocka_unit_test(rings_on_1_to_300_ranks),
        cmocka_unit_test(all_ranks_get_the_same_bits_in_every_order),
        cmocka_unit_test(ranks_with_other_lengths_all_find_out),
        cmocka_unit_test(a_sum_has_the_same_bits_on_every_link),
    };

    memory_run(&(struct memory_options){.tunings = {.size = 1, .chunk_bytes = 1, .inflight = 1}},
               list_offers, NULL);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
