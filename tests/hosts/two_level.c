/* The two-level engine, with real shared memory and TCP, between processes on made-up hosts. */
#include "group/hosts.h"
#include "group/levels/levels.h"
#include "group/relay.h"

#include "coord/star.h"
#include "core/settings.h"
#include "core/wait.h"
#include "sched/sched.h"
#include "shm/shm.h"
#include "tcp/tcp.h"
#include "tests/schedule/trial.h"
#include "tests/unit/unit.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_RANKS = 16, TIME_LIMIT_S = 240 };

struct rank {
    struct core_coord *coord;
    struct core_engine *engine;
    struct group_roster *roster;
    int rank, size;
};

#define REQUIRE(condition)                                                                         \
    ((condition) ? (void)0                                                                         \
                 : (fprintf(stderr, "line %d: %s: %s\n", __LINE__, #condition, core_error_text()), \
                    _exit(1)))

/* `hosts` has a letter for each rank. */
static struct rank join(const char *hosts, int rank, int port)
{
    struct rank self = {.rank = rank, .size = (int)strlen(hosts)};
    struct coord_job job = {"127.0.0.1", port, rank, self.size, (uint64_t)getppid()};
    struct core_place places[MAX_RANKS];
    struct core_engine *inside, *between = NULL;
    struct group_hosts *spread;
    struct core_link *link;

    for (int i = 0; i < self.size; i++) {
        places[i] = *core_place_here();
        places[i].host = (uint64_t)hosts[i];
    }
    core_wait_set_crowded();
    REQUIRE(coord_star_open(&job, &self.coord) == CORE_OK);
    REQUIRE(group_hosts_make(places, self.size, &spread) == CORE_OK);

    struct core_team host = group_hosts_host_team(spread, self.coord);
    struct core_team leaders = {self.coord, .rank = -1};
    int members[MAX_RANKS];

    REQUIRE(group_roster_make(spread->host_of, rank, self.size, &self.roster) == CORE_OK);
    if (host.rank < self.roster->leader_count) {
        for (int i = 0; i < spread->host_count; i++)
            members[i] = spread->by_host[spread->first[i] + host.rank];
        leaders = (struct core_team){self.coord, self.roster->host, spread->host_count,
                                     .members = members};
    }
    REQUIRE(shm_team_open(&host, places, &inside) == CORE_OK);
    REQUIRE(tcp_link_open(&leaders, &link) == CORE_OK);
    REQUIRE(!link || sched_open(link, &leaders, &between) == CORE_OK);
    REQUIRE(
        group_levels_open(&(struct group_levels_parts){self.roster, inside, between,
                                                       .leader_count = self.roster->leader_count},
                          &self.engine) == CORE_OK);
    free(spread);
    return self;
}

static int free_port(void)
{
    union core_address address = {.v4 = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {0}}};
    int fd = core_socket_listen(&address);

    assert_true(fd >= 0);
    core_socket_close(&fd);
    return ntohs(address.v4.sin_port);
}

static void meet(const struct rank *self)
{
    char all[MAX_RANKS];

    REQUIRE(self->coord->ops->allgather(self->coord, "", all, 1) == CORE_OK);
}

/* After one failure the others would wait for that rank, so they are killed. */
static bool all_succeed(pid_t *pids, size_t count)
{
    bool has_failed = false;
    int status;

    for (pid_t ended; (ended = wait(&status)) > 0;) {
        has_failed |= status != 0;
        for (size_t rank = 0; rank < count; rank++) {
            if (pids[rank] == ended)
                pids[rank] = 0;
            else if (has_failed && pids[rank] != 0)
                kill(pids[rank], SIGKILL);
        }
    }
    return !has_failed;
}

static void run_ranks(const char *hosts, size_t chunk_bytes, void (*body)(struct rank *self))
{
    int port = free_port();
    pid_t pids[MAX_RANKS];

    assert_int_equal(core_settings_load(), CORE_OK);
    core_settings.chunk_bytes = chunk_bytes;
    for (int rank = 0; hosts[rank]; rank++) {
        assert_true((pids[rank] = fork()) >= 0);
        if (pids[rank] != 0)
            continue;
        alarm(TIME_LIMIT_S);

        struct rank self = join(hosts, rank, port);
        body(&self);
        meet(&self);
        if (self.engine)
            self.engine->ops->close(self.engine);
        self.coord->ops->close(self.coord);
        group_roster_release(self.roster);
        _exit(0);
    }
    assert_true(all_succeed(pids, strlen(hosts)));
}

static int attempt(const struct rank *self, const struct trial_spec *spec, uint64_t *out_digest)
{
    struct trial trial;

    trial_begin(&trial, spec, self->rank, self->size);
    int status = trial_run(&trial, self->engine, self->rank, self->size);
    if (out_digest)
        *out_digest = core_hash(0, trial.call.recv, trial.call.bytes);
    if (!trial_end(&trial) && status == CORE_OK)
        return core_fail(CORE_ERR_STATE, "wrong %s of %zu bytes, seed %llu, on rank %d",
                         core_coll_names[spec->coll], spec->bytes, (unsigned long long)spec->seed,
                         self->rank);
    return status;
}

/* From one element to hundreds of rounds with small chunks, and past the size at which Allgather
 * stops packing with large ones. */
static void random_calls(struct rank *self)
{
    uint64_t state = (uint64_t)self->size;
    size_t scales = core_settings.chunk_bytes < CORE_KIB ? 12 : 20;
    enum core_coll offers[CORE_COLL_COUNT];
    int offer_count = trial_offers(self->engine, offers);

    for (int i = 0; i < 240; i++) {
        struct trial_spec spec = {.coll = offers[i % offer_count]};

        spec.bytes = (size_t)2 << trial_random(&state) % scales;
        spec.bytes -= trial_random(&state) % (spec.bytes / 2);
        spec.element_bytes = 4 * (1 + trial_random(&state) % 5);
        spec.seed = trial_random(&state);
        REQUIRE(attempt(self, &spec, NULL) == CORE_OK);
    }
}

/* Also the edges that libpg never makes: several for one peer, and rooms that are not filled. */
static void relayed_calls(struct rank *self)
{
    struct group group = {self->rank, self->size, .engine = self->engine,
                          .ledger = self->engine->ledger, .options = &(struct group_options){0}};

    for (uint64_t seed = 0; seed < 6 * CORE_COLL_COUNT; seed++) {
        struct trial_spec spec = {seed % CORE_COLL_COUNT, seed % 5 ? 5000 : CORE_MIB, .seed = seed};
        struct trial trial;

        if (!group_relays(&group, spec.coll))
            continue;
        trial_begin(&trial, &spec, self->rank, self->size);
        group_enter(&group, &trial.call, 0);
        REQUIRE(group_relay(&group, &trial.call) == CORE_OK);
        REQUIRE(trial_end(&trial));
    }
}

static void what_it_lacks_is_relayed(void **state)
{
    (void)state;
    run_ranks("abab", 256 * CORE_KIB, relayed_calls);
}

static void every_layout_is_right(void **state)
{
    static const char *const layouts[] = {"aabb",   "abab",      "abb",        "aab",
                                          "abcbab", "abbbbbcad", "aaaaababbbb"};

    (void)state;
    for (size_t i = 0; i < CORE_LENGTH(layouts); i++) {
        run_ranks(layouts[i], 10, random_calls);
        run_ranks(layouts[i], 12 * CORE_KIB, random_calls);
    }
}

static void order_sensitive_sums(struct rank *self)
{
    for (size_t bytes = 4; bytes <= CORE_MIB; bytes *= 8) {
        struct trial_spec spec = {CORE_ALLREDUCE, bytes, 4, bytes, .order_sensitive = true};
        uint64_t mine[2], all[2 * MAX_RANKS];

        REQUIRE(attempt(self, &spec, &mine[0]) == CORE_OK);
        REQUIRE(attempt(self, &spec, &mine[1]) == CORE_OK);
        REQUIRE(self->coord->ops->allgather(self->coord, mine, all, sizeof mine) == CORE_OK);
        for (int i = 0; i < 2 * self->size; i++)
            REQUIRE(all[i] == all[0]);
    }
}

static void all_ranks_get_the_same_bits_again(void **state)
{
    (void)state;
    run_ranks("abcbaab", 12 * CORE_KIB, order_sensitive_sums);
}

/* The others make the call only after the root has come out of it. */
static void root_goes_first(struct rank *self)
{
    REQUIRE(attempt(self, &(struct trial_spec){CORE_BARRIER, 0, 4, 0, false}, NULL) == CORE_OK);
    for (int root = 0; root < self->size; root++) {
        int value = self->rank == root ? 100 + root : 0;
        struct core_call call = {CORE_BCAST, root, &value, &value, .bytes = sizeof value};

        if (self->rank != root)
            meet(self);
        REQUIRE(core_engine_run(self->engine, &call) == CORE_OK);
        if (self->rank == root)
            meet(self);
        REQUIRE(value == 100 + root);
    }
}

static void a_small_bcast_root_does_not_wait(void **state)
{
    (void)state;
    run_ranks("ababc", 12 * CORE_KIB, root_goes_first);
}

/* Rank 4 is alone on its host. Only its link tells of its end, and only to leaders. */
static void last_host_leaves(struct rank *self)
{
    struct trial_spec spec = {CORE_ALLREDUCE, 100 * CORE_KIB, 4, 1, false};
    bool names_it = false, all[MAX_RANKS];

    REQUIRE(attempt(self, &spec, NULL) == CORE_OK);
    meet(self);
    if (self->rank == 4) {
        self->engine->ops->close(self->engine);
        self->engine = NULL;
    } else {
        REQUIRE(attempt(self, &spec, NULL) == CORE_ERR_PEER);
        REQUIRE(strstr(core_error_text(), "lost rank"));
        names_it = strstr(core_error_text(), "lost rank 4") != NULL;
        REQUIRE(attempt(self, &spec, NULL) == CORE_ERR_PEER);
    }
    /* The leader that notices first names rank 4. The other may see that leader give up instead. */
    REQUIRE(self->coord->ops->allgather(self->coord, &names_it, all, sizeof names_it) == CORE_OK);
    REQUIRE((all[0] || all[1]) && all[2] == all[0] && all[3] == all[1]);
}

static void a_leaders_failure_reaches_its_host(void **state)
{
    (void)state;
    run_ranks("ababc", 12 * CORE_KIB, last_host_leaves);
}

static int give_up(struct core_watch *watch, const struct core_wait *wait, uint64_t waited_ns)
{
    (void)watch, (void)wait, (void)waited_ns;
    return core_fail(CORE_ERR_TIMEOUT, "out of patience");
}

/* Rank 3 never comes, and rank 2, which does not lead, gives up. */
static void follower_gives_up(struct rank *self)
{
    struct core_watch watch = {.check = give_up};

    if (self->rank == 2)
        core_watch_push(&watch);
    if (self->rank != 3)
        REQUIRE(attempt(self, &(struct trial_spec){CORE_ALLREDUCE, 8, 4, 1, false}, NULL) < 0);
    if (self->rank == 0)
        REQUIRE(strstr(core_error_text(), "rank 2: out of patience"));
    if (self->rank == 2)
        core_watch_pop(&watch);
}

static void a_followers_failure_reaches_the_other_hosts(void **state)
{
    (void)state;
    run_ranks("abaab", 12 * CORE_KIB, follower_gives_up);
}

/* A group takes its history's memory from one that has been freed. */
static void a_first_call_tells_of_no_earlier_one(void **state)
{
    static struct core_history used = {.entries = {{.order = 7, .number = 1}}}, fresh;
    struct core_ledger sender = {.history = &used}, receiver = {.history = &fresh};

    (void)state;
    core_ledger_enter(&sender, &(struct core_call){.coll = CORE_BARRIER}, 2, 0);
    core_ledger_enter(&receiver, &(struct core_call){.coll = CORE_BARRIER}, 2, 0);

    struct core_excerpt excerpt = core_ledger_excerpt(&sender);

    assert_int_equal(core_ledger_compare_excerpt(&receiver, &excerpt), CORE_OK);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_layout_is_right),
        cmocka_unit_test(what_it_lacks_is_relayed),
        cmocka_unit_test(all_ranks_get_the_same_bits_again),
        cmocka_unit_test(a_small_bcast_root_does_not_wait),
        cmocka_unit_test(a_first_call_tells_of_no_earlier_one),
        cmocka_unit_test(a_leaders_failure_reaches_its_host),
        cmocka_unit_test(a_followers_failure_reaches_the_other_hosts),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
