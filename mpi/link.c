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
    MAX_PENDING = 2 * CORE_MAX_INFLIGHT,
    SMALL_BYTES = 64 * CORE_KIB,
};

struct mpi_link {
    struct core_link link;
    const int *world_ranks; /* of the team */
    int tag, pending;
    bool has_failed;
    MPI_Request requests[MAX_PENDING];
    struct core_transfer *transfers[MAX_PENDING];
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

static int track(struct mpi_link *self, struct core_transfer *transfer, int code)
{
    if (code == MPI_SUCCESS)
        self->transfers[self->pending++] = transfer;
    return mpi_status(code, "start a message between hosts");
}

static int start_send(struct core_link *link, struct core_transfer *transfer)
{
    struct mpi_link *self = (struct mpi_link *)link;

    return track(self, transfer,
                 pmpi.Isend(transfer->buffer, (int)transfer->bytes, pmpi.byte,
                            self->world_ranks[transfer->peer], self->tag, world,
                            &self->requests[self->pending]));
}

static int start_recv(struct core_link *link, struct core_transfer *transfer)
{
    struct mpi_link *self = (struct mpi_link *)link;

    return track(self, transfer,
                 pmpi.Irecv(transfer->buffer, (int)transfer->bytes, pmpi.byte,
                            self->world_ranks[transfer->peer], self->tag, world,
                            &self->requests[self->pending]));
}

/* Goes on while transfers finish, since a test that finds one done may not poll the network. */
static int progress(struct core_link *link)
{
    struct mpi_link *self = (struct mpi_link *)link;

    for (int found = 1, index = 0; found && self->pending > 0; index = 0) {
        /* Open MPI's Test looks again after its poll, and its Testany does not. */
        int code = self->pending == 1 ? pmpi.Test(self->requests, &found, MPI_STATUS_IGNORE)
                                      : pmpi.Testany(self->pending, self->requests, &index, &found,
                                                     MPI_STATUS_IGNORE);

        if (index >= 0 && index < self->pending && (found || code != MPI_SUCCESS)) {
            self->transfers[index]->done = code == MPI_SUCCESS;
            self->pending--;
            self->transfers[index] = self->transfers[self->pending];
            self->requests[index] = self->requests[self->pending];
        }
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
    int tag = first_tag + (int)(team->coord->id % (uint64_t)(TAG_COUNT - first_tag));
    struct mpi_link *self = malloc(sizeof *self);

    *out_link = NULL;
    if (!self)
        return core_fail(CORE_ERR_MEMORY, "out of memory for a link over MPI");
    if (atomic_exchange(&tag_is_taken[tag], true)) {
        free(self);
        return core_fail(CORE_ERR_BUSY, "nearly %d communicators span hosts", TAG_COUNT / 2);
    }
    *self = (struct mpi_link){core_link_for(team, &ops, SMALL_BYTES), team->job_ranks, .tag = tag};
    *out_link = &self->link;
    return CORE_OK;
}
