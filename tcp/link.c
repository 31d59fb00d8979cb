/*
 * A message is its length in 8 bytes, and then its data, which moves straight between the socket
 * and the caller's buffer. The length shows ranks that are out of step.
 */
#include "tcp/mesh.h"
#include "tcp/tcp.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/uio.h>

#define HEADER_BYTES sizeof(uint64_t)
#define SMALL_BYTES (64 * CORE_KIB)
/*
 * The kernel handles a stream in packets of a little under 64 KiB. A chunk and its header fill two
 * at any usual MTU, where a power of two would spill into one more. Nor is it a burst that a pacing
 * congestion control, such as BBR, would spread out with a timer for each packet. Chunks of whole
 * pages have been up to a quarter slower.
 */
#define MAX_CHUNK_BYTES (119 * CORE_KIB)

enum direction { OUT, IN, DIRECTION_COUNT };

struct queue {
    struct core_transfer *first, *last;
};

struct peer {
    struct queue queues[DIRECTION_COUNT];
    struct peer *next_busy;
    bool is_busy;
};

struct tcp_link {
    struct core_link link;
    struct tcp_mesh mesh;
    bool failed;
    struct peer *busy; /* those with transfers under way */
    struct peer peers[];
};

static int fail(struct tcp_link *self, int status)
{
    self->failed = true;
    self->busy = NULL;
    tcp_mesh_cut(&self->mesh);
    return status;
}

static int refuse(void)
{
    return core_fail(CORE_ERR_STATE, "the TCP link has failed before");
}

/* One system call on what is left of the transfer. */
static ssize_t move(int fd, enum direction direction, struct core_transfer *transfer)
{
    size_t header_done = core_min(transfer->moved_bytes, HEADER_BYTES);
    size_t data_done = transfer->moved_bytes - header_done;
    /* A receive must not read into the next message. */
    size_t data_bytes = transfer->may_be_shorter ? 0 : transfer->bytes - data_done;
    struct iovec parts[] = {
        {(char *)&transfer->handle + header_done, HEADER_BYTES - header_done},
        {(char *)transfer->buffer + data_done, data_bytes},
    };
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = CORE_LENGTH(parts)};

    return direction == OUT ? sendmsg(fd, &message, MSG_NOSIGNAL) : recvmsg(fd, &message, 0);
}

static int advance(struct tcp_link *self, struct queue *queue, enum direction direction)
{
    for (struct core_transfer *transfer; (transfer = queue->first);) {
        int name = self->mesh.names[transfer->peer];
        ssize_t moved = move(self->mesh.fds[transfer->peer], direction, transfer);

        if (moved < 0 && (errno == EAGAIN || errno == EINTR))
            return CORE_OK;
        if (moved <= 0)
            return fail(self, core_fail(CORE_ERR_PEER, "lost rank %d on the TCP link: %s", name,
                                        core_socket_cause(moved ? errno : EPIPE)));
        transfer->moved_bytes += (size_t)moved;
        if (transfer->moved_bytes == HEADER_BYTES && transfer->may_be_shorter) {
            transfer->may_be_shorter = false;
            transfer->bytes = core_min(transfer->bytes, transfer->handle);
            if (transfer->handle == transfer->bytes)
                continue;
        }
        if (transfer->moved_bytes >= HEADER_BYTES && transfer->handle != transfer->bytes)
            return fail(self,
                        core_fail(CORE_ERR_PEER,
                                  "rank %d sent %llu bytes where %zu were due; ranks must "
                                  "make the same calls, with the same counts",
                                  name, (unsigned long long)transfer->handle, transfer->bytes));
        if (transfer->moved_bytes < HEADER_BYTES + transfer->bytes)
            return CORE_OK;
        queue->first = transfer->next;
        transfer->done = true;
    }
    return CORE_OK;
}

static int post(struct tcp_link *self, struct core_transfer *transfer, enum direction direction)
{
    struct peer *peer = &self->peers[transfer->peer];
    struct queue *queue = &peer->queues[direction];
    bool is_first = !queue->first;

    if (self->failed)
        return refuse();
    transfer->done = false;
    transfer->next = NULL;
    transfer->moved_bytes = 0;
    transfer->handle = transfer->bytes;
    *(is_first ? &queue->first : &queue->last->next) = transfer;
    queue->last = transfer;
    if (!peer->is_busy) {
        peer->is_busy = true;
        peer->next_busy = self->busy;
        self->busy = peer;
    }
    return is_first && direction == OUT ? advance(self, queue, OUT) : CORE_OK;
}

static int link_send(struct core_link *link, struct core_transfer *transfer)
{
    return post((struct tcp_link *)link, transfer, OUT);
}

static int link_recv(struct core_link *link, struct core_transfer *transfer)
{
    return post((struct tcp_link *)link, transfer, IN);
}

static int link_progress(struct core_link *link)
{
    struct tcp_link *self = (struct tcp_link *)link;

    for (struct peer **place = &self->busy, *peer; (peer = *place);) {
        int status = advance(self, &peer->queues[OUT], OUT);

        if (status == CORE_OK)
            status = advance(self, &peer->queues[IN], IN);
        if (status != CORE_OK)
            return status;
        peer->is_busy = peer->queues[OUT].first || peer->queues[IN].first;
        if (peer->is_busy)
            place = &peer->next_busy;
        else
            *place = peer->next_busy;
    }
    return self->failed ? refuse() : CORE_OK;
}

static int link_connect(struct core_link *link, const int *peers, int peer_count)
{
    struct tcp_link *self = (struct tcp_link *)link;
    int status = self->failed ? refuse() : tcp_mesh_connect(&self->mesh, peers, peer_count);

    return status == CORE_OK ? CORE_OK : fail(self, status);
}

static void link_abort(struct core_link *link)
{
    fail((struct tcp_link *)link, CORE_ERR_PEER);
}

static void link_close(struct core_link *link)
{
    tcp_mesh_close(&((struct tcp_link *)link)->mesh);
    free(link);
}

static const struct core_link_ops ops = {.connect = link_connect,
                                         .send = link_send,
                                         .recv = link_recv,
                                         .progress = link_progress,
                                         .abort = link_abort,
                                         .close = link_close};

/* As many bytes stay under way as the settings ask for. */
static void shorten_chunks(struct core_link *link)
{
    size_t window_bytes = link->chunk_bytes * (size_t)link->inflight;

    link->chunk_bytes = core_min(link->chunk_bytes, MAX_CHUNK_BYTES);
    link->inflight = (int)core_min(window_bytes / link->chunk_bytes, CORE_MAX_INFLIGHT);
}

int tcp_link_open(const struct core_team *team, struct core_link **out_link)
{
    struct tcp_link *self = calloc(1, sizeof *self + (size_t)team->size * sizeof self->peers[0]);
    struct tcp_mesh mesh;
    int status = tcp_mesh_open(
        &mesh, team, self ? CORE_OK : core_fail(CORE_ERR_MEMORY, "out of memory for a TCP link"));

    *out_link = NULL;
    if (status != CORE_OK || !self || team->size == 0) {
        tcp_mesh_close(&mesh);
        free(self);
        return status;
    }
    self->mesh = mesh;
    self->link = core_link_for(team, &ops, SMALL_BYTES);
    self->link.polls_slowly = true;
    shorten_chunks(&self->link);
    *out_link = &self->link;
    return CORE_OK;
}
