/*
 * Groups share one communicator, and tags keep them apart: each rank picks the tag on which it
 * receives in a group. It has taken every message sent to that tag by the time it closes the link,
 * so it can pick the tag again without asking anyone.
 */
#include "mpi/link.h"

#include <stdatomic.h>
#include <stdlib.h>

enum {
    TAG_COUNT = 32768, /* what every MPI offers */
    MAX_PENDING = 2 * CORE_MAX_INFLIGHT,
    SMALL_BYTES = 64 * CORE_KIB,
};

struct address {
    int rank, tag;
};

struct mpi_link {
    struct core_link link;
    int pending;
    bool has_failed;
    MPI_Request requests[MAX_PENDING];
    struct core_transfer *transfers[MAX_PENDING];
    struct address addresses[]; /* of each rank of the team */
};

static MPI_Comm world;
static int first_tag;
static atomic_bool tag_is_taken[TAG_COUNT];

void mpi_link_start(MPI_Comm the_world, int the_first_tag)
{
    world = the_world;
    first_tag = the_first_tag;
}

static int take_tag(int *out_tag)
{
    for (int tag = first_tag; tag < TAG_COUNT; tag++) {
        if (!tag_is_taken[tag] && !atomic_exchange(&tag_is_taken[tag], true)) {
            *out_tag = tag;
            return CORE_OK;
        }
    }
    return core_fail(CORE_ERR_MEMORY, "over %d communicators span hosts", TAG_COUNT - first_tag);
}

/* Stock MPI tells no peer of a failed collective either: that is the error handler's job. The tag
 * stays taken, because messages to it may still come. */
static void abort_link(struct core_link *link)
{
    struct mpi_link *self = (struct mpi_link *)link;

    self->has_failed = true;
    for (; self->pending > 0; self->pending--) {
        MPI_Request *request = &self->requests[self->pending - 1];

        pmpi.Cancel(request);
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
    struct address to = self->addresses[transfer->peer];

    return track(self, transfer,
                 pmpi.Isend(transfer->buffer, (int)transfer->bytes, pmpi.byte, to.rank, to.tag,
                            world, &self->requests[self->pending]));
}

static int start_recv(struct core_link *link, struct core_transfer *transfer)
{
    struct mpi_link *self = (struct mpi_link *)link;

    return track(self, transfer,
                 pmpi.Irecv(transfer->buffer, (int)transfer->bytes, pmpi.byte,
                            self->addresses[transfer->peer].rank, self->addresses[link->rank].tag,
                            world, &self->requests[self->pending]));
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

static void close_link(struct core_link *link)
{
    struct mpi_link *self = (struct mpi_link *)link;

    if (!self->has_failed)
        tag_is_taken[self->addresses[link->rank].tag] = false;
    free(self);
}

int mpi_link_open(const struct core_team *team, struct core_link **out_link)
{
    static const struct core_link_ops ops = {.send = start_send,
                                             .recv = start_recv,
                                             .progress = progress,
                                             .abort = abort_link,
                                             .close = close_link};
    struct address mine = {.tag = -1};

    *out_link = NULL;
    if (team->size == 0)
        return core_team_exchange(team, CORE_OK, NULL, NULL, sizeof mine);

    struct mpi_link *self = calloc(1, sizeof *self + (size_t)team->size * sizeof mine);
    int status = self ? take_tag(&mine.tag)
                      : core_fail(CORE_ERR_MEMORY, "out of memory for a link over MPI");

    pmpi.Comm_rank(world, &mine.rank);
    status = core_team_exchange(team, status, &mine, self ? self->addresses : NULL, sizeof mine);
    if (status != CORE_OK || !self) {
        if (mine.tag >= 0)
            tag_is_taken[mine.tag] = false;
        free(self);
        return status;
    }
    self->link = core_link_for(team, &ops, SMALL_BYTES);
    *out_link = &self->link;
    return CORE_OK;
}
