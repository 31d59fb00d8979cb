/* The gate, the hub and a rank, each against a misbehaving other end of our own, on loopback. */
#include "coord/wire.h"
#include "coord/hub.h"
#include "coord/star.h"
#include "core/net/door.h"
#include "core/net/gate.h"
#include "core/settings.h"
#include "tests/schedule/trial.h"
#include "tests/unit/unit.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define TOKEN "correct horse battery staple"
#define JOB core_hash(0, "", 0) /* of a job with no name */

static bool has_ipv6 = true;
static const struct core_digest *secret; /* of gates and dials */

int __real_socket(int family, int type, int protocol);

int __wrap_socket(int family, int type, int protocol)
{
    errno = EAFNOSUPPORT;
    return family == AF_INET6 && !has_ipv6 ? -1 : __real_socket(family, type, protocol);
}

static _Atomic time_t frozen_s; /* 0 lets the clock run */

int __real_clock_gettime(clockid_t clock, struct timespec *out);

int __wrap_clock_gettime(clockid_t clock, struct timespec *out)
{
    *out = (struct timespec){.tv_sec = frozen_s};
    return out->tv_sec ? 0 : __real_clock_gettime(clock, out);
}

static void use_token(const char *token)
{
    setenv("PGSHIM_TOKEN", token, 1);
    assert_int_equal(core_settings_load(), CORE_OK);
}

static struct core_gate *open_gate(union core_address *out_address)
{
    struct core_addresses addresses = {0};
    struct core_gate *gate;

    core_addresses_resolve(&addresses, "127.0.0.1", 0);
    assert_int_equal(core_gate_open(&addresses, JOB, secret, &gate), CORE_OK);
    *out_address = addresses.at[0];
    return gate;
}

static struct coord_job job_at(const union core_address *address, int rank)
{
    return (struct coord_job){"127.0.0.1", ntohs(address->v4.sin_port), rank, 2, 0};
}

static void put(int fd, const void *data, size_t bytes)
{
    core_socket_write(fd, data, bytes, NULL, 0);
}

/* Runs the gate until it has said that much, or has hung up. It must admit nobody. */
static int hear_gate(struct core_gate *gate, int fd, void *buffer, size_t bytes)
{
    size_t have_bytes = 0;
    int error, admitted;

    while ((error = core_socket_fill(fd, buffer, bytes, &have_bytes)) == EAGAIN) {
        assert_int_equal(core_gate_admit(gate, &admitted, &(struct core_greeting){0}), CORE_OK);
        assert_int_equal(admitted, -1);
    }
    return error;
}

/* Drives a dial, and the gate if it is ours. Returns the gate's end, or -1. */
static int pass(struct core_gate *gate, const union core_address *address, struct core_dial *dial)
{
    struct core_greeting greeting = {.job = JOB, .rank = 1, .size = 2, .patience_ms = -1};
    enum core_dial_state state = core_dial_start(dial, address, &greeting, secret);
    int fd = -1;

    for (; state == CORE_DIAL_PENDING; state = core_dial_step(dial))
        if (gate && fd < 0)
            core_gate_admit(gate, &fd, &greeting);
        else
            core_socket_wait(dial->fd, POLLIN, CORE_NO_DEADLINE);
    assert_int_equal(state, CORE_DIAL_DONE);
    return fd;
}

static void a_recorded_knock_does_not_pass_again(void **state)
{
    union core_address address;
    struct core_dial dial;
    struct core_answer answer;

    (void)state;
    use_token(TOKEN);
    struct core_gate *gate = open_gate(&address);
    core_socket_close(&(int){pass(gate, &address, &dial)});
    core_socket_close(&dial.fd);
    /* The dial holds every byte that went either way. */
    assert_null(memmem(&dial, sizeof dial, TOKEN, 6));

    int fd = core_socket_connect(&address);
    assert_int_equal(hear_gate(gate, fd, &dial.challenge, sizeof dial.challenge), 0);
    put(fd, &dial.knock, sizeof dial.knock);
    assert_int_equal(hear_gate(gate, fd, &answer, sizeof answer), 0);
    assert_int_not_equal(answer.verdict, 0);
    assert_memory_equal(&answer.proof, &(struct core_digest){0}, sizeof answer.proof);
    core_socket_close(&fd);
    core_gate_close(gate);
}

static void a_listener_must_know_the_token_too(void **state)
{
    union core_address address = {.v4 = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}}};
    int listener = core_socket_listen(&address);
    struct core_answer echo = {0};
    struct core_dial dial;

    (void)state;
    use_token(TOKEN);
    enum core_dial_state dial_state =
        core_dial_start(&dial, &address, &(struct core_greeting){0}, NULL);
    core_socket_wait(listener, POLLIN, CORE_NO_DEADLINE);
    int fd = core_socket_accept(listener);
    put(fd, &(struct core_challenge){.magic = CORE_GATE_MAGIC}, sizeof(struct core_challenge));
    while (!dial.knocked)
        core_dial_step(&dial);
    echo.proof = dial.knock.proof;
    put(fd, &echo, sizeof echo);
    while (dial_state == CORE_DIAL_PENDING)
        dial_state = core_dial_step(&dial);
    assert_int_equal(dial_state, CORE_DIAL_REFUSED);
    core_socket_close(&fd);
    core_socket_close(&listener);
}

/* As between the ranks of a TCP link, where a trusted network makes no difference. */
static void a_gate_with_a_secret_admits_only_those_who_know_it(void **state)
{
    static const struct core_digest right = {"right"}, wrong = {"wrong"};
    const struct core_digest *const guesses[] = {&wrong, NULL};
    union core_address address;
    struct core_dial dial;

    (void)state;
    use_token("");
    core_settings.trust_network = true;
    secret = &right;
    struct core_gate *gate = open_gate(&address);
    for (size_t i = 0; i < CORE_LENGTH(guesses); i++) {
        struct core_greeting greeting = {.job = JOB};
        enum core_dial_state dial_state = core_dial_start(&dial, &address, &greeting, guesses[i]);

        for (int fd; dial_state == CORE_DIAL_PENDING; dial_state = core_dial_step(&dial)) {
            assert_int_equal(core_gate_admit(gate, &fd, &greeting), CORE_OK);
            assert_int_equal(fd, -1);
        }
        assert_int_equal(dial_state, CORE_DIAL_REFUSED);
    }
    core_socket_close(&(int){pass(gate, &address, &dial)});
    core_socket_close(&dial.fd);
    core_gate_close(gate);
    secret = NULL;
}

static void the_door_admits_no_other_user(void **state)
{
    struct core_greeting greeting = {.job = JOB};
    enum core_dial_state dial_state = CORE_DIAL_PENDING;
    struct core_challenge challenge;
    union core_address address;
    struct core_dial dial;

    (void)state;
    if (geteuid() != 0) {
        print_message("# acting as another user needs root\n");
        skip();
    }
    use_token("");
    struct core_gate *gate = open_gate(&address);
    core_dial_start(&dial, &address, &greeting, NULL);
    assert_int_equal(hear_gate(gate, dial.fd, &challenge, sizeof challenge), 0);
    core_socket_close(&dial.fd);
    assert_int_equal(seteuid(4711), 0);
    dial.fd = core_door_connect(challenge.door);
    assert_int_equal(seteuid(0), 0);
    dial.checks_user = false;
    for (int fd; dial_state == CORE_DIAL_PENDING; dial_state = core_dial_step(&dial)) {
        assert_int_equal(core_gate_admit(gate, &fd, &greeting), CORE_OK);
        assert_int_equal(fd, -1);
    }
    assert_int_equal(dial_state, CORE_DIAL_REFUSED);
    assert_non_null(strstr(core_error_text(), "different users"));
    core_gate_close(gate);
}

/* Without the door, it cannot prove its user. */
static enum core_dial_state call_hub(const union core_address *address, int rank, bool finds_door,
                                     struct core_dial *dial)
{
    struct core_greeting greeting = {.job = JOB, .rank = rank, .size = 4, .patience_ms = -1};
    enum core_dial_state state = core_dial_start(dial, address, &greeting, NULL);

    dial->checks_user = finds_door;
    for (; state == CORE_DIAL_PENDING; state = core_dial_step(dial))
        core_socket_wait(dial->fd, POLLIN, CORE_NO_DEADLINE);
    return state;
}

static void a_job_goes_on_if_the_true_rank_follows_an_unproven_one(void **state)
{
    union core_address address;
    struct core_dial dials[4];
    struct coord_frame frame;
    struct coord_hub *hub;

    (void)state;
    use_token("");
    frozen_s = 1;
    core_gate_close(open_gate(&address));
    struct coord_job job = job_at(&address, 0);
    job.size = 4;
    assert_int_equal(coord_hub_start(&job, JOB, &hub, &dials[0].fd), CORE_OK);
    assert_int_equal(call_hub(&address, 1, false, &dials[1]), CORE_DIAL_REFUSED);
    for (int rank = 1; rank < job.size; rank++) {
        frozen_s = rank < 3 ? 1 : 10;
        assert_int_equal(call_hub(&address, rank, true, &dials[rank]), CORE_DIAL_DONE);
    }
    assert_int_equal(core_socket_read(dials[0].fd, &frame, sizeof frame, CORE_NO_DEADLINE), 0);
    assert_int_equal(frame.kind, COORD_START);
    for (int rank = 0; rank < job.size; rank++)
        core_socket_close(&dials[rank].fd);
    coord_hub_finish(hub);
    frozen_s = 0;
}

static void fuzzed_knocks_never_pass(void **state)
{
    union core_address address;
    struct core_dial dial;
    uint64_t seed = 1;

    (void)state;
    use_token(TOKEN);
    struct core_gate *gate = open_gate(&address);
    for (int round = 0; round < 300; round++) {
        union {
            struct core_knock knock;
            uint64_t words[32];
        } noise;
        int fd = core_socket_connect(&address);

        for (size_t i = 0; i < CORE_LENGTH(noise.words); i++)
            noise.words[i] = trial_random(&seed);
        if (round % 2) {
            noise.knock.own.magic = CORE_GATE_MAGIC;
            noise.knock.greeting.job = JOB;
            noise.knock.greeting.has_token = (uint32_t)round % 3;
        }
        assert_int_equal(hear_gate(gate, fd, &dial.challenge, sizeof dial.challenge), 0);
        put(fd, &noise, trial_random(&seed) % sizeof noise);
        shutdown(fd, SHUT_WR);
        assert_int_not_equal(hear_gate(gate, fd, &noise, sizeof noise), 0);
        core_socket_close(&fd);
    }
    core_socket_close(&(int){pass(gate, &address, &dial)});
    core_socket_close(&dial.fd);
    core_gate_close(gate);
}

/* A few frames, sound or not, and then the end of the stream. */
static void babble(int fd, uint64_t *seed)
{
    static const uint64_t numbers[] = {
        0, 0, 0, 1, 2, 8, 511, 512, COORD_MAX_WHOLE_BYTES, COORD_MAX_WHOLE_BYTES + 1, UINT64_MAX};
    char body[600];

    memset(body, '\033', sizeof body);
    for (uint64_t count = trial_random(seed) % 4; count > 0; count--) {
        struct coord_frame frame = {.kind = (uint16_t)(trial_random(seed) % (COORD_GONE + 2)),
                                    .value =
                                        (int32_t)numbers[trial_random(seed) % CORE_LENGTH(numbers)],
                                    .tag = numbers[trial_random(seed) % CORE_LENGTH(numbers)],
                                    .bytes = numbers[trial_random(seed) % CORE_LENGTH(numbers)]};

        put(fd, &frame, trial_random(seed) % 16 ? sizeof frame : 5);
        put(fd, body, core_min(frame.bytes, sizeof body));
    }
    shutdown(fd, SHUT_WR);
}

struct rank {
    struct coord_job job;
    int status;
    char message[CORE_MESSAGE_BYTES];
};

/* Exchanges until that fails. */
static void *run_rank(void *argument)
{
    struct rank *rank = argument;
    struct core_coord *coord = NULL;
    int32_t all[2];

    rank->status = coord_star_open(&rank->job, &coord);
    while (rank->status == CORE_OK && (rank->status = coord_star_check(coord, 0)) == CORE_OK)
        rank->status = coord->ops->allgather(coord, &rank->status, all, sizeof *all);
    memcpy(rank->message, core_error_text(), sizeof rank->message);
    if (coord)
        coord->ops->close(coord);
    return NULL;
}

static void assert_failed_cleanly(pthread_t thread, const struct rank *rank)
{
    pthread_join(thread, NULL);
    assert_in_range(-rank->status, 1, -CORE_ERR_STATE);
    assert_null(strchr(rank->message, '\033'));
}

static void a_rank_survives_a_fuzzed_hub(void **state)
{
    union core_address address;
    uint64_t seed = 2;

    (void)state;
    use_token("");
    struct core_gate *gate = open_gate(&address);
    for (int round = 0; round < 500; round++) {
        struct rank rank = {.job = job_at(&address, 1)};
        pthread_t thread;
        int fd = -1;

        pthread_create(&thread, NULL, run_rank, &rank);
        while (fd < 0 && core_socket_wait(core_gate_fd(gate), POLLIN, CORE_NO_DEADLINE) == 0)
            core_gate_admit(gate, &fd, &(struct core_greeting){0});
        if (round % 4)
            put(fd, &(struct coord_frame){.kind = COORD_START, .value = 1, .tag = 2},
                sizeof(struct coord_frame));
        babble(fd, &seed);
        assert_failed_cleanly(thread, &rank);
        core_socket_close(&fd);
    }
    core_gate_close(gate);
}

static void the_hub_survives_a_fuzzed_rank(void **state)
{
    uint64_t seed = 3;

    (void)state;
    use_token("");
    for (int round = 0; round < 500; round++) {
        union core_address address;
        struct coord_frame frame;
        struct coord_hub *hub;
        struct core_dial dial;
        int own;

        has_ipv6 = round % 2;
        core_gate_close(open_gate(&address));
        struct coord_job job = job_at(&address, 0);
        assert_int_equal(coord_hub_start(&job, JOB, &hub, &own), CORE_OK);
        pass(NULL, &address, &dial);
        assert_int_equal(core_socket_read(dial.fd, &frame, sizeof frame, CORE_NO_DEADLINE), 0);
        babble(dial.fd, &seed);
        /* No part can match this one, so the round cannot end well. */
        put(own, &(struct coord_frame){.kind = COORD_PART, .tag = 99}, sizeof frame);
        do {
            char body[COORD_MAX_TEXT_BYTES + CORE_NOTE_BYTES];

            assert_int_equal(core_socket_read(own, &frame, sizeof frame, CORE_NO_DEADLINE), 0);
            assert_in_range(frame.bytes, 0, sizeof body);
            assert_int_equal(core_socket_read(own, body, frame.bytes, CORE_NO_DEADLINE), 0);
        } while (frame.kind == COORD_START || frame.kind == COORD_STOPPED ||
                 frame.kind == COORD_NOTE);
        assert_int_equal(frame.kind, COORD_FAIL);
        assert_in_range(frame.bytes, 1, COORD_MAX_TEXT_BYTES);
        coord_hub_finish(hub);
        core_socket_close(&own);
        core_socket_close(&dial.fd);
    }
}

static void an_echo_gives_way_to_its_cause(void **state)
{
    const struct {
        struct coord_frame frame;
        char text[8];
    } aborts[] = {
        {{.kind = COORD_ABORT, .tag = COORD_ECHO, .bytes = 8}, "first"},
        {{.kind = COORD_ABORT, .tag = COORD_ECHO, .bytes = 8}, "second"},
        {{.kind = COORD_ABORT, .bytes = 8}, "cause"},
    };

    (void)state;
    for (size_t count = 1; count <= CORE_LENGTH(aborts); count++) {
        union core_address address;
        struct coord_hub *hub;
        struct core_dial dial;
        struct coord_frame frame;
        char text[CORE_MESSAGE_BYTES] = "";
        int own;

        core_gate_close(open_gate(&address));
        struct coord_job job = job_at(&address, 0);
        assert_int_equal(coord_hub_start(&job, JOB, &hub, &own), CORE_OK);
        pass(NULL, &address, &dial);
        assert_int_equal(core_socket_read(own, &frame, sizeof frame, CORE_NO_DEADLINE), 0);
        put(dial.fd, aborts, count * sizeof *aborts);
        assert_int_equal(core_socket_read(own, &frame, sizeof frame, CORE_NO_DEADLINE), 0);
        assert_int_equal(frame.kind, COORD_FAIL);
        assert_int_equal(core_socket_read(own, text, frame.bytes, CORE_NO_DEADLINE), 0);
        assert_non_null(strstr(text, count < 3 ? "rank 1: first" : "rank 1: cause"));
        coord_hub_finish(hub);
        core_socket_close(&own);
        core_socket_close(&dial.fd);
    }
}

static void ranks_meet_without_ipv6(void **state)
{
    union core_address address;
    struct core_coord *coord;
    pthread_t thread;

    (void)state;
    has_ipv6 = false;
    core_gate_close(open_gate(&address));
    struct coord_job job = job_at(&address, 0);
    strcpy(job.host, "::1");
    struct rank other = {.job = job};
    other.job.rank = 1;
    pthread_create(&thread, NULL, run_rank, &other);
    assert_int_equal(coord_star_open(&job, &coord), CORE_OK);
    coord_star_abort(coord, 7, "enough");
    assert_failed_cleanly(thread, &other);
    assert_string_equal(other.message, "rank 0: enough");
    assert_int_equal(coord_star_check(coord, 0), CORE_ERR_PEER);
    assert_int_equal(coord_star_exit_code(coord), 7);
    coord->ops->close(coord);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_recorded_knock_does_not_pass_again),
        cmocka_unit_test(a_listener_must_know_the_token_too),
        cmocka_unit_test(a_gate_with_a_secret_admits_only_those_who_know_it),
        cmocka_unit_test(the_door_admits_no_other_user),
        cmocka_unit_test(a_job_goes_on_if_the_true_rank_follows_an_unproven_one),
        cmocka_unit_test(fuzzed_knocks_never_pass),
        cmocka_unit_test(a_rank_survives_a_fuzzed_hub),
        cmocka_unit_test(the_hub_survives_a_fuzzed_rank),
        cmocka_unit_test(an_echo_gives_way_to_its_cause),
        cmocka_unit_test(ranks_meet_without_ipv6),
    };

    alarm(120);
    setenv("HOME", "/dev/null", 1);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
