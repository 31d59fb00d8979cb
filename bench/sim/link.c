#include "bench/sim/link.h"

#include "bench/sim/simgrid.h"
#include "core/settings.h"
#include "core/wait.h"
#include "rdma/rdma.h"

enum { MAX_PENDING = 2 * CORE_MAX_INFLIGHT };

struct sim_link {
    struct core_link link;
    int first, stride, pending;
    MPI_Request requests[MAX_PENDING];
    struct core_transfer *transfers[MAX_PENDING];
    /* Messages are numbered, since SMPI lets a short one overtake a long one. */
    struct {
        uint16_t sends, recvs;
    } tags[];
};

static struct sim_link *links[SIM_MAX_RANKS + 1];

static MPI_Request *track(struct sim_link *self, struct core_transfer *transfer)
{
    if (self->pending == MAX_PENDING)
        sim_stop("too many transfers are under way");
    self->transfers[self->pending] = transfer;
    return &self->requests[self->pending++];
}

static int start_send(struct core_link *link, struct core_transfer *transfer)
{
    struct sim_link *self = (struct sim_link *)link;

    MPI_Isend(transfer->buffer, (int)transfer->bytes, MPI_BYTE,
              self->first + transfer->peer * self->stride, self->tags[transfer->peer].sends++,
              MPI_COMM_WORLD, track(self, transfer));
    return CORE_OK;
}

static int start_recv(struct core_link *link, struct core_transfer *transfer)
{
    struct sim_link *self = (struct sim_link *)link;

    MPI_Irecv(transfer->buffer, (int)transfer->bytes, MPI_BYTE,
              self->first + transfer->peer * self->stride, self->tags[transfer->peer].recvs++,
              MPI_COMM_WORLD, track(self, transfer));
    return CORE_OK;
}

/* Simulated time stands still while a rank polls, so transfers finish in its waits instead. */
static int progress(struct core_link *link)
{
    (void)link;
    return CORE_OK;
}

int __wrap_core_wait_slow_step(struct core_wait *wait)
{
    struct sim_link *self = links[sg_actor_self_get_pid()];
    int index;

    (void)wait;
    MPI_Waitany(self->pending, self->requests, &index, MPI_STATUS_IGNORE);
    self->transfers[index]->done = true;
    for (self->pending--; index < self->pending; index++) {
        self->transfers[index] = self->transfers[index + 1];
        self->requests[index] = self->requests[index + 1];
    }
    return CORE_OK;
}

static void close_link(struct core_link *link)
{
    free(link);
}

struct core_link *sim_link_open(int stride)
{
    static const struct core_link_ops ops = {
        .send = start_send, .recv = start_recv, .progress = progress, .close = close_link};
    int rank, size;

    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    struct core_team team = {.rank = rank / stride, .size = size / stride};
    struct sim_link *self = calloc(1, sizeof *self + (size_t)team.size * sizeof *self->tags);

    if (!self)
        sim_stop("out of memory for a link");
    self->link = core_link_for(&team, &ops, RDMA_SMALL_BYTES);
    self->first = rank % stride;
    self->stride = stride;
    links[sg_actor_self_get_pid()] = self;
    core_wait_set_crowded();
    return &self->link;
}
