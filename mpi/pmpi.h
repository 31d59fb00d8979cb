/*
 * The program's MPI, reached without linking to it: pmpi.Allreduce(...) is PMPI_Allreduce.
 *
 * A file that includes this is compiled once for each ABI. PER_ABI on a declaration keeps the
 * copies' symbols apart.
 */
#pragma once

#include "core/status.h"
#include "mpi/quirks.h"

#include <mpi.h>

#ifdef OPEN_MPI
#define PER_ABI(name) __asm__("ompi." #name) CORE_HIDDEN
#define ABI_NAME(name) name##_ompi
/* Open MPI's handles are addresses of its variables, so MPI_INT and the like cost a look-up by
 * name. Where speed matters, use the copies in `pmpi`. */
#undef OMPI_PREDEFINED_GLOBAL
#define OMPI_PREDEFINED_GLOBAL(type, global) ((type)mpi_library_symbol(#global))
#elif defined MPI_ABI_VERSION
#define PER_ABI(name) __asm__("standard." #name) CORE_HIDDEN
#define ABI_NAME(name) name##_standard
#else
#define PER_ABI(name) __asm__("mpich." #name) CORE_HIDDEN
#define ABI_NAME(name) name##_mpich
#endif

/* What we call for ourselves. Only functions of MPI 3.1. */
#define MPI_FUNCTIONS(X)          \
    X(Abort)                      \
    X(Allgather)                  \
    X(Allreduce)                  \
    X(Alltoall)                   \
    X(Barrier)                    \
    X(Bcast)                      \
    X(Cancel)                     \
    X(Cart_create)                \
    X(Cart_shift)                 \
    X(Cartdim_get)                \
    X(Comm_call_errhandler)       \
    X(Comm_create_errhandler)     \
    X(Comm_create_keyval)         \
    X(Comm_free)                  \
    X(Comm_get_attr)              \
    X(Comm_get_errhandler)        \
    X(Comm_get_name)              \
    X(Comm_get_parent)            \
    X(Comm_group)                 \
    X(Comm_idup)                  \
    X(Comm_rank)                  \
    X(Comm_remote_size)           \
    X(Comm_set_attr)              \
    X(Comm_set_errhandler)        \
    X(Comm_size)                  \
    X(Comm_split)                 \
    X(Comm_test_inter)            \
    X(Dist_graph_neighbors)       \
    X(Dist_graph_neighbors_count) \
    X(Errhandler_free)            \
    X(Error_string)               \
    X(Finalized)                  \
    X(Get_elements_x)             \
    X(Graph_neighbors)            \
    X(Graph_neighbors_count)      \
    X(Grequest_complete)          \
    X(Grequest_start)             \
    X(Group_difference)           \
    X(Group_free)                 \
    X(Group_incl)                 \
    X(Group_size)                 \
    X(Group_translate_ranks)      \
    X(Iallgather)                 \
    X(Iallreduce)                 \
    X(Ialltoall)                  \
    X(Ialltoallv)                 \
    X(Ibarrier)                   \
    X(Ibcast)                     \
    X(Improbe)                    \
    X(Imrecv)                     \
    X(Initialized)                \
    X(Iprobe)                     \
    X(Irecv)                      \
    X(Ireduce)                    \
    X(Ireduce_scatter)            \
    X(Is_thread_main)             \
    X(Isend)                      \
    X(Issend)                     \
    X(Mrecv)                      \
    X(Op_commutative)             \
    X(Op_create)                  \
    X(Op_free)                    \
    X(Pack)                       \
    X(Query_thread)               \
    X(Reduce)                     \
    X(Reduce_local)               \
    X(Reduce_scatter)             \
    X(Request_free)               \
    X(Request_get_status)         \
    X(Send)                       \
    X(Sendrecv)                   \
    X(Start)                      \
    X(Test)                       \
    X(Testany)                    \
    X(Testsome)                   \
    X(Topo_test)                  \
    X(Type_commit)                \
    X(Type_contiguous)            \
    X(Type_create_keyval)         \
    X(Type_create_resized)        \
    X(Type_create_struct)         \
    X(Type_free)                  \
    X(Type_get_attr)              \
    X(Type_get_contents)          \
    X(Type_get_envelope)          \
    X(Type_get_extent)            \
    X(Type_get_true_extent)       \
    X(Type_set_attr)              \
    X(Type_size_x)                \
    X(Unpack)                     \
    X(Wait)                       \
    X(Waitany)                    \
    X(Waitsome)

struct mpi_table {
#define MPI_POINTER(name) __typeof__(PMPI_##name) *name;
    MPI_FUNCTIONS(MPI_POINTER)
#undef MPI_POINTER
    /* Of MPI 4; NULL where the MPI lacks it. */
    int (*Type_get_envelope_c)(MPI_Datatype, MPI_Count *, MPI_Count *, MPI_Count *, MPI_Count *,
                               int *);
    int (*Type_get_contents_c)(MPI_Datatype, MPI_Count, MPI_Count, MPI_Count, MPI_Count, int *,
                               MPI_Aint *, MPI_Count *, MPI_Datatype *);
    MPI_Comm comm_world, comm_self, comm_null;
    MPI_Datatype byte, type_null;
    MPI_Op op_null, bit_or, replace, no_op;
    MPI_Request request_null;
    struct mpi_quirks quirks;
};

extern struct mpi_table pmpi PER_ABI(pmpi);

/* Fills `pmpi`, also before MPI_Init. False if the MPI lacks a function. Thread-safe. */
bool mpi_load(void) PER_ABI(mpi_load);

/* Turns an MPI return code into a status, with the MPI's words as the message. */
int mpi_status(int code, const char *action) PER_ABI(mpi_status);

/* Completes the request that a call with result `code` started, sharing the core meanwhile. */
int mpi_complete(int code, MPI_Request *request, const char *action) PER_ABI(mpi_complete);

/* Spreads handles, which are small integers or aligned pointers, over a table of 2^bits. */
#define MPI_HANDLE_HASH(handle, bits) \
    ((uint64_t)(uintptr_t)(handle)*0x9e3779b97f4a7c15U >> (64 - (bits)))
