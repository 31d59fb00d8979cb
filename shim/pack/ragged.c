#include "shim/pack/ragged.h"

#include "group/lengths.h"
#include "shim/describe/span.h"

#include <stdlib.h>

/* The call on dense bytes, with the blocks as they are sent. */
struct exchange {
    struct shim_comm *comm;
    const struct shim_args *args;
    const struct shim_call *described;
    size_t *sent_bytes; /* by each rank */
    struct core_block *blocks;
    char *data;
};

static size_t room_bytes(const struct exchange *self, int rank)
{
    return (size_t)shim_block_of(self->args, rank).count * self->described->recv.element_bytes;
}

static char *place_of(const struct exchange *self, int rank)
{
    return self->data + self->blocks[rank].offset_bytes;
}

/* Packs the block for `rank`, or for all. */
static void pack_input(const struct exchange *self, int rank)
{
    const struct shim_args *args = self->args;
    const struct shim_call *described = self->described;
    struct shim_stretch room = shim_block_of(args, rank);
    MPI_Aint first = core_coll_sends_blocks(args->coll) ? rank * args->send_count : 0;

    if (args->send == MPI_IN_PLACE)
        shim_pack(shim_element_at(args->recv, room.first, args->type, described->recv), room.count,
                  args->type, described->recv, place_of(self, rank));
    else if (self->sent_bytes[self->comm->group.rank] > 0)
        shim_pack(shim_element_at(args->send, first, args->send_type, described->send),
                  args->send_count, args->send_type, described->send, place_of(self, rank));
}

static int move(struct exchange *self)
{
    struct group *group = &self->comm->group;
    bool is_alltoall = core_coll_sends_blocks(self->args->coll);
    struct core_call call = {.coll = is_alltoall ? CORE_ALLTOALL : CORE_ALLGATHERV,
                             .blocks = is_alltoall ? NULL : self->blocks};

    for (int rank = 0; is_alltoall && rank < group->size; rank++)
        call.block_bytes = core_max(call.block_bytes, self->sent_bytes[rank]);
    for (int rank = 0; rank < group->size; rank++) {
        self->blocks[rank] = (struct core_block){(ptrdiff_t)call.bytes, self->sent_bytes[rank]};
        call.bytes += is_alltoall ? call.block_bytes : self->sent_bytes[rank];
    }
    call.recv = self->data = shim_allocate(call.bytes + 1);
    call.send = is_alltoall ? self->data : place_of(self, group->rank);
    for (int rank = 0; rank < group->size; rank++)
        if (is_alltoall || rank == group->rank)
            pack_input(self, rank);
    return group_run_bare(group, &call);
}

static int deliver(const struct exchange *self)
{
    const struct group *group = &self->comm->group;
    const struct shim_args *args = self->args;
    const char *name = core_coll_mpi_names[args->coll];
    int status = CORE_OK;

    for (int rank = 0; rank < group->size; rank++) {
        size_t sent = self->sent_bytes[rank], room = room_bytes(self, rank);
        void *block = shim_element_at(args->recv, shim_block_of(args, rank).first, args->type,
                                      self->described->recv);

        shim_unpack_start(place_of(self, rank), core_min(sent, room), block, args->type,
                          self->described->recv);
        if (sent > room && status == CORE_OK)
            status = core_edges_misfit(name, rank, sent, group->rank, room);
    }
    return status;
}

int shim_run_ragged(struct shim_comm *comm, const struct shim_args *args,
                    const struct shim_call *described)
{
    size_t size = (size_t)comm->group.size;
    struct exchange self = {comm, args, described,
                            .sent_bytes = shim_allocate(size * sizeof(size_t)),
                            .blocks = shim_allocate(size * sizeof(struct core_block))};
    int status = group_resolve_dissent(
        &comm->group, shim_sent_bytes(args, described, room_bytes(&self, comm->group.rank)),
        self.sent_bytes);

    if (status == CORE_OK)
        status = move(&self);
    if (status == CORE_OK)
        status = deliver(&self);
    free(self.data);
    free(self.blocks);
    free(self.sent_bytes);
    return status;
}
