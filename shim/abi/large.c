/* MPI 4's large-count functions of one ABI. shim/names/entry.c jumps here, also where the MPI has
 * none.
 */
#include "shim/abi/large.h"

#include "shim/dispatch.h"

#define DISPATCH(...) \
    shim_dispatch(&(const struct shim_args){.is_large = true, .comm = comm, .coll = __VA_ARGS__})
#define BUFFERS .send = send, .recv = recv, .type = type
#define SENT .send_count = send_count, .send_type = send_type

static int allreduce(const void *send, void *recv, MPI_Count count, MPI_Datatype type, MPI_Op op,
                     MPI_Comm comm)
{
    return DISPATCH(CORE_ALLREDUCE, BUFFERS, .count = count, .op = op);
}

static int reduce(const void *send, void *recv, MPI_Count count, MPI_Datatype type, MPI_Op op,
                  int root, MPI_Comm comm)
{
    return DISPATCH(CORE_REDUCE, BUFFERS, .count = count, .op = op, .root = root);
}

static int reduce_scatter(const void *send, void *recv, const MPI_Count *counts, MPI_Datatype type,
                          MPI_Op op, MPI_Comm comm)
{
    return DISPATCH(CORE_REDUCE_SCATTER, BUFFERS, .counts = counts, .op = op);
}

static int reduce_scatter_block(const void *send, void *recv, MPI_Count count, MPI_Datatype type,
                                MPI_Op op, MPI_Comm comm)
{
    return DISPATCH(CORE_REDUCE_SCATTER_BLOCK, BUFFERS, .count = count, .op = op);
}

static int bcast(void *buffer, MPI_Count count, MPI_Datatype type, int root, MPI_Comm comm)
{
    return DISPATCH(CORE_BCAST, .recv = buffer, .count = count, .type = type, .root = root);
}

static int allgather(const void *send, MPI_Count send_count, MPI_Datatype send_type, void *recv,
                     MPI_Count count, MPI_Datatype type, MPI_Comm comm)
{
    return DISPATCH(CORE_ALLGATHER, BUFFERS, SENT, .count = count);
}

static int allgatherv(const void *send, MPI_Count send_count, MPI_Datatype send_type, void *recv,
                      const MPI_Count *counts, const MPI_Aint *displacements, MPI_Datatype type,
                      MPI_Comm comm)
{
    return DISPATCH(CORE_ALLGATHERV, BUFFERS, SENT, .counts = counts,
                    .displacements = displacements);
}

static int alltoall(const void *send, MPI_Count send_count, MPI_Datatype send_type, void *recv,
                    MPI_Count count, MPI_Datatype type, MPI_Comm comm)
{
    return DISPATCH(CORE_ALLTOALL, BUFFERS, SENT, .count = count);
}

#define FORM(entry, function)                               \
    {                                                       \
        SHIM_##entry, (shim_function *)function, "P" #entry \
    }

static const struct {
    enum shim_entry entry;
    shim_function *ours;
    const char *stock_name;
} forms[CORE_COLL_COUNT] = {
    [CORE_ALLREDUCE] = FORM(MPI_Allreduce_c, allreduce),
    [CORE_BCAST] = FORM(MPI_Bcast_c, bcast),
    [CORE_REDUCE_SCATTER] = FORM(MPI_Reduce_scatter_c, reduce_scatter),
    [CORE_REDUCE_SCATTER_BLOCK] = FORM(MPI_Reduce_scatter_block_c, reduce_scatter_block),
    [CORE_ALLGATHER] = FORM(MPI_Allgather_c, allgather),
    [CORE_REDUCE] = FORM(MPI_Reduce_c, reduce),
    [CORE_ALLGATHERV] = FORM(MPI_Allgatherv_c, allgatherv),
    [CORE_ALLTOALL] = FORM(MPI_Alltoall_c, alltoall),
};

/* Set before the first call of each form; NULL where the MPI lacks it. */
static void *_Atomic stock_forms[CORE_COLL_COUNT];

shim_function *shim_large_adapter(enum shim_entry entry)
{
    for (enum core_coll coll = 0; coll < CORE_COLL_COUNT; coll++) {
        if (forms[coll].ours && forms[coll].entry == entry) {
            stock_forms[coll] = mpi_library_symbol(forms[coll].stock_name);
            return forms[coll].ours;
        }
    }
    return NULL;
}

/* Our function of the same name lends its type, which older headers do not declare. */
#define STOCK(function) ((__typeof__(function) *)stock)

int shim_stock_large(const struct shim_args *a)
{
    void *stock = stock_forms[a->coll];

    if (!stock)
        return shim_stock_narrowed(a);
    switch (a->coll) {
    case CORE_ALLREDUCE:
        return STOCK(allreduce)(a->send, a->recv, a->count, a->type, a->op, a->comm);
    case CORE_BCAST:
        return STOCK(bcast)(a->recv, a->count, a->type, a->root, a->comm);
    case CORE_REDUCE_SCATTER:
        return STOCK(reduce_scatter)(a->send, a->recv, a->counts, a->type, a->op, a->comm);
    case CORE_REDUCE_SCATTER_BLOCK:
        return STOCK(reduce_scatter_block)(a->send, a->recv, a->count, a->type, a->op, a->comm);
    case CORE_ALLGATHER:
        return STOCK(allgather)(a->send, a->send_count, a->send_type, a->recv, a->count, a->type,
                                a->comm);
    case CORE_REDUCE:
        return STOCK(reduce)(a->send, a->recv, a->count, a->type, a->op, a->root, a->comm);
    case CORE_ALLGATHERV:
        return STOCK(allgatherv)(a->send, a->send_count, a->send_type, a->recv, a->counts,
                                 a->displacements, a->type, a->comm);
    default:
        return STOCK(alltoall)(a->send, a->send_count, a->send_type, a->recv, a->count, a->type,
                               a->comm);
    }
}
