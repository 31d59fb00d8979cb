/* What follows from where ranks run, on made-up machines: the tree, its threshold, and crowding. */
#include "group/roster.h"
#include "shm/model.h"
#include "tests/schedule/trial.h"
#include "tests/unit/unit.h"

#include <malloc.h>
#include <stdlib.h>

#include <string.h>

static struct core_place places[SHM_MAX_RANKS];
static struct shm_node nodes[SHM_MAX_RANKS];
static struct shm_tree trees[SHM_MAX_RANKS];

static void put(int rank, int core, int per_l3, int per_node, int per_socket)
{
    places[rank] =
        (struct core_place){.domains = {(int16_t)(core / per_l3), (int16_t)(core / per_node),
                                        (int16_t)(core / per_socket)}};
}

/* Replays the climb with sums of random keys: every rank must count every rank once. */
static void build_and_check(int size)
{
    static uint64_t values[SHM_MAX_RANKS], next[SHM_MAX_RANKS];
    uint64_t seed = 1, sum = 0;

    for (int rank = 0; rank < size; rank++) {
        shm_tree_build(&(struct core_team){.rank = rank, .size = size}, places, nodes,
                       &trees[rank]);
        assert_int_equal(trees[rank].level_count, trees[0].level_count);
        assert_int_equal(trees[rank].most_reads, trees[0].most_reads);
        sum += values[rank] = trial_random(&seed);
    }
    for (int depth = 0; depth < trees[0].level_count; depth++) {
        for (int rank = 0; rank < size; rank++) {
            const struct shm_level *level = &trees[rank].levels[depth];

            next[rank] = 0;
            assert_int_equal(values[level->firsts[level->own]], values[rank]);
            for (int i = 0; i < level->count; i++) {
                const struct shm_level *theirs = &trees[level->firsts[i]].levels[depth];

                assert_int_equal(theirs->firsts[theirs->own], level->firsts[i]);
                next[rank] += values[level->firsts[i]];
            }
        }
        memcpy(values, next, sizeof values);
    }
    for (int rank = 0; rank < size; rank++)
        assert_int_equal(values[rank], sum);
}

static void assert_level_within(int size, int depth, enum core_domain domain)
{
    for (int rank = 0; rank < size; rank++)
        for (int i = 0; i < trees[rank].levels[depth].count; i++)
            assert_int_equal(places[trees[rank].levels[depth].firsts[i]].domains[domain],
                             places[rank].domains[domain]);
}

static void two_sockets_with_ranks_dealt_round_them(void **state)
{
    (void)state;
    for (int rank = 0; rank < 128; rank++)
        put(rank, rank % 2 * 64 + rank / 2, 8, 16, 64);
    build_and_check(128);
    assert_int_equal(trees[0].level_count, 3);
    assert_level_within(128, 0, CORE_DOMAIN_L3);
    assert_level_within(128, 1, CORE_DOMAIN_SOCKET);
    assert_int_equal(trees[0].most_reads, 7 + 7 + 1);
}

static void one_l3_for_each_of_two_large_sockets(void **state)
{
    (void)state;
    for (int rank = 0; rank < 112; rank++)
        put(rank, rank, 56, 56, 56);
    build_and_check(112);
    assert_int_equal(trees[0].level_count, 3);
    assert_level_within(112, 1, CORE_DOMAIN_SOCKET);
}

static void few_ranks_take_one_step_wherever_they_are(void **state)
{
    (void)state;
    for (int rank = 0; rank < 8; rank++)
        put(rank, rank * 16, 8, 16, 64);
    build_and_check(8);
    assert_int_equal(trees[0].level_count, 1);
}

static void random_machines(void **state)
{
    uint64_t seed = 7;

    (void)state;
    for (int size = 2; size <= 256; size += 1 + size / 8) {
        int per_l3 = 1 + (int)(trial_random(&seed) % 24);

        for (int rank = 0; rank < size; rank++) {
            put(rank, (int)(trial_random(&seed) % 256), per_l3, per_l3 * 2, per_l3 * 6);
            if (trial_random(&seed) % 8 == 0)
                places[rank].domains[CORE_DOMAIN_L3] = -1;
        }
        build_and_check(size);
        assert_in_range(trees[0].level_count, 1, 6);
    }
}

/* However many ranks there are, none reads more than a few buffers' worth of a large call. */
static void large_calls_stay_off_the_tree(void **state)
{
    (void)state;
    for (int rank = 0; rank < SHM_MAX_RANKS; rank++)
        put(rank, rank, 8, 32, 128);
    for (int size = 4; size <= 256; size *= 2) {
        shm_tree_build(&(struct core_team){.size = size}, places, nodes, &trees[0]);
        assert_in_range(shm_model_tree_max_bytes(&trees[0], size), 512, 8192);
        assert_true(shm_cost_of_slices(size, 16 * CORE_MIB).lines * 64 < 34 * CORE_MIB);
    }
}

static void crowding(void **state)
{
    struct core_place four[4] = {{.cpus = {1}}, {.cpus = {2}}, {.cpus = {4}}, {.cpus = {0, 1}}};

    (void)state;
    assert_false(core_place_is_crowded(four, 4, 0));
    four[3] = (struct core_place){.cpus = {7}};
    assert_true(core_place_is_crowded(four, 4, 0));
    four[3].machine = 1;
    assert_false(core_place_is_crowded(four, 4, 0));
    for (int rank = 0; rank < 4; rank++)
        four[rank] = (struct core_place){.cpus = {255}, .cgroup = 1, .quota_cpus = 2};
    assert_true(core_place_is_crowded(four, 4, 0));
    four[2].cgroup = four[3].cgroup = 2;
    assert_false(core_place_is_crowded(four, 4, 0));
}

static size_t roster_bytes(int size, int width)
{
    int *host_of = calloc((size_t)size, sizeof *host_of);
    struct group_roster *roster;

    for (int rank = 0; rank < size; rank++)
        host_of[rank] = rank < width ? 0 : rank - width + 1;
    assert_int_equal(group_roster_make(host_of, 0, size, &roster), CORE_OK);

    size_t bytes = malloc_usable_size(roster);
    group_roster_release(roster);
    free(host_of);
    return bytes;
}

/* At worst a leader, where every other host has one rank: it keeps 4 more for each host. */
static void a_rank_on_another_host_takes_8_bytes(void **state)
{
    (void)state;
    assert_in_range(roster_bytes(4002, 2) - roster_bytes(2002, 2), 2000, 2000 * (8 + 4) + 16);
    assert_in_range(roster_bytes(4001, 1) - roster_bytes(2001, 1), 2000, 2000 * 8 + 16);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(two_sockets_with_ranks_dealt_round_them),
        cmocka_unit_test(one_l3_for_each_of_two_large_sockets),
        cmocka_unit_test(few_ranks_take_one_step_wherever_they_are),
        cmocka_unit_test(random_machines),
        cmocka_unit_test(a_rank_on_another_host_takes_8_bytes),
        cmocka_unit_test(large_calls_stay_off_the_tree),
        cmocka_unit_test(crowding),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
