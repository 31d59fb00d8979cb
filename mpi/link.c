/*
 * Groups share one communicator, and tags keep them apart. A group's tag follows from its id, and
 * no rank has two links with one tag. A rank has taken every message sent to it by the time it
 * closes the link, so the tag is then free again.
 */
#include "mpi/link.h"

#include "core/clock.h"

#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>

enum {
    TAG_COUNT = 32768, /* what every MPI offers */
    FIRST_ROOM = 8,
    SMALL_BYTES = 64 * CORE_KIB,
};

struct mpi_link {
    struct core_link link;
    const int *world_ranks; /* of the team */
    int tag, pending, room;
    bool has_failed;
    /* Each has `room`. */
    MPI_Request *requests;
    struct core_transfer **transfers;
    int *finished;
};

static MPI_Comm world;
static int first_tag;
static atomic_bool has_leftovers; /* a rank may have given up on a message that it probed for */
static atomic_bool tag_is_taken[TAG_COUNT];

void mpi_link_start(MPI_Comm the_world, int the_first_tag)
{
    world = the_world;
    first_tag = the_first_tag;
}

/* A transfer that has been matched cannot be cancelled, and gets a while to let go of its buffer.
 * The tag stays taken, because messages to it may still come. */
static void abort_link(struct core_link *link)
{
    struct mpi_link *self = (struct mpi_link *)link;
    uint64_t end_ns = core_clock_ns() + CORE_NS_PER_S;

    self->has_failed = true;
    for (int i = 0; i < self->pending; i++)
        pmpi.Cancel(&self->requests[i]);
    for (; self->pending > 0; self->pending--) {
        MPI_Request *request = &self->requests[self->pending - 1];
        int done = 0;

        while (pmpi.Test(request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && !done &&
               core_clock_ns() < end_ns)
            sched_yield();
        if (*request != pmpi.request_null)
            pmpi.Request_free(request);
    }
}

static bool make_room(struct mpi_link *self)
{
    if (self->pending < self->room)
        return true;

    size_t room = core_max(2 * (size_t)self->room, FIRST_ROOM);
    void *requests = reallocarray(self->requests, room, sizeof(MPI_Request)),
         *transfers = reallocarray(self->transfers, room, sizeof(struct core_transfer *)),
         *finished = reallocarray(self->finished, room, sizeof(int));

    self->requests = requests ? requests : self->requests;
    self->transfers = transfers ? transfers : self->transfers;
    self->finished = finished ? finished : self->finished;
    if (requests && transfers && finished)
        self->room = (int)room;
    return self->pending < self->room;
}

static int start_piece(struct mpi_link *self, struct core_transfer *transfer, bool sends, size_t at,
                       size_t bytes)
{
    if (!make_room(self))
        return core_fail(CORE_ERR_MEMORY, "out of memory for %d messages", self->pending);

    MPI_Request *request = &self->requests[self->pending];
    char *piece = (char *)transfer->buffer + at;
    int peer = self->world_ranks[transfer->peer];
    /* MPI keeps any number of short messages for a late rank, so the first of many must wait. */
    __typeof__(pmpi.Isend) send = at == 0 && 2 * bytes < transfer->bytes ? pmpi.Issend : pmpi.Isend;
    int code = sends ? send(piece, (int)bytes, pmpi.byte, peer, self->tag, world, request)
                     : pmpi.Irecv(piece, (int)bytes, pmpi.byte, peer, self->tag, world, request);

    if (code == MPI_SUCCESS)
        self->transfers[self->pending++] = transfer;
    return mpi_status(code, "start a message between hosts");
}

/* The transfer's `handle` counts its pieces under way. */
static int start(struct mpi_link *self, struct core_transfer *transfer, bool sends)
{
    size_t bytes = transfer->bytes, piece_bytes = bytes;
    int status = CORE_OK;

    if (self->link.cut_bytes > 0)
        piece_bytes = core_div_up(bytes, core_div_up(bytes, self->link.cut_bytes));
    transfer->handle = core_div_up(bytes, piece_bytes);
    for (size_t at = 0; at < bytes && status == CORE_OK; at += piece_bytes)
        status = start_piece(self, transfer, sends, at, core_piece(bytes, at, piece_bytes));
    return status;
}

static int start_send(struct core_link *link, struct core_transfer *transfer)
{
    return start((struct mpi_link *)link, transfer, true);
}

static int start_recv(struct core_link *link, struct core_transfer *transfer)
{
    return start((struct mpi_link *)link, transfer, false);
}

/* Goes on while transfers finish, since a test that finds one done may not poll the network. */
static int progress(struct core_link *link)
{
    struct mpi_link *self = (struct mpi_link *)link;

    /* GCC takes MPICH's constant for an array of no length. */
    MPI_Status *volatile no_statuses = MPI_STATUSES_IGNORE;

    for (int found = 1; found > 0 && self->pending > 0;) {
        /* Open MPI's Test looks again after its poll, and its Testsome does not. */
        int code = self->pending == 1 ? pmpi.Test(self->requests, &found, MPI_STATUS_IGNORE)
                                      : pmpi.Testsome(self->pending, self->requests, &found,
                                                      self->finished, no_statuses);
        int kept = 0;

        if (found == 0 && code == MPI_SUCCESS)
            break;
        for (int i = 0; i < self->pending; i++) {
            if (self->requests[i] == pmpi.request_null) {
                self->transfers[i]->done = --self->transfers[i]->handle == 0 && code == MPI_SUCCESS;
            } else {
                self->requests[kept] = self->requests[i];
                self->transfers[kept++] = self->transfers[i];
            }
        }
        self->pending = kept;
        if (code != MPI_SUCCESS)
            return mpi_status(code, "carry a message between hosts");
    }
    return CORE_OK;
}

static bool has_message(struct core_link *link, int peer)
{
    const struct mpi_link *self = (struct mpi_link *)link;
    int found = 0;

    pmpi.Iprobe(self->world_ranks[peer], self->tag, world, &found, MPI_STATUS_IGNORE);
    if (!found)
        has_leftovers = true;
    return found;
}

static void close_link(struct core_link *link)
{
    struct mpi_link *self = (struct mpi_link *)link;

    if (!self->has_failed)
        tag_is_taken[self->tag] = false;
    free(self->requests);
    free(self->transfers);
    free(self->finished);
    free(self);
}

void mpi_link_finish(void)
{
    MPI_Message message;
    char frame[256];
    int found = 0;

    while (has_leftovers &&
           pmpi.Improbe(MPI_ANY_SOURCE, MPI_ANY_TAG, world, &found, &message, MPI_STATUS_IGNORE) ==
               MPI_SUCCESS &&
           found)
        pmpi.Mrecv(frame, sizeof frame, pmpi.byte, &message, MPI_STATUS_IGNORE);
}

int mpi_link_open(const struct core_team *team, struct core_link **out_link)
{
    static const struct core_link_ops ops = {.send = start_send,
                                             .recv = start_recv,
                                             .progress = progress,
                                             .has_message = has_message,
                                             .abort = abort_link,
                                             .close = close_link};
    int tag = first_tag + (int)(team->coord->id % (uint64_t)((TAG_COUNT - first_tag) / 2 * 2));
    struct mpi_link *self = malloc(sizeof *self);

    *out_link = NULL;
    if (!self)
        return core_fail(CORE_ERR_MEMORY, "out of memory for a link over MPI");
    if (atomic_exchange(&tag_is_taken[tag], true)) {
        free(self);
        return core_fail(CORE_ERR_BUSY, "nearly %d communicators span hosts", TAG_COUNT / 2);
    }
    *self = (struct mpi_link){core_link_for(team, &ops, SMALL_BYTES), team->job_ranks, .tag = tag};
    self->link.may_yield = true;
    *out_link = &self->link;
    return CORE_OK;
}
