/* Two links as one. Both ends of a transfer know which takes it, since only frames may be shorter
 * than their room, and they are small. */
#include "group/fabric.h"

#include <stdlib.h>

struct pair {
    struct core_link link;
    struct core_link *small, *large, *rdma;
    size_t small_bytes;
};

static struct core_link *link_for(struct core_link *link, const struct core_transfer *transfer)
{
    const struct pair *self = (struct pair *)link;

    return transfer->bytes <= self->small_bytes ? self->small : self->large;
}

static int send(struct core_link *link, struct core_transfer *transfer)
{
    return link_for(link, transfer)->ops->send(link_for(link, transfer), transfer);
}

static int recv(struct core_link *link, struct core_transfer *transfer)
{
    return link_for(link, transfer)->ops->recv(link_for(link, transfer), transfer);
}

static int progress(struct core_link *link)
{
    const struct pair *self = (struct pair *)link;
    int status = self->small->ops->progress(self->small);

    return status == CORE_OK ? self->large->ops->progress(self->large) : status;
}

static void abort_link(struct core_link *link)
{
    const struct pair *self = (struct pair *)link;

    self->small->ops->abort(self->small);
    self->large->ops->abort(self->large);
}

static void pin(struct core_link *link, const void *buffer, size_t bytes, enum core_pin use)
{
    struct core_link *large = ((struct pair *)link)->large;

    if (large->ops->pin)
        large->ops->pin(large, buffer, bytes, use);
}

static void unpin(struct core_link *link, enum core_pin use)
{
    struct core_link *large = ((struct pair *)link)->large;

    if (large->ops->unpin)
        large->ops->unpin(large, use);
}

static void close_link(struct core_link *link)
{
    struct pair *self = (struct pair *)link;

    self->rdma->ops->close(self->rdma);
    free(self);
}

int group_fabric_join(struct group_fabric fabric, struct core_link *mpi, struct core_link *rdma,
                      struct core_link **out_link)
{
    static const struct core_link_ops ops = {.send = send,
                                             .recv = recv,
                                             .progress = progress,
                                             .abort = abort_link,
                                             .pin = pin,
                                             .unpin = unpin,
                                             .close = close_link};
    struct pair *self = malloc(sizeof *self);

    if (!self)
        return core_fail(CORE_ERR_MEMORY, "out of memory for a link");
    *self = (struct pair){*rdma, fabric.takes_small ? rdma : mpi, fabric.takes_large ? rdma : mpi,
                          rdma, fabric.small_bytes};
    self->link.ops = &ops;
    *out_link = &self->link;
    return CORE_OK;
}
