/* usage: cases RANKS CASE [ARGUMENT...]. One job over real verbs, with no MPI; see job.sh. */
#include "core/parse.h"
#include "core/settings.h"
#include "core/wait.h"
#include "rdma/link.h"
#include "rdma/rdma.h"
#include "tests/rdma/ranks.h"

#include <dirent.h>
#include <malloc.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static size_t size_in(const char *text)
{
    size_t bytes;

    REQUIRE(text && core_parse_size(text, &bytes));
    return bytes;
}

static enum core_coll coll_in(const char *text)
{
    int coll;

    REQUIRE(text && core_parse_choice(text, core_coll_names, &coll));
    return (enum core_coll)coll;
}

static void call(enum core_coll coll, size_t bytes)
{
    static uint64_t seed;

    REQUIRE(ranks_try(coll, bytes, ++seed) == CORE_OK);
}

/* The same root every time, with the same buffer size. */
static int bcast_from(int root, unsigned *word)
{
    return core_engine_run(
        me.engine, &(struct core_call){
                       .coll = CORE_BCAST, .root = root, .send = word, .recv = word, .bytes = 4});
}

static void report_verbs(void)
{
    printf("rank %d: %zu sends, %zu inline, %zu reads, largest %zu, %zu registrations, %zu queue "
           "pairs\n",
           me.rank, me.verbs.sends, me.verbs.inline_sends, me.verbs.reads,
           me.verbs.largest_read_bytes, me.verbs.registrations, me.verbs.queue_pairs);
    printf("rank %d: service level %d, class %d; %s\n", me.rank, me.verbs.path.sl,
           me.verbs.path.grh.traffic_class, me.verbs.further_reads ? "striped" : "on one port");
}

/* MAX_BYTES: every collective, at and just past each threshold up to there. */
static void thresholds(char **arguments)
{
    size_t max_bytes = size_in(arguments[0]), size = (size_t)me.size;

    ranks_open();
    for (enum core_coll coll = 0; coll < CORE_COLL_COUNT; coll++) {
        if (!me.engine->ops->offers[coll].run)
            continue;

        struct sched_limits limits = sched_limits_for(me.link, coll);
        size_t chunk_bytes = core_settings.chunk_bytes;
        size_t edges[] = {1,
                          256,
                          core_settings.eager_max_bytes,
                          core_settings.eager_max_bytes * size,
                          me.link->small_bytes / size,
                          limits.tree_bytes,
                          limits.halving_bytes,
                          chunk_bytes * size,
                          chunk_bytes * size * (size_t)core_settings.inflight,
                          core_settings.rdma_register_min_bytes - 1};

        for (size_t i = 0; i < CORE_LENGTH(edges); i++) {
            if (edges[i] > 0 && edges[i] <= max_bytes) {
                call(coll, edges[i]);
                call(coll, edges[i] + 12 * size);
            }
        }
    }
    ranks_close();
    report_verbs();
}

static int random_call(uint64_t *random, size_t max_bytes)
{
    enum core_coll offers[CORE_COLL_COUNT];
    size_t offer_count = (size_t)trial_offers(me.engine, offers);
    enum core_coll coll = offers[trial_random(random) % offer_count];
    size_t bytes = trial_random(random) % max_bytes;

    bytes >>= trial_random(random) % 12;
    if (trial_random(random) % 32 == (uint64_t)me.rank)
        usleep(2000);
    return ranks_try(coll, bytes, trial_random(random));
}

/* SEED CALLS MAX_BYTES: any calls, with ranks that are late now and then. */
static void mixed(char **arguments)
{
    uint64_t random = size_in(arguments[0]);

    ranks_open();
    for (size_t left = size_in(arguments[1]); left > 0; left--)
        REQUIRE(random_call(&random, size_in(arguments[2])) == CORE_OK);
    ranks_close();
    report_verbs();
}

/* COLLECTIVE BYTES TIMES. Each time, new buffers are mapped where the old ones were. */
static void repeat(char **arguments)
{
    mallopt(M_MMAP_THRESHOLD, 64 * CORE_KIB);
    ranks_open();
    me.verbs = (struct ranks_verbs){0};
    for (size_t left = size_in(arguments[2]); left > 0; left--) {
        if (left % (size_t)me.size == (size_t)me.rank)
            usleep(5000);
        call(coll_in(arguments[0]), size_in(arguments[1]));
    }
    ranks_close();
    report_verbs();
}

/* The words that the ranks share. */
enum { ROOT_ROUND, STALLED_ROUND, IS_STOPPED, WAS_PROBED };

static int note_stall(struct core_watch *watch, const struct core_wait *wait, uint64_t waited_ns)
{
    const struct rdma_link *link = (const struct rdma_link *)me.link;

    (void)watch, (void)wait, (void)waited_ns;
    for (int i = 0; i < link->peer_count; i++)
        if ((uint8_t)(link->peers[i]->sent_count - link->peers[i]->acked) == link->window)
            me.shared[STALLED_ROUND] = me.shared[ROOT_ROUND];
    return CORE_OK;
}

/* A root that runs far ahead uses up its credits, and the counts wrap several times. */
static void flood(char **arguments)
{
    struct core_watch watch = {.check = note_stall};

    (void)arguments;
    ranks_open();
    if (me.rank == 0) {
        core_wait_set_watchful();
        core_watch_push(&watch);
    }
    for (unsigned round = 1; round <= 1000; round++) {
        unsigned word = me.rank == 0 ? round : 0;

        if (me.rank == 0)
            me.shared[ROOT_ROUND] = round;
        while (me.rank != 0 && round % 200 == 100 && me.shared[STALLED_ROUND] < round)
            sched_yield();
        REQUIRE(bcast_from(0, &word) == CORE_OK && word == round);
    }
    ranks_close();
}

/* The root broadcasts and closes before any other rank makes the call. */
static void leave(char **arguments)
{
    for (size_t left = size_in(arguments[0]); left > 0; left--) {
        ranks_open();
        if (me.rank != 0)
            board_barrier();
        for (unsigned round = 1; round <= 6; round++) {
            unsigned word = me.rank == 0 ? round : 0;

            REQUIRE(bcast_from(0, &word) == CORE_OK && word == round);
        }
        ranks_close();
        if (me.rank == 0)
            board_barrier();
    }
}

/* More probes than peers take a second round, which follows only on an answer. */
static int note_probes(struct core_watch *watch, const struct core_wait *wait, uint64_t waited_ns)
{
    static size_t earlier_probes;

    (void)watch, (void)wait, (void)waited_ns;
    if (!me.shared[IS_STOPPED])
        earlier_probes = me.verbs.probes;
    else if (me.verbs.probes > earlier_probes + (size_t)me.size - 1)
        me.shared[WAS_PROBED] = true;
    return CORE_OK;
}

/* For several timeouts, and until some rank has probed. */
static void be_stopped(void)
{
    pid_t rank = getpid();
    int status;

    if (fork() == 0) {
        REQUIRE(kill(rank, SIGSTOP) == 0);
        me.shared[IS_STOPPED] = true;
        usleep((useconds_t)(4e6 * core_settings.rdma_timeout_s));
        while (!me.shared[WAS_PROBED] && getppid() == rank)
            sched_yield();
        _exit(kill(rank, SIGCONT));
    }
    REQUIRE(wait(&status) > 0 && status == 0);
}

/* The last rank stops while the others wait for it. */
static void slow(char **arguments)
{
    struct core_watch watch = {.check = note_probes};

    (void)arguments;
    ranks_open();
    call(CORE_BARRIER, 0);
    core_watch_push(&watch);
    if (me.rank == me.size - 1)
        be_stopped();
    call(CORE_ALLREDUCE, CORE_MIB);
    call(CORE_ALLREDUCE, 8);
    ranks_close();
}

static void expect_failure(int status)
{
    REQUIRE(status != CORE_OK);
    printf("rank %d failed: %s\n", me.rank, core_error_text());
    REQUIRE(ranks_try(CORE_BARRIER, 0, 0) == status);
    ranks_close();
}

static void die(int signal_number)
{
    (void)signal_number;
    raise(SIGKILL);
}

/* SEED MAX_BYTES [COMMAND]: amid any calls, rank 1 runs the command, or else is killed. */
static void fault(char **arguments)
{
    uint64_t random = size_in(arguments[0]);
    struct itimerval soon = {.it_value.tv_usec = 1 + (long)(trial_random(&random) % 100000)};
    int status = CORE_OK;

    ranks_open();
    call(CORE_BARRIER, 0);
    board_barrier();
    if (me.rank == 1 && !arguments[2]) {
        signal(SIGALRM, die);
        setitimer(ITIMER_REAL, &soon, NULL);
    } else if (me.rank == 1 && fork() == 0) {
        setpriority(PRIO_PROCESS, 0, -20); /* or the ranks would leave it little of one CPU */
        execlp("sh", "sh", "-c", arguments[2], NULL);
        _exit(1);
    }
    while (status == CORE_OK)
        status = random_call(&random, size_in(arguments[1]));
    expect_failure(status);
    wait(NULL);
}

/* The root dies before a Bcast, so the others have sent nothing that could fail. */
static void silence(char **arguments)
{
    unsigned word;

    (void)arguments;
    ranks_open();
    call(CORE_BARRIER, 0); /* connects the tree's ranks, which does take messages */
    board_barrier();
    if (me.rank == 1)
        raise(SIGKILL);
    expect_failure(bcast_from(1, &word));
}

static int lose_patience(struct core_watch *watch, const struct core_wait *wait, uint64_t waited_ns)
{
    (void)watch, (void)wait, (void)waited_ns;
    return core_fail(CORE_ERR_TIMEOUT, "out of patience");
}

/* Rank 0 gives up on rank 1, which makes the call only after that. */
static void give_up(char **arguments)
{
    struct core_watch watch = {.check = lose_patience};

    (void)arguments;
    ranks_open();
    if (me.rank == 0)
        core_watch_push(&watch);
    if (me.rank == 1)
        board_barrier();
    expect_failure(ranks_try(CORE_ALLREDUCE, CORE_MIB, 1));
    if (me.rank != 1)
        board_barrier();
}

static void mismatch(char **arguments)
{
    ranks_open();
    expect_failure(ranks_try(CORE_ALLREDUCE, size_in(arguments[me.rank > 0]), 1));
}

/* any|hardware...: says how each opening went. */
static void try_open(char **arguments)
{
    for (char **kind = arguments; *kind; kind++) {
        int status =
            (strcmp(*kind, "any") ? rdma_link_open_hardware : rdma_link_open)(&me.team, &me.link);

        printf("rank %d, %s: %s\n", me.rank, *kind, status == CORE_OK ? "open" : core_error_text());
        REQUIRE((status == CORE_OK) == (me.link != NULL) && !core_team_out_of_step());
        if (me.link)
            me.link->ops->close(me.link);
    }
}

/* As under MPI: connect all peers at once, vote, and use the link or close it. */
static void connect_all(char **arguments)
{
    int peers[16], count = 0;

    (void)arguments;
    REQUIRE(rdma_link_open(&me.team, &me.link) == CORE_OK);
    for (int distance = 1; distance < me.size; distance++)
        peers[count++] = (me.rank + distance) % me.size;

    int status = core_team_vote(&me.team, me.link->ops->connect(me.link, peers, count));

    if (status == CORE_OK)
        printf("rank %d connected, %d rails\n", me.rank, ((struct rdma_link *)me.link)->rail_count);
    else
        printf("rank %d falls back: %s\n", me.rank, core_error_text());
    me.link->ops->close(me.link);
}

/* A receive with room to spare, between two that fit. */
static void shorter(char **arguments)
{
    enum { ROOM = 300000, COUNT = 3 };
    static const size_t sizes[COUNT] = {ROOM, 200001, 100};
    static unsigned char buffers[COUNT][ROOM];
    struct core_transfer transfers[COUNT];

    (void)arguments;
    REQUIRE(rdma_link_open(&me.team, &me.link) == CORE_OK);
    for (size_t at = 0; me.rank == 0 && at < sizeof buffers; at++)
        buffers[at / ROOM][at % ROOM] = (unsigned char)(1 + at % 251);
    me.link->ops->pin(me.link, buffers, sizeof buffers, CORE_PIN_TARGET);
    for (int i = 0; i < COUNT; i++) {
        bool has_room = me.rank == 1 && i == 1;

        transfers[i] = (struct core_transfer){.peer = 1 - me.rank,
                                              .buffer = buffers[i],
                                              .bytes = has_room ? ROOM : sizes[i],
                                              .may_be_shorter = has_room};
        REQUIRE((me.rank ? rdma_recv : rdma_send)(me.link, &transfers[i]) == CORE_OK);
    }
    for (int i = 0; i < COUNT; i++)
        while (!transfers[i].done)
            REQUIRE(rdma_progress(me.link) == CORE_OK && sched_yield() == 0);
    for (size_t at = 0; me.rank == 1 && at < sizeof buffers; at++)
        REQUIRE(buffers[at / ROOM][at % ROOM] == (at % ROOM < sizes[at / ROOM] ? 1 + at % 251 : 0));
    me.link->ops->close(me.link);
    report_verbs();
}

/* The odd ranks are one team, in reverse order, and the even ones are in none. */
static void team(char **arguments)
{
    static const int members[] = {5, 3, 1};

    (void)arguments;
    REQUIRE(me.size == 6);
    me.rank = me.team.rank = (5 - me.rank) / 2;
    me.size = me.team.size = me.team.coord->rank % 2 ? 3 : 0;
    me.team.members = members;
    if (me.size == 0) {
        REQUIRE(rdma_link_open(&me.team, &me.link) == CORE_OK && !me.link);
        return;
    }
    ranks_open();
    call(CORE_ALLGATHER, 100000);
    ranks_close();
}

static void forks(char **arguments)
{
    (void)arguments;
    ranks_open();
    for (int round = 0; round < 4; round++) {
        int status;

        call(CORE_ALLREDUCE, 2 * CORE_MIB);
        call(CORE_ALLREDUCE, 20000);
        if (fork() == 0)
            exit(0);
        REQUIRE(wait(&status) > 0 && status == 0);
        rdma_verbs.is_fork_safe = round % 2; /* as before Linux 5.12 */
        me.verbs.registrations = 0;
        call(CORE_ALLREDUCE, 2 * CORE_MIB);
        REQUIRE((me.verbs.registrations > 0) == rdma_verbs.is_fork_safe);
    }
    ranks_close();
}

struct usage {
    size_t descriptors, mapped_kib, pinned_kib;
};

static struct usage usage_now(void)
{
    struct usage usage = {0};
    DIR *descriptors = opendir("/proc/self/fd");
    FILE *status = fopen("/proc/self/status", "r");

    REQUIRE(descriptors && status);
    while (readdir(descriptors))
        usage.descriptors++;
    for (char line[256]; fgets(line, sizeof line, status);) {
        sscanf(line, "VmSize: %zu", &usage.mapped_kib);
        sscanf(line, "VmPin: %zu", &usage.pinned_kib);
    }
    closedir(descriptors);
    fclose(status);
    return usage;
}

/* TIMES. One link stays open, so that closing the device hides no leak. */
static void cycles(char **arguments)
{
    struct usage at_start = usage_now(), warm = {0};

    mallopt(M_MMAP_THRESHOLD, 64 * CORE_KIB);
    ranks_open();

    struct core_engine *kept = me.engine;

    for (size_t round = 0; round < size_in(arguments[0]); round++) {
        ranks_open();
        call(CORE_BARRIER, 0);
        call(CORE_ALLREDUCE, 200000);
        ranks_close();
        if (round == 2)
            warm = usage_now();
    }

    struct usage last = usage_now();

    REQUIRE(last.descriptors == warm.descriptors && last.pinned_kib == warm.pinned_kib);
    REQUIRE(warm.pinned_kib > 0 && last.mapped_kib <= warm.mapped_kib);
    kept->ops->close(kept);
    last = usage_now();
    REQUIRE(last.descriptors == at_start.descriptors && last.pinned_kib == 0);
}

static void describe(char **arguments)
{
    (void)arguments;
    rdma_describe(stdout);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*body)(char **arguments);
    } cases[] = {
        {"thresholds", thresholds}, {"mixed", mixed},     {"repeat", repeat},
        {"flood", flood},           {"leave", leave},     {"slow", slow},
        {"fault", fault},           {"silence", silence}, {"give-up", give_up},
        {"mismatch", mismatch},     {"open", try_open},   {"team", team},
        {"forks", forks},           {"cycles", cycles},   {"describe", describe},
        {"connect", connect_all},   {"shorter", shorter},
    };

    for (size_t i = 0; argc >= 3 && i < CORE_LENGTH(cases); i++)
        if (strcmp(argv[2], cases[i].name) == 0)
            return ranks_run((int)size_in(argv[1]), cases[i].body, argv + 3);
    fprintf(stderr, "usage: %s RANKS CASE [ARGUMENT...]\n", argv[0]);
    return 2;
}
