#include "core/gate.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>

/*
 * A flood costs PORCH_SLOTS descriptors at most: a newcomer takes the slot of the oldest caller. As
 * only ACCEPT_BURST come in between two looks at the porch, a caller that answers gets many looks.
 */
enum { PORCH_SLOTS = 256, ACCEPT_BURST = 8, EVENT_BURST = 64 };

enum side { SIDE_DIAL = 1, SIDE_GATE };
enum verdict { WELCOME, TOKEN_MISSING, TOKEN_UNEXPECTED, TOKEN_WRONG, OTHER_JOB, VERDICT_COUNT };

static const char *const refusals[VERDICT_COUNT] = {
    [TOKEN_MISSING] = "PGSHIM_TOKEN is set for the listener, but not for the caller",
    [TOKEN_UNEXPECTED] = "PGSHIM_TOKEN is set for the caller, but not for the listener",
    [TOKEN_WRONG] = "the two ends have different values of PGSHIM_TOKEN",
    [OTHER_JOB] = "the two ends belong to different jobs, or were given different host lists",
};

struct transcript {
    uint64_t side;
    struct core_challenge of_gate, of_dial;
    struct core_greeting greeting;
};

struct caller {
    int fd;
    size_t have_bytes;
    struct core_challenge challenge;
    struct core_knock knock;
};

struct core_gate {
    int epoll, listeners[CORE_MAX_ADDRESSES], listener_count;
    uint64_t job;
    const char *refusal;
    size_t arrivals;
    struct caller porch[PORCH_SLOTS];
};

static struct transcript transcript_of(enum side side, const struct core_challenge *challenge,
                                       const struct core_knock *knock)
{
    return (struct transcript){side, *challenge, knock->own, knock->greeting};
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

static int open_listeners(struct core_gate *gate, struct core_addresses *addresses)
{
    core_error_set("found no address to listen on");
    for (int i = 0; i < addresses->count; i++) {
        union core_address address = addresses->at[i];
        int fd = core_socket_listen(&address), error = errno;

        if (fd >= 0) {
            addresses->at[gate->listener_count] = address;
            gate->listeners[gate->listener_count++] = fd;
            if (!watch(gate, fd, PORCH_SLOTS + (size_t)gate->listener_count - 1))
                return core_fail(CORE_ERR_SYSTEM, "epoll_ctl: %s", strerror(errno));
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

int core_gate_open(struct core_addresses *addresses, uint64_t job, struct core_gate **out_gate)
{
    int status = core_token_prepare();
    if (status != CORE_OK)
        return status;

    struct core_gate *gate = calloc(1, sizeof *gate);
    if (!gate)
        return core_fail(CORE_ERR_MEMORY, "out of memory for a listener");
    gate->job = job;
    for (size_t i = 0; i < PORCH_SLOTS; i++)
        gate->porch[i].fd = -1;
    gate->epoll = epoll_create1(EPOLL_CLOEXEC);
    status = gate->epoll < 0
                 ? core_fail(CORE_ERR_SYSTEM, "cannot listen: %s", core_socket_cause(errno))
                 : open_listeners(gate, addresses);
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
    return gate->refusal;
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
        *caller = (struct caller){.fd = fd};
        int status = make_challenge(&caller->challenge);
        if (status != CORE_OK)
            return status;
        if (!watch(gate, fd, slot) ||
            core_socket_write(fd, &caller->challenge, sizeof caller->challenge, NULL, 0) != 0)
            dismiss(gate, caller);
    }
    return CORE_OK;
}

static enum verdict judge(const struct core_gate *gate, const struct caller *caller)
{
    struct transcript transcript = transcript_of(SIDE_DIAL, &caller->challenge, &caller->knock);

    if (core_token_is_set() != (caller->knock.greeting.has_token != 0))
        return core_token_is_set() ? TOKEN_MISSING : TOKEN_UNEXPECTED;
    if (!core_token_verify(&transcript, sizeof transcript, caller->knock.proof))
        return TOKEN_WRONG;
    return caller->knock.greeting.job == gate->job ? WELCOME : OTHER_JOB;
}

/* Whether the caller has passed. */
static bool hear(struct core_gate *gate, struct caller *caller)
{
    int error =
        core_socket_fill(caller->fd, &caller->knock, sizeof caller->knock, &caller->have_bytes);

    if (error == EAGAIN)
        return false;
    if (!error && caller->knock.own.magic == CORE_GATE_MAGIC) {
        struct core_answer answer = {.verdict = judge(gate, caller)};
        struct transcript transcript = transcript_of(SIDE_GATE, &caller->challenge, &caller->knock);

        /* Only those who know the token get a proof, against which they could try guesses. */
        if (answer.verdict == WELCOME)
            core_token_prove(&transcript, sizeof transcript, answer.proof);
        else
            gate->refusal = refusals[answer.verdict];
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
    for (int i = 0; i < count; i++) {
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
                                     const struct core_greeting *greeting)
{
    *dial = (struct core_dial){.fd = -1, .address = *address, .knock.greeting = *greeting};
    dial->knock.greeting.has_token = core_token_is_set();
    if (core_token_prepare() != CORE_OK || make_challenge(&dial->knock.own) != CORE_OK)
        return CORE_DIAL_REFUSED;
    dial->fd = core_socket_connect(address);
    return dial->fd < 0 ? hang_up(dial, CORE_DIAL_FAILED, core_socket_cause(errno))
                        : CORE_DIAL_PENDING;
}

static enum core_dial_state knock(struct core_dial *dial)
{
    struct transcript transcript = transcript_of(SIDE_DIAL, &dial->challenge, &dial->knock);

    if (dial->challenge.magic != CORE_GATE_MAGIC)
        return hang_up(dial, CORE_DIAL_FAILED, "another program or version answers there");
    core_token_prove(&transcript, sizeof transcript, dial->knock.proof);
    dial->knocked = true;
    dial->have_bytes = 0;

    int error = core_socket_write(dial->fd, &dial->knock, sizeof dial->knock, NULL, 0);
    return error ? hang_up(dial, CORE_DIAL_FAILED, core_socket_cause(error)) : CORE_DIAL_PENDING;
}

static enum core_dial_state take_answer(struct core_dial *dial)
{
    struct transcript transcript = transcript_of(SIDE_GATE, &dial->challenge, &dial->knock);
    uint32_t verdict = dial->answer.verdict;

    if (verdict >= VERDICT_COUNT)
        return hang_up(dial, CORE_DIAL_FAILED, "another program or version answers there");
    if (verdict == WELCOME &&
        !core_token_verify(&transcript, sizeof transcript, dial->answer.proof))
        verdict = TOKEN_WRONG;
    return verdict == WELCOME ? CORE_DIAL_DONE
                              : hang_up(dial, CORE_DIAL_REFUSED, refusals[verdict]);
}

enum core_dial_state core_dial_step(struct core_dial *dial)
{
    void *message = dial->knocked ? (void *)&dial->answer : (void *)&dial->challenge;
    size_t bytes = dial->knocked ? sizeof dial->answer : sizeof dial->challenge;
    int error = core_socket_fill(dial->fd, message, bytes, &dial->have_bytes);

    if (error == EAGAIN)
        return CORE_DIAL_PENDING;
    if (error)
        return hang_up(dial, CORE_DIAL_FAILED, core_socket_cause(error));
    return dial->knocked ? take_answer(dial) : knock(dial);
}

bool core_dial_is_connected(const struct core_dial *dial)
{
    union core_address peer;

    return getpeername(dial->fd, &peer.any, &(socklen_t){sizeof peer}) == 0;
}
