#include "mpi/backend.h"

#include "mpi/coord.h"
#include "mpi/edges.h"
#include "mpi/errors.h"
#include "mpi/poll.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

struct backend {
    struct mpi_coord base;
    pthread_mutex_t in_use; /* a group's worker may be in an exchange while its caller polls */
    MPI_Datatype types[CORE_DOUBLE + 1];
    MPI_Op ops[CORE_BXOR + 1], own_op;
    MPI_Request request, polled;
    bool is_pending;
    struct mpi_edges *edges; /* the call under way, if it has them */
    /* A reduce-scatter in place lands here first. */
    void *share, *share_target;
    size_t share_bytes;
    int counts[];
};

static bool has_ended(void)
{
    int flag = 0;

    pmpi.Finalized(&flag);
    return flag;
}

static int check(void)
{
    int has_begun = 0;

    if (!mpi_load())
        return core_fail(CORE_ERR_UNAVAILABLE, "the program's MPI is older than MPI 3.1");
    pmpi.Initialized(&has_begun);
    if (!has_begun || has_ended())
        return core_fail(CORE_ERR_UNAVAILABLE,
                         "MPI can be used only between the program's MPI_Init and MPI_Finalize");
    return CORE_OK;
}

static bool is_threaded(void)
{
    int level = MPI_THREAD_SINGLE;

    pmpi.Query_thread(&level);
    return level == MPI_THREAD_MULTIPLE;
}

static void progress(struct core_coord *coord)
{
    struct backend *self = (struct backend *)coord;
    int is_main = 0;

    if (has_ended())
        return;
    pmpi.Is_thread_main(&is_main);
    if ((!is_main && !is_threaded()) || pthread_mutex_trylock(&self->in_use) != 0)
        return;
    mpi_poll(self->polled);
    pthread_mutex_unlock(&self->in_use);
}

static void close_backend(struct core_coord *coord)
{
    struct backend *self = (struct backend *)coord;

    if (!has_ended()) {
        if (self->own_op != pmpi.op_null)
            pmpi.Op_free(&self->own_op);
        mpi_poll_close(&self->polled);
        pmpi.Comm_free(&self->base.comm);
    }
    free(self->share);
    free(self);
}

static int allgather(struct core_coord *coord, const void *mine, void *all, size_t bytes)
{
    struct backend *self = (struct backend *)coord;

    if (has_ended())
        return check();
    pthread_mutex_lock(&self->in_use);
    int status = mpi_coord_allgather(coord, mine, all, bytes);
    pthread_mutex_unlock(&self->in_use);
    return status;
}

static const struct core_coord_ops coord_ops = {.allgather = allgather, .close = close_backend};

static void find_handles(struct backend *self)
{
    /* The 16-bit floats only ever meet our own function. */
    const MPI_Datatype types[] = {MPI_INT8_T,   MPI_INT16_T,  MPI_INT32_T,  MPI_INT64_T,
                                  MPI_UINT8_T,  MPI_UINT16_T, MPI_UINT32_T, MPI_UINT64_T,
                                  MPI_UINT16_T, MPI_UINT16_T, MPI_FLOAT,    MPI_DOUBLE};
    const MPI_Op ops[] = {MPI_SUM, MPI_PROD, MPI_MIN,  MPI_MAX, MPI_LAND,
                          MPI_LOR, MPI_LXOR, MPI_BAND, MPI_BOR, MPI_BXOR};

    _Static_assert(sizeof types == sizeof self->types && sizeof ops == sizeof self->ops,
                   "the lists follow enum core_type and enum core_op");
    memcpy(self->types, types, sizeof types);
    memcpy(self->ops, ops, sizeof ops);
}

static int open_backend(int rank, int size, struct core_coord **out_backend)
{
    MPI_Comm parent = size == 1 ? pmpi.comm_self : pmpi.comm_world, comm;
    int parent_size;

    pmpi.Comm_size(parent, &parent_size);
    if (size > 0 && size != parent_size)
        return core_fail(CORE_ERR_UNAVAILABLE,
                         "the coordinator has %d ranks, but MPI_COMM_WORLD has %d; start them all "
                         "with one mpirun",
                         size, parent_size);

    int status =
        mpi_status(pmpi.Comm_split(parent, 0, rank < 0 ? 0 : rank, &comm), "make a communicator");
    if (status != CORE_OK)
        return status;

    struct backend *self = calloc(1, sizeof *self + (size_t)parent_size * sizeof *self->counts);
    status = self ? mpi_poll_open(&self->polled)
                  : core_fail(CORE_ERR_MEMORY, "out of memory for a communicator");
    if (status != CORE_OK || !self) {
        free(self);
        pmpi.Comm_free(&comm);
        return status;
    }
    pmpi.Comm_set_errhandler(comm, mpi_errors_return());
    mpi_coord_init(&self->base, comm);
    self->base.coord.ops = &coord_ops;
    self->own_op = pmpi.op_null;
    pthread_mutex_init(&self->in_use, NULL);
    find_handles(self);
    *out_backend = &self->base.coord;
    return CORE_OK;
}

static int adopt(struct core_coord *backend, mpi_backend_user_fn *function)
{
    return mpi_status(
        pmpi.Op_create((MPI_User_function *)function, 1, &((struct backend *)backend)->own_op),
        "make an op");
}

#define EITHER(blocking, nonblocking, ...)                \
    (blocks ? pmpi.blocking(__VA_ARGS__, self->base.comm) \
            : pmpi.nonblocking(__VA_ARGS__, self->base.comm, &self->request))

/* libpg lets a rank be in place alone, and MPI does not. So here all ranks are, or none is. */
static int start_call(struct backend *self, const struct core_call *call, enum core_type type,
                      MPI_Op op, bool blocks)
{
    size_t element_bytes = core_type_bytes[type];
    struct core_block own = core_call_block(call, self->base.coord.rank);
    MPI_Datatype datatype = self->types[type];
    char *recv = call->recv;

    switch (call->coll) {
    case CORE_BARRIER:
        return blocks ? pmpi.Barrier(self->base.comm)
                      : pmpi.Ibarrier(self->base.comm, &self->request);
    case CORE_BCAST:
        return EITHER(Bcast, Ibcast, recv, (int)(call->bytes / element_bytes), datatype,
                      call->root);
    case CORE_ALLREDUCE:
        if (call->send != recv)
            memcpy(recv, call->send, call->bytes);
        return EITHER(Allreduce, Iallreduce, MPI_IN_PLACE, recv, (int)(call->bytes / element_bytes),
                      datatype, op);
    case CORE_ALLGATHER:
        if (call->send != recv + own.offset_bytes)
            memcpy(recv + own.offset_bytes, call->send, own.bytes);
        return EITHER(Allgather, Iallgather, MPI_IN_PLACE, 0, pmpi.type_null, recv,
                      (int)(own.bytes / element_bytes), datatype);
    case CORE_REDUCE_SCATTER:
    case CORE_REDUCE_SCATTER_BLOCK:
        for (int rank = 0; rank < self->base.coord.size; rank++)
            self->counts[rank] = (int)(core_call_block(call, rank).bytes / element_bytes);
        return EITHER(Reduce_scatter, Ireduce_scatter, call->send, self->share ? self->share : recv,
                      self->counts, datatype, op);
    default:
        return MPI_ERR_UNSUPPORTED_OPERATION;
    }
}

static void drop_share(struct backend *self)
{
    free(self->share);
    self->share = NULL;
}

static int start(struct core_coord *backend, const struct core_call *call, enum core_type type,
                 bool uses_function, bool blocks)
{
    struct backend *self = (struct backend *)backend;
    MPI_Op op = call->reduction && !uses_function ? self->ops[call->reduction->op] : self->own_op;

    if (has_ended())
        return check();
    if (call->edges)
        return mpi_edges_start(self->base.comm, call, self->types[type], core_type_bytes[type],
                               &self->edges);
    if (core_coll_scatters(call->coll) && call->send == call->recv) {
        self->share_target = call->recv;
        self->share_bytes = core_call_block(call, backend->rank).bytes;
        self->share = malloc(self->share_bytes + 1);
        if (!self->share)
            return core_fail(
                CORE_ERR_MEMORY,
                "out of memory for the %zu bytes of an in-place reduce-scatter's result",
                self->share_bytes);
    }
    self->is_pending = !blocks;

    int status = mpi_status(start_call(self, call, type, op, blocks), "run a collective");
    if (status != CORE_OK)
        drop_share(self);
    return status;
}

static int finish(struct core_coord *backend, bool blocks, bool *out_done)
{
    struct backend *self = (struct backend *)backend;
    int done = 1, status = CORE_OK;

    if (self->edges) {
        status = has_ended() ? check() : mpi_edges_advance(&self->edges, blocks);
        *out_done = !self->edges;
        return status;
    }
    if (self->is_pending && has_ended())
        status = check();
    else if (self->is_pending && blocks)
        status = mpi_complete(MPI_SUCCESS, &self->request, "finish a collective");
    else if (self->is_pending)
        status =
            mpi_status(pmpi.Test(&self->request, &done, MPI_STATUS_IGNORE), "finish a collective");
    *out_done = done;
    if (status == CORE_OK && done && self->share)
        memcpy(self->share_target, self->share, self->share_bytes);
    /* A wait that a dead peer has ended leaves the collective, and so the buffer, with MPI. */
    if (status == CORE_OK ? done : status != CORE_ERR_PEER)
        drop_share(self);
    return status;
}

const struct mpi_backend_ops ABI_NAME(mpi_backend_ops) = {.check = check,
                                                          .open = open_backend,
                                                          .is_threaded = is_threaded,
                                                          .progress = progress,
                                                          .adopt = adopt,
                                                          .start = start,
                                                          .finish = finish};
