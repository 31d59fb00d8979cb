/*
 * The ranks compare their lengths in an Alltoall, since MPI would let a short block pass, and the
 * blocks then go as messages. MPI's own uneven collectives would bound an offset by INT_MAX.
 */
#include "mpi/edges.h"

#include <stdlib.h>
#include <string.h>

#define ACTION "move a collective's blocks"

/* What a rank has for one peer. */
struct lengths {
    size_t block_bytes, room_bytes;
};

struct mpi_edges {
    struct core_call call;
    MPI_Comm comm;
    MPI_Datatype type;
    size_t element_bytes;
    int rank, size;
    struct lengths *mine, *theirs; /* by peer */
    bool has_posted;               /* the messages; until then the Alltoall is the only request */
    char *copies;                  /* of the blocks that are also rooms */
    int request_count;             /* of those that are not known to be done */
    MPI_Request requests[];
};

static void release(struct mpi_edges *self)
{
    free(self->copies);
    free(self->mine);
    free(self);
}

int mpi_edges_start(MPI_Comm comm, const struct core_call *call, MPI_Datatype type,
                    size_t element_bytes, struct mpi_edges **out_edges)
{
    const struct core_edge_list sends = call->edges->sends, recvs = call->edges->recvs;
    int rank, size;

    pmpi.Comm_rank(comm, &rank);
    pmpi.Comm_size(comm, &size);

    struct mpi_edges *self = malloc(sizeof *self + 2 * (size_t)size * sizeof(MPI_Request));
    struct lengths *mine = calloc(2 * (size_t)size, sizeof *mine);
    if (!self || !mine) {
        free(mine);
        free(self);
        return core_fail(CORE_ERR_MEMORY, "out of memory for the blocks of %d ranks", size);
    }
    *self = (struct mpi_edges){*call, comm, type,        element_bytes,     rank,
                               size,  mine, mine + size, .request_count = 1};
    for (int i = 0; i < sends.count; i++)
        mine[sends.items[i].peer].block_bytes = sends.items[i].bytes;
    for (int i = 0; i < recvs.count; i++)
        mine[recvs.items[i].peer].room_bytes = recvs.items[i].bytes;

    int status = mpi_status(pmpi.Ialltoall(mine, sizeof *mine, pmpi.byte, self->theirs,
                                           sizeof *mine, pmpi.byte, comm, self->requests),
                            ACTION);
    if (status == CORE_OK)
        *out_edges = self;
    else
        release(self);
    return status;
}

/* The peer's room, if it is to be filled. A list has all ranks, or only the root. */
static char *room_of(const struct mpi_edges *self, int peer)
{
    const struct core_edge_list recvs = self->call.edges->recvs;
    size_t bytes = self->mine[peer].room_bytes;

    if (bytes == 0 || bytes != self->theirs[peer].block_bytes)
        return NULL;
    return core_edge_at(self->call.recv, &recvs.items[recvs.count > 1 ? peer : 0]);
}

static bool is_in_place(const struct mpi_edges *self, const struct core_edge *block)
{
    return block->bytes > 0 && core_edge_at(self->call.send, block) == room_of(self, block->peer);
}

static int post_blocks(struct mpi_edges *self)
{
    const struct core_edge_list sends = self->call.edges->sends;
    char *copy = self->copies;
    int code = MPI_SUCCESS;

    for (int i = 0; i < sends.count && code == MPI_SUCCESS; i++) {
        /* Each rank starts with another peer. */
        const struct core_edge *block = &sends.items[(i + self->rank) % sends.count];
        const char *data = core_edge_at(self->call.send, block);

        if (block->bytes == 0 || block->bytes != self->theirs[block->peer].room_bytes)
            continue;
        if (block->peer == self->rank) {
            memmove(room_of(self, self->rank), data, block->bytes);
            continue;
        }
        if (copy && is_in_place(self, block)) {
            data = memcpy(copy, data, block->bytes);
            copy += block->bytes;
        }
        code = pmpi.Isend(data, (int)(block->bytes / self->element_bytes), self->type, block->peer,
                          0, self->comm, &self->requests[self->request_count]);
        self->request_count += code == MPI_SUCCESS;
    }
    return code;
}

static int post_rooms(struct mpi_edges *self)
{
    int code = MPI_SUCCESS;

    for (int peer = 0; peer < self->size && code == MPI_SUCCESS; peer++) {
        char *room = peer == self->rank ? NULL : room_of(self, peer);

        if (!room)
            continue;
        code = pmpi.Irecv(room, (int)(self->mine[peer].room_bytes / self->element_bytes),
                          self->type, peer, 0, self->comm, &self->requests[self->request_count]);
        self->request_count += code == MPI_SUCCESS;
    }
    return code;
}

static int post(struct mpi_edges *self)
{
    const struct core_edge_list sends = self->call.edges->sends;
    size_t bytes = 0;

    self->has_posted = true;
    for (const struct core_edge *block = sends.items; block < sends.items + sends.count; block++)
        bytes += block->peer != self->rank && is_in_place(self, block) ? block->bytes : 0;
    if (bytes > 0 && !(self->copies = malloc(bytes)))
        return core_fail(CORE_ERR_MEMORY, "out of memory for a copy of %zu bytes", bytes);

    int code = post_blocks(self);
    return mpi_status(code == MPI_SUCCESS ? post_rooms(self) : code, ACTION);
}

/* Stops at the first that is not done, unless it `blocks`. */
static int complete(struct mpi_edges *self, bool blocks)
{
    int status = CORE_OK, done = 1;

    while (status == CORE_OK && done && self->request_count > 0) {
        MPI_Request *request = &self->requests[self->request_count - 1];

        status = blocks ? mpi_complete(MPI_SUCCESS, request, ACTION)
                        : mpi_status(pmpi.Test(request, &done, MPI_STATUS_IGNORE), ACTION);
        self->request_count -= status == CORE_OK && done;
    }
    return status;
}

static int find_misfit(const struct mpi_edges *self)
{
    const char *name = core_coll_names[self->call.coll];

    for (int peer = 0; peer < self->size; peer++) {
        struct lengths mine = self->mine[peer], theirs = self->theirs[peer];

        if (theirs.block_bytes != mine.room_bytes)
            return core_edges_misfit(name, peer, theirs.block_bytes, self->rank, mine.room_bytes);
        if (mine.block_bytes != theirs.room_bytes)
            return core_edges_misfit(name, self->rank, mine.block_bytes, peer, theirs.room_bytes);
    }
    return CORE_OK;
}

int mpi_edges_advance(struct mpi_edges **edges, bool blocks)
{
    struct mpi_edges *self = *edges;
    int status = complete(self, blocks);

    if (status == CORE_OK && self->request_count == 0 && !self->has_posted &&
        (status = post(self)) == CORE_OK)
        status = complete(self, blocks);
    if (status == CORE_OK && self->request_count > 0)
        return CORE_OK;
    if (status == CORE_OK)
        status = find_misfit(self);
    /* After a failure, MPI may still be using the memory of a request. */
    if (self->request_count == 0)
        release(self);
    *edges = NULL;
    return status;
}
