#include "coord/star.h"

#include "coord/hub.h"
#include "coord/mailbox.h"
#include "coord/wire.h"
#include "core/clock.h"
#include "core/net/gate.h"
#include "core/settings.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NS_PER_MS ((uint64_t)1000000)
/* For one address to take a connection, before the next gets its turn. */
#define DIAL_NS (3000 * NS_PER_MS)
/* For the hub's word on who is missing, which it sends when this rank's time is up. */
#define GRACE_NS (5000 * NS_PER_MS)

struct star {
    struct core_coord coord;
    struct coord_hub *hub; /* on rank 0 of several */
    pid_t owner;
    int fd; /* -1 in a job of one */
    pthread_mutex_t writing, reading;
    atomic_bool silent; /* the hub has said its last */
    /* Under `reading`. */
    int status, exit_code, stopped_rank;
    uint64_t stopped_after_calls;
    struct coord_mailbox notes;
    uint64_t heard_notes; /* of which the hub has yet to learn */
    char message[CORE_MESSAGE_BYTES];
};

/* The one frame, other than notices, that the rank is ready for. */
struct expectation {
    enum coord_kind kind;
    void *body;
    size_t bytes;
    uint64_t deadline_ns;
};

static int remember(struct star *star, int status)
{
    star->status = status;
    star->silent = true;
    snprintf(star->message, sizeof star->message, "%s", core_error_text());
    return status;
}

static int recall(const struct star *star)
{
    return star->status == CORE_OK ? CORE_OK : core_fail(star->status, "%s", star->message);
}

static int lose_hub(struct star *star, int error)
{
    return remember(
        star, core_fail(CORE_ERR_PEER, "rank 0 died or was cut off: %s", core_socket_cause(error)));
}

static int take_failure(struct star *star, const struct coord_frame *frame, uint64_t deadline_ns)
{
    char text[COORD_MAX_TEXT_BYTES + 1];
    int error = core_socket_read(star->fd, text, frame->bytes, deadline_ns);

    if (error)
        return lose_hub(star, error);
    coord_wire_clean_text(text, frame->bytes);
    star->exit_code = frame->value;
    return remember(star, core_fail(-(int)frame->tag, "%s", text));
}

static int take_note(struct star *star, const struct coord_frame *frame, uint64_t deadline_ns)
{
    struct coord_note note = {.sender = frame->value, .bytes = frame->bytes};
    int error = core_socket_read(star->fd, note.body, note.bytes, deadline_ns);

    if (error)
        return lose_hub(star, error);
    coord_mailbox_put(&star->notes, &note);
    star->heard_notes++;
    return CORE_OK;
}

/* Reads one frame, and acts on it if it is a notice. */
static int receive(struct star *star, const struct expectation *expected, struct coord_frame *frame)
{
    int error = core_socket_read(star->fd, frame, sizeof *frame, expected->deadline_ns);

    if (error)
        return lose_hub(star, error);
    if (frame->kind == COORD_FAIL && frame->bytes <= COORD_MAX_TEXT_BYTES && frame->tag >= 1 &&
        frame->tag <= -CORE_ERR_STATE)
        return take_failure(star, frame, expected->deadline_ns);
    if (frame->kind == COORD_NOTE && frame->bytes <= CORE_NOTE_BYTES)
        return take_note(star, frame, expected->deadline_ns);
    if (frame->kind == COORD_GONE && frame->bytes == 0) {
        star->silent = true;
    } else if (frame->kind == COORD_STOPPED && frame->bytes == 0) {
        if (frame->tag < star->stopped_after_calls) {
            star->stopped_after_calls = frame->tag;
            star->stopped_rank = frame->value;
        }
    } else if (expected->kind && frame->kind == expected->kind && frame->bytes == expected->bytes) {
        error = core_socket_read(star->fd, expected->body, expected->bytes, expected->deadline_ns);
    } else {
        return remember(star, core_fail(CORE_ERR_PEER, "rank 0 sent a malformed message"));
    }
    return error ? lose_hub(star, error) : CORE_OK;
}

static int await(struct star *star, const struct expectation *expected, struct coord_frame *frame)
{
    int status = recall(star);

    for (frame->kind = 0; status == CORE_OK && frame->kind != expected->kind;)
        status = star->silent ? remember(star, core_fail(CORE_ERR_PEER, "rank 0 has left the job"))
                              : receive(star, expected, frame);
    return status;
}

/* A hub that has hung up has said why, and the next read finds that. */
static void transmit(struct star *star, struct coord_frame frame, const void *body)
{
    pthread_mutex_lock(&star->writing);
    if (!star->silent && star->owner == getpid())
        core_socket_write(star->fd, &frame, sizeof frame, body, frame.bytes);
    pthread_mutex_unlock(&star->writing);
}

static int exchange(struct star *star, uint64_t tag, const void *part, size_t part_bytes,
                    void *whole, size_t whole_bytes)
{
    struct expectation expected = {COORD_WHOLE, whole, whole_bytes, CORE_NO_DEADLINE};
    struct coord_frame frame = {.kind = COORD_PART, .tag = tag, .bytes = part_bytes};

    if (star->coord.size == 1) {
        if (part_bytes > 0)
            memmove(whole, part, part_bytes);
        return CORE_OK;
    }
    if (star->owner != getpid())
        return core_fail(CORE_ERR_STATE, "a forked child cannot use its parent's coordinator");
    if (whole_bytes > COORD_MAX_WHOLE_BYTES)
        return core_fail(CORE_ERR_ARGUMENT,
                         "an exchange of %zu bytes is over the coordinator's limit of %zu",
                         whole_bytes, COORD_MAX_WHOLE_BYTES);
    pthread_mutex_lock(&star->reading);
    transmit(star, frame, part);
    int status = await(star, &expected, &frame);
    pthread_mutex_unlock(&star->reading);
    return status;
}

static uint64_t tag_of(char call, size_t bytes, int root)
{
    uint64_t fields[] = {(uint64_t)call, bytes, (uint64_t)root};

    return core_hash(0, fields, sizeof fields);
}

static int allgather(struct core_coord *coord, const void *mine, void *all, size_t bytes)
{
    return exchange((struct star *)coord, tag_of('a', bytes, 0), mine, bytes, all,
                    bytes * (size_t)coord->size);
}

int coord_star_allgatherv(struct core_coord *coord, const void *mine, void *all,
                          const size_t *sizes)
{
    size_t bytes = 0;

    for (int rank = 0; rank < coord->size; rank++)
        bytes += core_min(sizes[rank], COORD_MAX_WHOLE_BYTES + 1);
    return exchange((struct star *)coord, tag_of('v', bytes, 0), mine, sizes[coord->rank], all,
                    bytes);
}

int coord_star_broadcast(struct core_coord *coord, void *buffer, size_t bytes, int root)
{
    size_t at = 0;
    int status;

    do {
        size_t piece_bytes = core_min(bytes - at, CORE_MIB);
        char *piece = at ? (char *)buffer + at : buffer;

        status = exchange((struct star *)coord, tag_of('b', bytes, root), piece,
                          coord->rank == root ? piece_bytes : 0, piece, piece_bytes);
        at += piece_bytes;
    } while (status == CORE_OK && at < bytes);
    return status;
}

int coord_star_fd(struct core_coord *coord)
{
    struct star *star = (struct star *)coord;

    return star->silent ? -1 : star->fd;
}

/* An exchange leaves the word on heard notes to this: it must not write while the hub does. */
static int read_news(struct star *star)
{
    struct coord_frame frame;
    int status = recall(star);

    while (status == CORE_OK && !star->silent && core_socket_wait(star->fd, POLLIN, 0) == 0)
        status = receive(star, &(struct expectation){.deadline_ns = CORE_NO_DEADLINE}, &frame);
    if (star->heard_notes > 0)
        transmit(star, (struct coord_frame){.kind = COORD_HEARD, .tag = star->heard_notes}, NULL);
    star->heard_notes = 0;
    return status;
}

static void tell(struct core_coord *coord, int rank, const void *note, size_t bytes)
{
    struct coord_frame frame = {.kind = COORD_TELL, .value = rank, .bytes = bytes};

    transmit((struct star *)coord, frame, note);
}

static bool hear(struct core_coord *coord, void *out_note, size_t bytes)
{
    struct star *star = (struct star *)coord;
    struct coord_note note;

    if (pthread_mutex_trylock(&star->reading) != 0)
        return false;
    (void)read_news(star); /* the next check recalls a failure */
    bool has_come = coord_mailbox_take(&star->notes, &note);
    pthread_mutex_unlock(&star->reading);
    if (has_come)
        memcpy(memset(out_note, 0, bytes), note.body, core_min(bytes, note.bytes));
    return has_come;
}

int coord_star_check(struct core_coord *coord, uint64_t call)
{
    struct star *star = (struct star *)coord;

    if (pthread_mutex_trylock(&star->reading) != 0)
        return CORE_OK; /* an exchange is reading the news */

    int status = read_news(star);
    if (status == CORE_OK && call > star->stopped_after_calls)
        status = core_fail(CORE_ERR_PEER, "rank %d closed the group without making this call",
                           star->stopped_rank);
    pthread_mutex_unlock(&star->reading);
    return status;
}

static void send_abort(struct star *star, int exit_code, uint64_t tag, const char *message)
{
    struct coord_frame frame = {.kind = COORD_ABORT,
                                .value = exit_code,
                                .tag = tag,
                                .bytes = strnlen(message, COORD_MAX_TEXT_BYTES)};

    transmit(star, frame, message);
    /* The hub spreads the word and hangs up. Rank 0 must not exit before that. */
    if (!star->silent && star->owner == getpid())
        core_socket_wait(star->fd, POLLRDHUP, core_clock_ns() + GRACE_NS);
}

void coord_star_abort(struct core_coord *coord, int exit_code, const char *message)
{
    send_abort((struct star *)coord, exit_code, 0, message);
}

void coord_star_abort_for_peer(struct core_coord *coord, const char *message)
{
    send_abort((struct star *)coord, 1, COORD_ECHO, message);
}

int coord_star_exit_code(struct core_coord *coord)
{
    return ((struct star *)coord)->exit_code;
}

void coord_star_stop(struct core_coord *coord, uint64_t calls)
{
    transmit((struct star *)coord, (struct coord_frame){.kind = COORD_STOP, .tag = calls}, NULL);
}

void coord_star_resume(struct core_coord *coord)
{
    struct star *star = (struct star *)coord;

    pthread_mutex_lock(&star->reading);
    star->stopped_after_calls = COORD_NOT_STOPPED;
    pthread_mutex_unlock(&star->reading);
}

static void release(struct star *star)
{
    core_socket_close(&star->fd);
    if (star->hub)
        coord_hub_finish(star->hub);
    coord_mailbox_clear(&star->notes);
    free(star);
}

static void close_star(struct core_coord *coord)
{
    struct star *star = (struct star *)coord;

    if (star->owner != getpid())
        return;
    transmit(star, (struct coord_frame){.kind = COORD_BYE}, NULL);
    release(star);
}

static const struct core_coord_ops ops = {
    .allgather = allgather, .tell = tell, .hear = hear, .close = close_star};

bool coord_is_star(const struct core_coord *coord)
{
    return coord->ops == &ops;
}

static enum core_dial_state dial_once(struct star *star, const union core_address *address,
                                      struct core_greeting greeting, uint64_t deadline_ns)
{
    struct core_dial dial;
    uint64_t turn_ns = core_min(deadline_ns, core_clock_ns() + DIAL_NS);

    greeting.patience_ms = core_socket_poll_ms(deadline_ns);
    enum core_dial_state state = core_dial_start(&dial, address, &greeting, NULL);
    while (state == CORE_DIAL_PENDING) {
        /* Having knocked, it may have been let in: to hang up now would look like its death. */
        uint64_t limit_ns = dial.knocked ? core_max(deadline_ns, turn_ns + GRACE_NS) : turn_ns;

        if (core_address_is_link_local(address) && !core_dial_is_connected(&dial)) {
            limit_ns = core_min(limit_ns, core_clock_ns() + CORE_NEIGHBOUR_NS);
            if (core_socket_wait(dial.fd, POLLOUT, limit_ns) == 0)
                limit_ns = turn_ns;
        }
        if (core_socket_wait(dial.fd, POLLIN, limit_ns) != 0) {
            core_error_set("%s: %s", core_address_text(address).text,
                           core_dial_is_connected(&dial) ? "whatever listens there stays silent"
                                                         : "no answer; is a firewall in the way?");
            core_socket_close(&dial.fd);
            return CORE_DIAL_FAILED;
        }
        state = core_dial_step(&dial);
    }
    star->fd = dial.fd;
    if (state == CORE_DIAL_DONE)
        core_socket_expect_reader(star->fd);
    return state;
}

/* Rank 0 may start last, and on Kubernetes its name may not resolve before it does. */
static int reach_hub(struct star *star, const struct coord_job *job, uint64_t id,
                     uint64_t deadline_ns)
{
    struct core_greeting greeting = {.job = id, .rank = job->rank, .size = job->size};
    char cause[CORE_MESSAGE_BYTES / 2] = "";

    for (uint64_t pause_ns = NS_PER_MS / 4; core_clock_ns() < deadline_ns || !cause[0];) {
        struct core_addresses addresses;

        if (coord_job_dial_addresses(job, &addresses) != CORE_OK || addresses.count == 0)
            snprintf(cause, sizeof cause, "%s", core_error_text());
        for (int i = 0; i < addresses.count; i++) {
            enum core_dial_state state = dial_once(star, &addresses.at[i], greeting, deadline_ns);

            if (state == CORE_DIAL_DONE)
                return CORE_OK;
            if (state == CORE_DIAL_REFUSED)
                return core_fail(CORE_ERR_SETTING, "cannot join rank 0 at %s", core_error_text());
            if (i == 0)
                snprintf(cause, sizeof cause, "%s", core_error_text());
        }
        core_socket_wait(-1, 0, core_min(deadline_ns, core_clock_ns() + pause_ns));
        pause_ns = core_min(pause_ns + pause_ns / 4, 100 * NS_PER_MS);
    }
    return core_fail(CORE_ERR_TIMEOUT,
                     "rank 0 never came to %.80s, port %d, in %g s (%s); check that it runs there, "
                     "and that no other process has taken this one's rank",
                     job->host, job->port, core_settings.connect_timeout_s, cause);
}

static int join(struct star *star, const struct coord_job *job)
{
    uint64_t id = core_hash(job->id, core_settings.job_id, strlen(core_settings.job_id));
    uint64_t deadline_ns = core_socket_deadline();
    struct coord_frame start;
    int status = job->rank == 0 ? coord_hub_start(job, id, &star->hub, &star->fd)
                                : reach_hub(star, job, id, deadline_ns);

    if (status != CORE_OK)
        return status;
    if (deadline_ns != CORE_NO_DEADLINE)
        deadline_ns = core_max(deadline_ns, core_clock_ns()) + GRACE_NS;
    status = await(star, &(struct expectation){COORD_START, NULL, 0, deadline_ns}, &start);
    if (status != CORE_OK)
        return status;
    if (start.tag > COORD_MAX_RANKS || start.value < 0 || (uint64_t)start.value >= start.tag ||
        (job->rank != COORD_UNKNOWN && start.value != job->rank) ||
        (job->size != COORD_UNKNOWN && start.tag != (uint64_t)job->size))
        return core_fail(CORE_ERR_PEER, "rank 0 sent a malformed message");
    star->coord.rank = start.value;
    star->coord.size = (int)start.tag;
    return CORE_OK;
}

int coord_star_open(const struct coord_job *job, struct core_coord **out_coord)
{
    struct star *star = malloc(sizeof *star);

    if (!star)
        return core_fail(CORE_ERR_MEMORY, "out of memory for a coordinator");
    *star = (struct star){.coord = {.ops = &ops, .size = 1},
                          .owner = getpid(),
                          .fd = -1,
                          .writing = PTHREAD_MUTEX_INITIALIZER,
                          .reading = PTHREAD_MUTEX_INITIALIZER,
                          .silent = job->size == 1,
                          .exit_code = 1,
                          .stopped_after_calls = COORD_NOT_STOPPED};

    int status = job->size == 1 ? CORE_OK : join(star, job);
    if (status == CORE_OK)
        *out_coord = &star->coord;
    else
        release(star);
    return status;
}

int coord_bootstrap_open(struct core_coord **out_coord)
{
    struct coord_job job = COORD_JOB_UNKNOWN;
    int status = coord_job_find_rank(&job);

    if (status == CORE_OK)
        status = coord_job_find_address(&job);
    return status == CORE_OK ? coord_star_open(&job, out_coord) : status;
}
