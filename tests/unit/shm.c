/* The shm engine between forked ranks, with no MPI: many ranks, made-up topologies, single copy. */
#include "shm/shm.h"
#include "core/settings.h"
#include "shm/state.h"
#include "tests/schedule/trial.h"
#include "tests/unit/board.h"
#include "tests/unit/unit.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_RANKS = 130, PATIENCE_S = 300 };
enum word { DENIED };

#define REQUIRE(condition)                                                                  \
    ((condition)                                                                            \
         ? (void)0                                                                          \
         : (fprintf(stderr, "line %d: %s (%s)\n", __LINE__, #condition, core_error_text()), \
            _exit(1)))

struct job {
    int size, calls;
    size_t max_bytes, single_min_bytes;
    void (*run)(const struct job *job, struct shm_state *shm);
};

static _Noreturn void be_rank(const struct job *job, int rank)
{
    static struct core_place places[MAX_RANKS];
    struct core_coord coord = board_coord(rank);
    struct core_engine *engine;

    alarm(PATIENCE_S);
    for (int peer = 0; peer < job->size; peer++)
        places[peer] = (struct core_place){.domains = {(int16_t)(peer % 2 * 100 + peer / 10),
                                                       (int16_t)(peer % 2), (int16_t)(peer % 2)}};
    REQUIRE(core_settings_load() == CORE_OK);
    core_settings.single_copy_min_bytes = job->single_min_bytes;
    if (job->size > 2)
        core_wait_set_crowded();
    REQUIRE(shm_team_open(&(struct core_team){&coord, .rank = rank, .size = job->size}, places,
                          &engine) == CORE_OK);
    REQUIRE(((struct shm_state *)engine)->ring.arena->counted_bytes <= 2 * CORE_MIB);
    /* On any CPU, and with ranks that copy in different ways. */
    shm_copying.uncached_min_bytes = SHM_UNCACHED_MIN_BYTES;
    shm_copying.string_min_bytes = rank % 2 ? CORE_KIB : SIZE_MAX;
    job->run(job, (struct shm_state *)engine);
    engine->ops->close(engine);
    _exit(0);
}

static void launch(struct job job)
{
    pid_t ranks[MAX_RANKS];
    int failure = 0, status;

    board_open(job.size);
    for (int rank = 0; rank < job.size; rank++)
        if ((ranks[rank] = fork()) == 0)
            be_rank(&job, rank);
    for (pid_t ended; (ended = wait(&status)) > 0; failure |= status) {
        for (int rank = 0; rank < job.size; rank++) {
            if (ranks[rank] == ended)
                ranks[rank] = 0;
            else if (status != 0 && ranks[rank] > 0)
                kill(ranks[rank], SIGKILL);
        }
    }
    assert_int_equal(failure, 0);
}

static void run_trial(struct shm_state *shm, struct trial_spec spec)
{
    struct trial trial;

    trial_begin(&trial, &spec, shm->ring.rank, shm->ring.size);
    REQUIRE(trial_run(&trial, &shm->engine, shm->ring.rank, shm->ring.size) == CORE_OK);
    REQUIRE(trial_end(&trial));
}

static void random_calls(const struct job *job, struct shm_state *shm)
{
    uint64_t seed = job->size;

    for (int call = 0; call < job->calls; call++) {
        size_t bytes = trial_random(&seed) % job->max_bytes;
        int way = call / CORE_COLL_COUNT % 4; /* of writing a stream */
        /* Half of the laps are in a random order, so that any collective may follow any other. */
        uint64_t turn = call / CORE_COLL_COUNT % 8 < 4 ? (uint64_t)call : trial_random(&seed);

        bytes >>= trial_random(&seed) % 2 ? 0 : trial_random(&seed) % 16;
        shm->style.uncached_min_bytes = way == 0 ? SHM_STREAM_MIN_BYTES : SIZE_MAX;
        shm->style.claiming_min_bytes = way == 1 ? 1 : SIZE_MAX;
        shm->style.string_min_bytes = way == 2 ? 1 : SIZE_MAX;
        run_trial(shm, (struct trial_spec){.coll = turn % CORE_COLL_COUNT,
                                           .bytes = bytes,
                                           .element_bytes = 4 + trial_random(&seed) % 5 * 4,
                                           .seed = seed});
    }
    if (job->single_min_bytes > 0) {
        REQUIRE(shm->pid != 0);
        board_words()[DENIED] += !shm->knows_peers;
        board_barrier();
        REQUIRE(board_words()[DENIED] || shm->single_min_bytes == job->single_min_bytes);
    }
}

static void few_ranks(void **state)
{
    (void)state;
    for (int size = 2; size <= 5; size++)
        launch((struct job){size, 44 * CORE_COLL_COUNT, 400 * CORE_KIB, 0, random_calls});
}

static void single_copy(void **state)
{
    (void)state;
    for (int size = 2; size <= 4; size++)
        launch((struct job){size, 20 * CORE_COLL_COUNT, 900 * CORE_KIB, 1, random_calls});
    if (board_words()[DENIED]) {
        print_message("# single copy is denied here, so only the fallback was tested\n");
        skip();
    }
}

static void many_ranks(void **state)
{
    struct statvfs room;

    (void)state;
    launch((struct job){19, 8 * CORE_COLL_COUNT, 700 * CORE_KIB, 0, random_calls});
    assert_int_equal(statvfs("/dev/shm", &room), 0);
    if (room.f_blocks > 0 && room.f_bavail * room.f_frsize < 2 * CORE_MIB * MAX_RANKS) {
        print_message("# /dev/shm is too small for %d ranks\n", MAX_RANKS);
        skip();
    }
    launch((struct job){MAX_RANKS, 3 * CORE_COLL_COUNT, 16 * CORE_KIB, 0, random_calls});
}

static void huge_calls(const struct job *job, struct shm_state *shm)
{
    for (enum core_coll coll = 0; coll < CORE_COLL_COUNT; coll++)
        run_trial(shm,
                  (struct trial_spec){
                      .coll = coll, .bytes = job->max_bytes, .element_bytes = 12, .seed = coll});
}

static void results_that_bypass_the_cache(void **state)
{
    (void)state;
    for (int size = 2; size <= 3; size++)
        launch((struct job){size, 0, size * SHM_UNCACHED_MIN_BYTES + 1000, 0, huge_calls});
}

/* A rank with a mover keeps to the plain loop, while its peers refill their boxes. */
static void long_moves(const struct job *job, struct shm_state *shm)
{
    static const enum core_coll colls[] = {CORE_ALLGATHER, CORE_ALLGATHERV, CORE_ALLTOALL};

    for (int call = 0; call < job->calls; call++) {
        struct trial trial;
        struct trial_spec spec = {
            .coll = colls[call % 3], .bytes = job->max_bytes + call / 3 * 9001, .seed = call};

        trial_begin(&trial, &spec, shm->ring.rank, shm->ring.size);
        const struct core_mover plain = {0};
        trial.call.mover = call % 4 == shm->ring.rank ? &plain : NULL;
        REQUIRE(core_engine_run(&shm->engine, &trial.call) == CORE_OK);
        REQUIRE(trial_end(&trial));
    }
}

static void boxes_that_are_refilled(void **state)
{
    (void)state;
    for (int size = 2; size <= 3; size++)
        launch((struct job){size, 24, SHM_UNCACHED_MIN_BYTES, 0, long_moves});
}

/* Writers run ahead until the ring is full, and laggards must still find their messages. */
static void one_way_runs(const struct job *job, struct shm_state *shm)
{
    for (int call = 0; call < job->calls; call++) {
        static const enum core_coll colls[] = {CORE_BCAST,    CORE_REDUCE, CORE_GATHERV,
                                               CORE_SCATTERV, CORE_SCAN,   CORE_NEIGHBOR_ALLTOALLV};
        int run = call / 150;

        if (call % 50 == 0 && (call / 50 + shm->ring.rank) % 2 == 0)
            usleep(2000);
        run_trial(shm, (struct trial_spec){.coll = colls[run % 6],
                                           .bytes = run % 12 < 6 ? 4 + call % 29 * 4
                                                                 : 100 + call % 7 * 40,
                                           .element_bytes = 4,
                                           .seed = run});
    }
}

static void full_rings(void **state)
{
    (void)state;
    launch((struct job){2, 3600, 0, 0, one_way_runs});
    launch((struct job){11, 3600, 0, 0, one_way_runs});
}

static void mismatched_bcasts(const struct job *job, struct shm_state *shm)
{
    static const size_t lengths[] = {1, 100, 121, 5000, 200000};
    static char buffer[200001];

    (void)job;
    for (size_t pair = 0; pair < 25; pair++) {
        size_t sent = lengths[pair / 5], room = shm->ring.rank == 1 ? lengths[pair % 5] : sent;

        memset(buffer, '-', sizeof buffer);
        memset(buffer, 'a' + (int)pair, shm->ring.rank == 0 ? sent : 0);
        int status = core_engine_run(
            &shm->engine,
            &(struct core_call){.coll = CORE_BCAST, .send = buffer, .recv = buffer, .bytes = room});
        size_t got = core_min(sent, room);

        REQUIRE(status == (sent > room ? CORE_ERR_TRUNCATED : CORE_OK));
        REQUIRE(buffer[got - 1] == 'a' + (int)pair && buffer[got] == '-');
    }
}

static void bcast_follows_the_roots_length(void **state)
{
    (void)state;
    launch((struct job){3, 0, 0, 0, mismatched_bcasts});
    launch((struct job){3, 0, 0, 1000, mismatched_bcasts});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(few_ranks),
        cmocka_unit_test(single_copy),
        cmocka_unit_test(many_ranks),
        cmocka_unit_test(results_that_bypass_the_cache),
        cmocka_unit_test(full_rings),
        cmocka_unit_test(bcast_follows_the_roots_length),
        cmocka_unit_test(boxes_that_are_refilled),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
