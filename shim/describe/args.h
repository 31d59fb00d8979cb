/* One intercepted call, in MPI's terms, and the way to hand it to stock MPI untouched. */
#pragma once

#include "core/call.h"
#include "mpi/pmpi.h"

/* A collective with one count and type has them in `count` and `type`; Bcast's buffer is `recv`. */
struct shim_args {
    enum core_coll coll;
    int root;
    const void *send;
    void *recv;
    MPI_Count count, send_count;
    const void *counts, *displacements;
    bool is_large; /* a `_c` form: those arrays hold MPI_Count and MPI_Aint, not int */
    MPI_Datatype type, send_type;
    MPI_Op op;
    MPI_Comm comm;
};

/* For printf: "MPI_Allreduce". */
#define SHIM_MPI_NAME "MPI_%c%s"
#define SHIM_MPI_NAME_OF(coll) core_coll_names[coll][0] - 'a' + 'A', core_coll_names[coll] + 1

/* For a callee that is out of line. While the original's address stays unknown, its fields live in
 * registers, and each adapter compiles to the code of its own collective. */
#define SHIM_COPY(pointer) ((__typeof__(*(pointer))[]){*(pointer)})

CORE_INLINE MPI_Count shim_args_count(const struct shim_args *args, int rank)
{
    return args->is_large ? ((const MPI_Count *)args->counts)[rank]
                          : ((const int *)args->counts)[rank];
}

CORE_INLINE MPI_Aint shim_args_displacement(const struct shim_args *args, int rank)
{
    return args->is_large ? ((const MPI_Aint *)args->displacements)[rank]
                          : ((const int *)args->displacements)[rank];
}

int shim_stock_large(const struct shim_args *args) PER_ABI(shim_stock_large);

CORE_INLINE int shim_stock(const struct shim_args *a)
{
    int count = (int)a->count, send_count = (int)a->send_count;

    if (a->is_large)
        return shim_stock_large(SHIM_COPY(a));
    switch (a->coll) {
    case CORE_ALLREDUCE:
        return pmpi.Allreduce(a->send, a->recv, count, a->type, a->op, a->comm);
    case CORE_BCAST:
        return pmpi.Bcast(a->recv, count, a->type, a->root, a->comm);
    case CORE_REDUCE_SCATTER:
        return pmpi.Reduce_scatter(a->send, a->recv, a->counts, a->type, a->op, a->comm);
    case CORE_REDUCE_SCATTER_BLOCK:
        return pmpi.Reduce_scatter_block(a->send, a->recv, count, a->type, a->op, a->comm);
    case CORE_ALLGATHER:
        return pmpi.Allgather(a->send, send_count, a->send_type, a->recv, count, a->type, a->comm);
    case CORE_REDUCE:
        return pmpi.Reduce(a->send, a->recv, count, a->type, a->op, a->root, a->comm);
    case CORE_ALLGATHERV:
        return pmpi.Allgatherv(a->send, send_count, a->send_type, a->recv, a->counts,
                               a->displacements, a->type, a->comm);
    case CORE_ALLTOALL:
        return pmpi.Alltoall(a->send, send_count, a->send_type, a->recv, count, a->type, a->comm);
    default:
        return pmpi.Barrier(a->comm);
    }
}
