/* One intercepted call, in MPI's terms, and the kinds of argument that core/collectives.def lists.
 */
#pragma once

#include "core/call.h"
#include "mpi/pmpi.h"
#include "shim/rows.h"

/* A collective with one count and type has them in `count` and `type`. One with a single buffer has
 * it in `recv`, and counts as in place. */
struct shim_args {
    enum core_coll coll;
    int root;
    const void *send;
    void *recv;
    MPI_Count count, send_count;
    const void *counts, *send_counts;
    const void *displacements, *send_displacements;
    const void *addresses, *send_addresses; /* in place of those, where every form has MPI_Aint */
    bool is_large; /* a `_c` form: those arrays hold MPI_Count and MPI_Aint, not int */
    uint8_t form;  /* an enum core_form */
    MPI_Datatype type, send_type;
    const MPI_Datatype *types, *send_types;
    MPI_Op op;
    MPI_Comm comm;
};

/* X(its type in C, its type in a `_c` form, what shim/abi/fortran.c makes of Fortran's) */
#define SHIM_ARGUMENT_send(X) X(const void *, const void *, BUFFER)
#define SHIM_ARGUMENT_recv(X) X(void *, void *, BUFFER)
#define SHIM_ARGUMENT_count(X) X(int, MPI_Count, INTEGER)
#define SHIM_ARGUMENT_send_count(X) X(int, MPI_Count, INTEGER)
#define SHIM_ARGUMENT_counts(X) X(const int *, const MPI_Count *, LIST)
#define SHIM_ARGUMENT_displacements(X) X(const int *, const MPI_Aint *, LIST)
#define SHIM_ARGUMENT_addresses(X) X(const MPI_Aint *, const MPI_Aint *, LIST)
#define SHIM_ARGUMENT_send_counts SHIM_ARGUMENT_counts
#define SHIM_ARGUMENT_send_displacements SHIM_ARGUMENT_displacements
#define SHIM_ARGUMENT_send_addresses SHIM_ARGUMENT_addresses
#define SHIM_ARGUMENT_types(X) X(const MPI_Datatype *, const MPI_Datatype *, TYPES)
#define SHIM_ARGUMENT_send_types(X) X(const MPI_Datatype *, const MPI_Datatype *, SEND_TYPES)
#define SHIM_ARGUMENT_type(X) X(MPI_Datatype, MPI_Datatype, TYPE)
#define SHIM_ARGUMENT_send_type(X) X(MPI_Datatype, MPI_Datatype, TYPE)
#define SHIM_ARGUMENT_op(X) X(MPI_Op, MPI_Op, OP)
#define SHIM_ARGUMENT_root(X) X(int, int, INTEGER)
#define SHIM_ARGUMENT_comm(X) X(MPI_Comm, MPI_Comm, COMM)

#define SHIM_INT_COLUMN(int_type, large_type, fortran) int_type
#define SHIM_LARGE_COLUMN(int_type, large_type, fortran) large_type
#define SHIM_INT_TYPE(field) SHIM_ARGUMENT_##field(SHIM_INT_COLUMN)
#define SHIM_LARGE_TYPE(field) SHIM_ARGUMENT_##field(SHIM_LARGE_COLUMN)

/* For a callee that is out of line. While the original's address stays unknown, and it is copied by
 * field, its fields live in registers, and each adapter compiles to the code of its own collective.
 */
#define SHIM_COPY(a)                                    \
    (&(const struct shim_args){(a)->coll,               \
                               (a)->root,               \
                               (a)->send,               \
                               (a)->recv,               \
                               (a)->count,              \
                               (a)->send_count,         \
                               (a)->counts,             \
                               (a)->send_counts,        \
                               (a)->displacements,      \
                               (a)->send_displacements, \
                               (a)->addresses,          \
                               (a)->send_addresses,     \
                               (a)->is_large,           \
                               (a)->form,               \
                               (a)->type,               \
                               (a)->send_type,          \
                               (a)->types,              \
                               (a)->send_types,         \
                               (a)->op,                 \
                               (a)->comm})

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
