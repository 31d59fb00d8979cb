#include "core/net/gate.h"

#include "core/net/door.h"
#include "core/settings.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

/*
 * A flood costs PORCH_SLOTS descriptors at most: a newcomer takes the slot of the oldest caller. As
 * only ACCEPT_BURST come in between two looks at the porch, a caller that answers gets many looks.
 */
enum { PORCH_SLOTS = 256, ACCEPT_BURST = 8, EVENT_BURST = 64 };

enum side { SIDE_DIAL = 1, SIDE_GATE };
enum verdict {
    WELCOME,
    OTHER_JOB,
    TOKEN_MISSING,
    TOKEN_UNEXPECTED,
    TOKEN_WRONG,
    TRUST_DIFFERS,
    OTHER_USER,
    OTHER_HOME,
    NO_HOME,
    VERDICT_COUNT
};

#define WAYS_IN                                                                                    \
    "; give every rank the same random PGSHIM_TOKEN, as from 'head -c 32 /dev/urandom | base64', " \
    "or PGSHIM_TRUST_NETWORK=1 if anyone who can reach rank 0 may join"

static const char *const refusals[VERDICT_COUNT] = {
    [OTHER_JOB] = "the two ends belong to different jobs, or were given different host lists",
    [TOKEN_MISSING] = "PGSHIM_TOKEN is set for the listener, but not for the caller",
    [TOKEN_UNEXPECTED] = "PGSHIM_TOKEN is set for the caller, but not for the listener",
    [TOKEN_WRONG] = "the two ends have different values of PGSHIM_TOKEN",
    [TRUST_DIFFERS] = "PGSHIM_TRUST_NETWORK is set for only one of the two ends",
    [OTHER_USER] = "the two ends belong to different users" WAYS_IN,
    [OTHER_HOME] = "the two ends do not share a home directory, with its .pgshim-secret" WAYS_IN,
    [NO_HOME] = "the listener cannot use the .pgshim-secret of its home directory" WAYS_IN,
};

struct transcript {
    uint64_t side;
    struct core_challenge of_gate, of_dial;
    struct core_greeting greeting;
};

struct caller {
    int fd;
    bool is_at_door;
    size_t have_bytes;
    struct core_challenge challenge;
    struct core_knock knock;
};

struct core_gate {
    int epoll, listeners[CORE_MAX_ADDRESSES + 1], listener_count;
    int door_fd; /* one of the listeners, or -1 */
    uint64_t job, door;
    bool checks_user, is_trusting, has_unproven;
    struct core_digest key;
    struct core_greeting unproven;
    char refusal[CORE_MESSAGE_BYTES];
    size_t arrivals;
    struct caller porch[PORCH_SLOTS];
};

static bool has_token(void)
{
    return core_settings.token[0] != '\0';
}

static bool is_trusting(const struct core_digest *secret)
{
    return !secret && !has_token() && core_settings.trust_network;
}

static bool checks_user(const struct core_digest *secret)
{
    return !secret && !has_token() && !core_settings.trust_network;
}

/* With no token and no secret, anyone can work it out. */
static struct core_digest key_of(const struct core_digest *secret)
{
    struct core_digest key = core_sha256(core_settings.token, strlen(core_settings.token));

    return secret ? core_hmac(&key, secret, sizeof *secret) : key;
}

static struct core_digest prove(const struct core_digest *key, enum side side,
                                const struct core_challenge *challenge,
                                const struct core_knock *knock)
{
    struct transcript transcript = {side, *challenge, knock->own, knock->greeting};

    return core_hmac(key, &transcript, sizeof transcript);
}

static int make_challenge(struct core_challenge *challenge)
{
    challenge->magic = CORE_GATE_MAGIC;
    return core_token_random(challenge->nonce, sizeof challenge->nonce);
}

static bool watch(struct core_gate *gate, int fd, size_t index)
{
    struct epoll_event event = {.events = EPOLLIN, .data.u64 = index};

    return epoll_ctl(gate->epoll, EPOLL_CTL_ADD, fd, &event) == 0;
}

static int release(struct core_gate *gate, struct caller *caller)
{
    int fd = caller->fd;

    if (fd >= 0)
        epoll_ctl(gate->epoll, EPOLL_CTL_DEL, fd, NULL);
    caller->fd = -1;
    return fd;
}

static void dismiss(struct core_gate *gate, struct caller *caller)
{
    int fd = release(gate, caller);

    core_socket_close(&fd);
}

void core_gate_close(struct core_gate *gate)
{
    if (!gate)
        return;
    for (int i = 0; i < gate->listener_count; i++)
        core_socket_close(&gate->listeners[i]);
    for (size_t i = 0; i < PORCH_SLOTS; i++)
        core_socket_close(&gate->porch[i].fd);
    core_socket_close(&gate->epoll);
    free(gate);
}

static int add_listener(struct core_gate *gate, int fd)
{
    gate->listeners[gate->listener_count] = fd;
    if (!watch(gate, fd, PORCH_SLOTS + (size_t)gate->listener_count++))
        return core_fail(CORE_ERR_SYSTEM, "epoll_ctl: %s", strerror(errno));
    return CORE_OK;
}

static int open_listeners(struct core_gate *gate, struct core_addresses *addresses)
{
    core_error_set("found no address to listen on");
    for (int i = 0; i < addresses->count; i++) {
        union core_address address = addresses->at[i];
        int fd = core_socket_listen(&address), error = errno;

        if (fd >= 0) {
            addresses->at[gate->listener_count] = address;
            if (add_listener(gate, fd) != CORE_OK)
                return CORE_ERR_SYSTEM;
        } else if (error == EADDRINUSE) {
            return core_fail(CORE_ERR_SYSTEM,
                             "cannot listen on %s: the port is in use, by another job or program "
                             "or by a second process with rank 0; end it, or choose another port",
                             core_address_text(&address).text);
        } else if (i == 0 || error != EAFNOSUPPORT) {
            core_error_set("cannot listen on %s: %s", core_address_text(&address).text,
                           core_socket_cause(error));
        }
    }
    addresses->count = gate->listener_count;
    return gate->listener_count > 0 ? CORE_OK : CORE_ERR_SYSTEM;
}

static int open_door(struct core_gate *gate)
{
    int status = core_token_random(&gate->door, sizeof gate->door);

    if (status != CORE_OK)
        return status;
    gate->door_fd = core_door_listen(gate->door);
    if (gate->door_fd < 0)
        return core_fail(CORE_ERR_SYSTEM, "cannot listen for this host's ranks: %s",
                         core_socket_cause(errno));
    return add_listener(gate, gate->door_fd);
}

int core_gate_open(struct core_addresses *addresses, uint64_t job, const struct core_digest *secret,
                   struct core_gate **out_gate)
{
    struct core_gate *gate = calloc(1, sizeof *gate);

    if (!gate)
        return core_fail(CORE_ERR_MEMORY, "out of memory for a listener");
    gate->job = job;
    gate->key = key_of(secret);
    gate->checks_user = checks_user(secret);
    gate->is_trusting = is_trusting(secret);
    gate->door_fd = -1;
    for (size_t i = 0; i < PORCH_SLOTS; i++)
        gate->porch[i].fd = -1;
    gate->epoll = core_socket_epoll();

    int status = gate->epoll < 0
                     ? core_fail(CORE_ERR_SYSTEM, "cannot listen: %s", core_socket_cause(errno))
                     : open_listeners(gate, addresses);
    if (status == CORE_OK && gate->checks_user)
        status = open_door(gate);
    if (status == CORE_OK)
        *out_gate = gate;
    else
        core_gate_close(gate);
    return status;
}

int core_gate_fd(const struct core_gate *gate)
{
    return gate->epoll;
}

const char *core_gate_refusal(const struct core_gate *gate)
{
    return gate->refusal[0] ? gate->refusal : NULL;
}

const struct core_greeting *core_gate_unproven(const struct core_gate *gate)
{
    return gate->has_unproven ? &gate->unproven : NULL;
}

static int free_a_descriptor(struct core_gate *gate, int error)
{
    for (size_t age = 0; age < PORCH_SLOTS; age++) {
        struct caller *oldest = &gate->porch[(gate->arrivals + age) % PORCH_SLOTS];

        if (oldest->fd >= 0) {
            dismiss(gate, oldest);
            return CORE_OK;
        }
    }
    return core_fail(CORE_ERR_SYSTEM, "cannot accept a connection: %s", core_socket_cause(error));
}

static int accept_callers(struct core_gate *gate, int listener)
{
    for (int i = 0; i < ACCEPT_BURST; i++) {
        int fd = core_socket_accept(listener);

        /* accept reports a full table even if nobody is waiting, so only the first one counts. */
        if (fd < 0)
            return i == 0 && (errno == EMFILE || errno == ENFILE) ? free_a_descriptor(gate, errno)
                                                                  : CORE_OK;
        size_t slot = gate->arrivals++ % PORCH_SLOTS;
        struct caller *caller = &gate->porch[slot];

        dismiss(gate, caller);
        *caller = (struct caller){
            .fd = fd, .is_at_door = listener == gate->door_fd, .challenge.door = gate->door};
        int status = make_challenge(&caller->challenge);
        if (status != CORE_OK)
            return status;
        if (!watch(gate, fd, slot) ||
            core_socket_write(fd, &caller->challenge, sizeof caller->challenge, NULL, 0) != 0)
            dismiss(gate, caller);
    }
    return CORE_OK;
}

static enum verdict judge(const struct core_gate *gate, const struct caller *caller,
                          struct core_digest *out_key)
{
    const struct core_greeting *greeting = &caller->knock.greeting;
    bool needs_home = gate->checks_user && !caller->is_at_door;

    *out_key = gate->key;
    if (greeting->job != gate->job)
        return OTHER_JOB;
    if (has_token() != (greeting->has_token != 0))
        return has_token() ? TOKEN_MISSING : TOKEN_UNEXPECTED;
    if (gate->is_trusting != (greeting->is_trusting != 0))
        return TRUST_DIFFERS;
    if (caller->is_at_door && !core_door_is_own(caller->fd))
        return OTHER_USER;
    if (needs_home && core_token_of_home(out_key) != CORE_OK)
        return greeting->user == geteuid() ? NO_HOME : OTHER_USER;

    struct core_digest proof = prove(out_key, SIDE_DIAL, &caller->challenge, &caller->knock);
    if (core_digest_equal(&proof, &caller->knock.proof))
        return WELCOME;
    if (!needs_home)
        return TOKEN_WRONG;
    return greeting->user == geteuid() ? OTHER_HOME : OTHER_USER;
}

static bool is_unproven(enum verdict verdict)
{
    return verdict == NO_HOME || verdict == OTHER_HOME;
}

static void note_refusal(struct core_gate *gate, const struct caller *caller, enum verdict verdict)
{
    if (verdict == NO_HOME)
        snprintf(gate->refusal, sizeof gate->refusal, "%.200s" WAYS_IN, core_error_text());
    else
        snprintf(gate->refusal, sizeof gate->refusal, "%s", refusals[verdict]);
    gate->has_unproven = is_unproven(verdict);
    gate->unproven = caller->knock.greeting;
}

/* Whether the caller has passed. */
static bool hear(struct core_gate *gate, struct caller *caller)
{
    int error =
        core_socket_fill(caller->fd, &caller->knock, sizeof caller->knock, &caller->have_bytes);

    if (error == EAGAIN)
        return false;
    if (!error && caller->knock.own.magic == CORE_GATE_MAGIC) {
        struct core_digest key;
        struct core_answer answer = {.verdict = judge(gate, caller, &key)};

        /* Only those who know the key get a proof, against which they could try guesses. */
        if (answer.verdict == WELCOME)
            answer.proof = prove(&key, SIDE_GATE, &caller->challenge, &caller->knock);
        else
            note_refusal(gate, caller, answer.verdict);
        if (core_socket_write(caller->fd, &answer, sizeof answer, NULL, 0) == 0 &&
            answer.verdict == WELCOME)
            return true;
    }
    dismiss(gate, caller);
    return false;
}

int core_gate_admit(struct core_gate *gate, int *out_fd, struct core_greeting *out_greeting)
{
    struct epoll_event events[EVENT_BURST];
    int count = epoll_wait(gate->epoll, events, EVENT_BURST, 0), status = CORE_OK;

    *out_fd = -1;
    gate->has_unproven = false;
    for (int i = 0; i < count && !gate->has_unproven; i++) {
        size_t slot = events[i].data.u64;

        if (slot < PORCH_SLOTS && hear(gate, &gate->porch[slot])) {
            *out_greeting = gate->porch[slot].knock.greeting;
            *out_fd = release(gate, &gate->porch[slot]);
            return CORE_OK;
        }
    }
    for (int i = 0; i < count && status == CORE_OK; i++)
        if (events[i].data.u64 >= PORCH_SLOTS)
            status = accept_callers(gate, gate->listeners[events[i].data.u64 - PORCH_SLOTS]);
    return status;
}

static enum core_dial_state hang_up(struct core_dial *dial, enum core_dial_state state,
                                    const char *cause)
{
    core_error_set("%s: %s", core_address_text(&dial->address).text, cause);
    core_socket_close(&dial->fd);
    return state;
}

enum core_dial_state core_dial_start(struct core_dial *dial, const union core_address *address,
                                     const struct core_greeting *greeting,
                                     const struct core_digest *secret)
{
    *dial = (struct core_dial){.fd = -1,
                               .address = *address,
                               .checks_user = checks_user(secret),
                               .key = key_of(secret),
                               .knock.greeting = *greeting};
    dial->knock.greeting.user = geteuid();
    dial->knock.greeting.has_token = has_token();
    dial->knock.greeting.is_trusting = is_trusting(secret);
    if (make_challenge(&dial->knock.own) != CORE_OK)
        return CORE_DIAL_REFUSED;
    dial->fd = core_socket_connect(address);
    return dial->fd < 0 ? hang_up(dial, CORE_DIAL_FAILED, core_socket_cause(errno))
                        : CORE_DIAL_PENDING;
}

static enum core_dial_state knock(struct core_dial *dial)
{
    dial->knock.proof = prove(&dial->key, SIDE_DIAL, &dial->challenge, &dial->knock);
    dial->knocked = true;
    dial->have_bytes = 0;

    int error = core_socket_write(dial->fd, &dial->knock, sizeof dial->knock, NULL, 0);
    return error ? hang_up(dial, CORE_DIAL_FAILED, core_socket_cause(error)) : CORE_DIAL_PENDING;
}

static enum core_dial_state knock_as_user(struct core_dial *dial)
{
    int door = core_door_connect(dial->challenge.door);

    if (door < 0 && errno != ECONNREFUSED)
        return hang_up(dial, CORE_DIAL_FAILED, core_socket_cause(errno));
    if (door >= 0 && core_door_is_own(door)) {
        core_socket_close(&dial->fd);
        dial->fd = door;
        dial->checks_user = false;
        dial->have_bytes = 0;
        return CORE_DIAL_PENDING;
    }
    core_socket_close(&door);
    /* Without a key it knocks in vain, but so the listener learns why this rank will not come. */
    if (core_token_of_home(&dial->key) != CORE_OK &&
        core_token_random(&dial->key, sizeof dial->key) != CORE_OK)
        return hang_up(dial, CORE_DIAL_REFUSED, core_error_text());
    return knock(dial);
}

static enum core_dial_state take_answer(struct core_dial *dial)
{
    struct core_digest proof = prove(&dial->key, SIDE_GATE, &dial->challenge, &dial->knock);
    uint32_t verdict = dial->answer.verdict;

    if (verdict >= VERDICT_COUNT)
        return hang_up(dial, CORE_DIAL_FAILED, "another program or version answers there");
    if (verdict == WELCOME && !core_digest_equal(&proof, &dial->answer.proof))
        verdict = dial->checks_user ? OTHER_HOME : TOKEN_WRONG;
    if (verdict == WELCOME)
        return CORE_DIAL_DONE;
    if (dial->checks_user && is_unproven(verdict) && core_token_of_home(&dial->key) != CORE_OK) {
        core_error_set("%.200s" WAYS_IN, core_error_text());
        return hang_up(dial, CORE_DIAL_REFUSED, core_error_text());
    }
    return hang_up(dial, CORE_DIAL_REFUSED, refusals[verdict]);
}

enum core_dial_state core_dial_step(struct core_dial *dial)
{
    void *message = dial->knocked ? (void *)&dial->answer : (void *)&dial->challenge;
    size_t bytes = dial->knocked ? sizeof dial->answer : sizeof dial->challenge;
    int error = core_socket_fill(dial->fd, message, bytes, &dial->have_bytes);

    if (dial->have_bytes >= sizeof dial->challenge.magic &&
        dial->challenge.magic != CORE_GATE_MAGIC)
        return hang_up(dial, CORE_DIAL_FAILED, "another program or version answers there");
    if (error == EAGAIN)
        return CORE_DIAL_PENDING;
    if (error)
        return hang_up(dial, CORE_DIAL_FAILED, core_socket_cause(error));
    if (dial->knocked)
        return take_answer(dial);
    return dial->checks_user ? knock_as_user(dial) : knock(dial);
}

bool core_dial_is_connected(const struct core_dial *dial)
{
    union core_address peer;

    return getpeername(dial->fd, &peer.any, &(socklen_t){sizeof peer}) == 0;
}
