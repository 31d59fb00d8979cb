#include "coord/hub.h"

#include "coord/mailbox.h"
#include "coord/wire.h"
#include "core/clock.h"
#include "core/log.h"
#include "core/net/gate.h"
#include "core/thread.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

/* For the cause of an echo to show: a dying process's sockets close one by one. */
#define ECHO_WAIT_NS (CORE_NS_PER_S / 4)
/* For the job's other ranks to be told why they cannot join, or for the true rank to come. */
#define UNPROVEN_WAIT_NS (2 * CORE_NS_PER_S)

enum presence { ABSENT, PRESENT, LEFT };

struct member {
    enum presence presence;
    bool is_unproven; /* it is absent, and one that claimed to be it could not prove its user */
    struct coord_frame frame; /* being read */
    size_t frame_have_bytes, body_have_bytes;
    char *body;
    size_t part_bytes;
    char *part; /* of the open round, if it has come */
    struct coord_mailbox held;
    uint64_t unheard_notes;
};

struct coord_hub {
    pthread_t thread;
    struct core_gate *gate; /* NULL once all have come */
    int size, present, parts;
    uint64_t began_ns, deadline_ns;
    uint64_t round_tag, stopped_after_calls;
    size_t round_bytes;
    int round_opener, exit_code;
    char refusal[160];
    int unproven_count;
    uint64_t unproven_deadline_ns;
    char unproven_cause[CORE_MESSAGE_BYTES];
    char echo[CORE_MESSAGE_BYTES]; /* the first; it fails the job at the deadline */
    struct member *members;
    struct pollfd *polls; /* each rank's connection, then the gate */
};

static void send_frame(int fd, struct coord_frame frame, const void *body)
{
    /* A broken connection shows when it is next read. */
    if (fd >= 0)
        core_socket_write(fd, &frame, sizeof frame, body, frame.bytes);
}

/* Rank 0 comes last, because its process, and the hub with it, may end as soon as it has heard. */
static void send_to_all(struct coord_hub *hub, struct coord_frame frame, const void *body)
{
    for (int rank = hub->size - 1; rank >= 0; rank--)
        send_frame(hub->polls[rank].fd, frame, body);
}

static struct coord_frame failure_frame(int status, int exit_code)
{
    return (struct coord_frame){.kind = COORD_FAIL,
                                .value = exit_code,
                                .tag = (uint64_t)-status,
                                .bytes = strlen(core_error_text())};
}

/* Gathering */

static int choose_rank(const struct coord_hub *hub, const struct core_greeting *greeting,
                       int *out_rank)
{
    int rank = greeting->rank;

    if (greeting->size != hub->size && greeting->size != COORD_UNKNOWN)
        return core_fail(CORE_ERR_SETTING,
                         "ranks disagree on the size: rank 0 has %d, and a process that came as "
                         "rank %d has %d",
                         hub->size, rank, greeting->size);
    if (rank == COORD_UNKNOWN)
        for (rank = 0; hub->members[rank].presence != ABSENT;)
            rank++;
    if (rank < 0 || rank >= hub->size)
        return core_fail(CORE_ERR_SETTING, "rank %d is out of range in a job of %d", rank,
                         hub->size);
    if (hub->members[rank].presence != ABSENT)
        return core_fail(CORE_ERR_SETTING, "two processes have rank %d; give each its own", rank);
    *out_rank = rank;
    return CORE_OK;
}

static void start_job(struct coord_hub *hub)
{
    core_gate_close(hub->gate); /* first, so that no rank's next job can reach this hub */
    hub->gate = NULL;
    hub->polls[hub->size].fd = -1;
    hub->deadline_ns = CORE_NO_DEADLINE;
    for (int rank = hub->size - 1; rank >= 0; rank--) {
        struct coord_frame frame = {.kind = COORD_START, .value = rank, .tag = (uint64_t)hub->size};

        send_frame(hub->polls[rank].fd, frame, NULL);
    }
}

/* A job whose ranks cannot know each other would wait in vain. */
static void note_unproven(struct coord_hub *hub, struct core_greeting greeting)
{
    int rank;

    if (greeting.rank == COORD_UNKNOWN)
        greeting.rank = hub->size - 1; /* the place that is filled last */
    if (choose_rank(hub, &greeting, &rank) != CORE_OK || hub->members[rank].is_unproven)
        return;
    hub->members[rank].is_unproven = true;
    if (hub->unproven_count++ == 0) {
        hub->unproven_deadline_ns = core_clock_ns() + UNPROVEN_WAIT_NS;
        snprintf(hub->unproven_cause, sizeof hub->unproven_cause, "rank %d cannot join: %.450s",
                 rank, core_gate_refusal(hub->gate));
    }
}

/* One that does not fit may be another job's, so it fails alone. */
static int admit(struct coord_hub *hub)
{
    struct core_greeting greeting;
    int fd, rank, status = core_gate_admit(hub->gate, &fd, &greeting);

    if (core_gate_unproven(hub->gate))
        note_unproven(hub, *core_gate_unproven(hub->gate));
    if (fd < 0)
        return status;
    status = choose_rank(hub, &greeting, &rank);
    if (status != CORE_OK) {
        if (!hub->refusal[0])
            core_log(CORE_LOG_WARN, "turned a process away: %s", core_error_text());
        snprintf(hub->refusal, sizeof hub->refusal, "%s", core_error_text());
        send_frame(fd, failure_frame(status, 1), core_error_text());
        core_socket_close(&fd);
        return CORE_OK;
    }
    core_socket_expect_reader(fd);
    hub->members[rank].presence = PRESENT;
    hub->unproven_count -= hub->members[rank].is_unproven;
    hub->polls[rank].fd = fd;
    /* The first rank to run out of time ends the wait, so that it too learns who is missing. */
    if (greeting.patience_ms >= 0) {
        uint64_t patience_ns = core_max((uint64_t)greeting.patience_ms * 1000000, CORE_NS_PER_S);

        hub->deadline_ns = core_min(hub->deadline_ns, core_clock_ns() + patience_ns);
    }
    if (++hub->present == hub->size)
        start_job(hub);
    return CORE_OK;
}

/* "1, 4-7, 9" */
static void list_absent(const struct coord_hub *hub, char *text, size_t bytes)
{
    size_t used = 0;

    for (int first = 0, last; first < hub->size; first = last + 1) {
        last = first;
        if (hub->members[first].presence != ABSENT)
            continue;
        while (last + 1 < hub->size && hub->members[last + 1].presence == ABSENT)
            last++;
        if (used + sizeof ", 65535-65535, ..." > bytes) {
            snprintf(text + used, bytes - used, ", ...");
            return;
        }
        used += (size_t)snprintf(text + used, bytes - used, "%s%d", used ? ", " : "", first);
        if (last > first)
            used += (size_t)snprintf(text + used, bytes - used, last > first + 1 ? "-%d" : ", %d",
                                     last);
    }
}

static int fail_for_absence(const struct coord_hub *hub)
{
    const char *refusal = hub->refusal[0] ? hub->refusal : core_gate_refusal(hub->gate);
    char ranks[200] = "";

    list_absent(hub, ranks, sizeof ranks);
    return core_fail(CORE_ERR_TIMEOUT,
                     "rank%s %s of %d never came in the %.1f s that rank 0 waited; %s%s",
                     hub->size - hub->present > 1 ? "s" : "", ranks, hub->size,
                     (double)(core_clock_ns() - hub->began_ns) / CORE_NS_PER_S,
                     refusal ? "a process was turned away: " : "",
                     refusal ? refusal
                             : "start every rank with the same address and port, or raise "
                               "PGSHIM_CONNECT_TIMEOUT");
}

/* Relaying */

static int settle_round(struct coord_hub *hub)
{
    for (int rank = 0; hub->parts > 0 && hub->present < hub->size && rank < hub->size; rank++)
        if (hub->members[rank].presence == LEFT)
            return core_fail(CORE_ERR_PEER, "rank %d has left the job, while rank %d waits for it",
                             rank, hub->round_opener);
    if (hub->parts < hub->size)
        return CORE_OK;

    char *whole = malloc(hub->round_bytes + 1), *end = whole;
    if (!whole)
        return core_fail(CORE_ERR_MEMORY, "rank 0 is out of memory for an exchange of %zu bytes",
                         hub->round_bytes);
    for (struct member *member = hub->members; member < hub->members + hub->size; member++) {
        end = mempcpy(end, member->part, member->part_bytes);
        free(member->part);
        member->part = NULL;
    }
    send_to_all(hub, (struct coord_frame){.kind = COORD_WHOLE, .bytes = hub->round_bytes}, whole);
    free(whole);
    hub->parts = 0;
    hub->round_bytes = 0;
    hub->stopped_after_calls = COORD_NOT_STOPPED;
    return CORE_OK;
}

static int take_part(struct coord_hub *hub, int rank)
{
    struct member *member = &hub->members[rank];

    if (hub->parts++ == 0) {
        hub->round_tag = member->frame.tag;
        hub->round_opener = rank;
    }
    if (member->frame.tag != hub->round_tag)
        return core_fail(CORE_ERR_PEER,
                         "ranks %d and %d made different coordinator calls, or gave them different "
                         "sizes or roots",
                         hub->round_opener, rank);
    member->part = member->body;
    member->part_bytes = member->frame.bytes;
    member->body = NULL;
    return settle_round(hub);
}

static int take_abort(struct coord_hub *hub, int rank)
{
    struct member *member = &hub->members[rank];

    coord_wire_clean_text(member->body, member->frame.bytes);
    hub->exit_code = member->frame.value;

    int status = core_fail(CORE_ERR_PEER, "rank %d: %s", rank, member->body);
    if (member->frame.tag != COORD_ECHO || hub->gate)
        return status;
    if (!hub->echo[0]) {
        snprintf(hub->echo, sizeof hub->echo, "%s", core_error_text());
        hub->deadline_ns = core_min(hub->deadline_ns, core_clock_ns() + ECHO_WAIT_NS);
    }
    return CORE_OK;
}

static void pass_notes(struct coord_hub *hub, int rank)
{
    struct member *member = &hub->members[rank];
    struct coord_note note;

    while (member->unheard_notes < COORD_MAX_UNHEARD_NOTES &&
           coord_mailbox_take(&member->held, &note)) {
        struct coord_frame frame = {.kind = COORD_NOTE, .value = note.sender, .bytes = note.bytes};

        send_frame(hub->polls[rank].fd, frame, note.body);
        member->unheard_notes++;
    }
}

static void take_note(struct coord_hub *hub, int rank)
{
    const struct member *member = &hub->members[rank];
    struct coord_note note = {.sender = rank, .bytes = member->frame.bytes};

    memcpy(note.body, member->body, note.bytes);
    coord_mailbox_put(&hub->members[member->frame.value].held, &note);
    pass_notes(hub, member->frame.value);
}

static int take_frame(struct coord_hub *hub, int rank)
{
    struct member *member = &hub->members[rank];
    struct coord_frame frame = member->frame;

    switch (frame.kind) {
    case COORD_PART:
        return take_part(hub, rank);
    case COORD_STOP:
        if (frame.tag < hub->stopped_after_calls) {
            hub->stopped_after_calls = frame.tag;
            frame = (struct coord_frame){.kind = COORD_STOPPED, .value = rank, .tag = frame.tag};
            send_to_all(hub, frame, NULL);
        }
        return CORE_OK;
    case COORD_ABORT:
        return take_abort(hub, rank);
    case COORD_TELL:
        take_note(hub, rank);
        return CORE_OK;
    case COORD_HEARD:
        member->unheard_notes -= frame.tag;
        pass_notes(hub, rank);
        return CORE_OK;
    default:
        member->presence = LEFT;
        hub->present--;
        core_socket_close(&hub->polls[rank].fd);
        if (rank == 0 && !hub->echo[0]) {
            bool calls_remain = hub->stopped_after_calls != COORD_NOT_STOPPED;

            hub->deadline_ns = calls_remain ? core_socket_deadline() : 0;
        }
        return settle_round(hub);
    }
}

static bool is_allowed(const struct coord_hub *hub, const struct member *member)
{
    uint64_t bytes = member->frame.bytes;

    switch (member->frame.kind) {
    case COORD_PART:
        return !hub->gate && !member->part && bytes <= COORD_MAX_WHOLE_BYTES - hub->round_bytes;
    case COORD_ABORT:
        return bytes <= COORD_MAX_TEXT_BYTES;
    case COORD_TELL:
        return !hub->gate && bytes <= CORE_NOTE_BYTES && member->frame.value >= 0 &&
               member->frame.value < hub->size;
    case COORD_HEARD:
        return bytes == 0 && member->frame.tag <= member->unheard_notes;
    case COORD_STOP:
    case COORD_BYE:
        return !hub->gate && bytes == 0;
    default:
        return false;
    }
}

static int hear(struct coord_hub *hub, int rank)
{
    struct member *member = &hub->members[rank];
    int fd = hub->polls[rank].fd;
    int error =
        core_socket_fill(fd, &member->frame, sizeof member->frame, &member->frame_have_bytes);

    if (!error && !member->body) {
        if (!is_allowed(hub, member))
            return core_fail(CORE_ERR_PEER, "rank %d sent a malformed message", rank);
        hub->round_bytes += member->frame.kind == COORD_PART ? member->frame.bytes : 0;
        if (!(member->body = malloc(member->frame.bytes + 1)))
            return core_fail(CORE_ERR_MEMORY, "rank 0 is out of memory for %zu bytes from rank %d",
                             (size_t)member->frame.bytes, rank);
    }
    if (!error)
        error = core_socket_fill(fd, member->body, member->frame.bytes, &member->body_have_bytes);
    if (error == EAGAIN)
        return CORE_OK;
    if (error)
        return core_fail(CORE_ERR_PEER, "rank %d died or was cut off: %s", rank,
                         core_socket_cause(error));

    int status = take_frame(hub, rank);
    free(member->body);
    member->body = NULL;
    member->frame_have_bytes = member->body_have_bytes = 0;
    return status;
}

static int serve(struct coord_hub *hub)
{
    int status = CORE_OK;

    while (status == CORE_OK && hub->present > 0) {
        uint64_t unproven_ns = hub->unproven_count ? hub->unproven_deadline_ns : CORE_NO_DEADLINE;
        int left_ms = core_socket_poll_ms(core_min(hub->deadline_ns, unproven_ns));

        if (left_ms == 0 && hub->unproven_count)
            return core_fail(CORE_ERR_SETTING, "%s", hub->unproven_cause);
        if (left_ms == 0 && hub->echo[0])
            return core_fail(CORE_ERR_PEER, "%s", hub->echo);
        if (left_ms == 0)
            return hub->gate ? fail_for_absence(hub) : CORE_OK;
        if (poll(hub->polls, (nfds_t)hub->size + 1, left_ms) < 0) {
            if (errno == EINTR)
                continue;
            return core_fail(CORE_ERR_SYSTEM, "rank 0 cannot watch %d ranks: %s", hub->size,
                             core_socket_cause(errno == EINVAL ? EMFILE : errno));
        }
        for (int rank = 0; rank < hub->size && status == CORE_OK; rank++)
            if (hub->polls[rank].revents)
                status = hear(hub, rank);
        if (status == CORE_OK && hub->polls[hub->size].revents)
            status = admit(hub);
    }
    return status;
}

static void *run_hub(void *argument)
{
    struct coord_hub *hub = argument;
    int status = serve(hub);

    core_gate_close(hub->gate);
    if (status == CORE_OK)
        send_to_all(hub, (struct coord_frame){.kind = COORD_GONE}, NULL);
    else
        send_to_all(hub, failure_frame(status, hub->exit_code), core_error_text());
    for (int rank = 0; rank < hub->size; rank++) {
        core_socket_close(&hub->polls[rank].fd);
        free(hub->members[rank].body);
        free(hub->members[rank].part);
        coord_mailbox_clear(&hub->members[rank].held);
    }
    return NULL;
}

static void free_hub(struct coord_hub *hub)
{
    free(hub->members);
    free(hub->polls);
    free(hub);
}

int coord_hub_start(const struct coord_job *job, uint64_t id, struct coord_hub **out_hub,
                    int *out_fd)
{
    struct core_addresses addresses;
    struct coord_hub *hub = malloc(sizeof *hub);
    int pair[2], status = CORE_ERR_MEMORY;

    if (!hub)
        return core_fail(status, "out of memory for a job of %d ranks", job->size);
    *hub = (struct coord_hub){.size = job->size,
                              .present = 1,
                              .began_ns = core_clock_ns(),
                              .deadline_ns = core_socket_deadline(),
                              .stopped_after_calls = COORD_NOT_STOPPED,
                              .exit_code = 1,
                              .members = calloc((size_t)job->size, sizeof *hub->members),
                              .polls = calloc((size_t)job->size + 1, sizeof *hub->polls)};
    if (!hub->members || !hub->polls) {
        core_error_set("out of memory for a job of %d ranks", job->size);
        goto free_hub;
    }
    coord_job_listen_addresses(job, &addresses);
    status = core_gate_open(&addresses, id, NULL, &hub->gate);
    if (status != CORE_OK)
        goto free_hub;
    if (core_socket_pair(SOCK_NONBLOCK, pair) != 0) {
        status = core_fail(CORE_ERR_SYSTEM, "socketpair: %s", core_socket_cause(errno));
        goto close_gate;
    }
    for (int i = 0; i <= job->size; i++)
        hub->polls[i] = (struct pollfd){.fd = -1, .events = POLLIN};
    hub->members[0].presence = PRESENT;
    hub->polls[0].fd = pair[0];
    hub->polls[job->size].fd = core_gate_fd(hub->gate);
    status = core_thread_start(&hub->thread, "pg-hub", run_hub, hub);
    if (status == CORE_OK) {
        *out_hub = hub;
        *out_fd = pair[1];
        return CORE_OK;
    }
    core_socket_close(&pair[0]);
    core_socket_close(&pair[1]);
close_gate:
    core_gate_close(hub->gate);
free_hub:
    free_hub(hub);
    return status;
}

void coord_hub_finish(struct coord_hub *hub)
{
    pthread_join(hub->thread, NULL);
    free_hub(hub);
}
