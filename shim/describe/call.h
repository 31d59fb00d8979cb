/* A described call, and what its describers share. */
#pragma once

#include "shim/comm/comm.h"
#include "shim/datatype/layout.h"
#include "shim/datatype/types.h"
#include "shim/world.h"

/* What a call's arguments alone say of it. */
enum shim_verdict {
    SHIM_FIT, /* an engine can run it */
    SHIM_EMPTY,
    SHIM_INVALID,
    SHIM_ODD_TYPE, /* for this op: only stock MPI can do the reduction, or refuse it */
    SHIM_INTERCOMM,
};

/* For a call that is not SHIM_FIT. */
CORE_INLINE struct core_route shim_route_of_unfit(enum shim_verdict verdict)
{
    static const enum core_reason reasons[] = {[SHIM_EMPTY] = CORE_REASON_EMPTY,
                                               [SHIM_INVALID] = CORE_REASON_ARGUMENT,
                                               [SHIM_ODD_TYPE] = CORE_REASON_TYPE,
                                               [SHIM_INTERCOMM] = CORE_REASON_INTERCOMM};

    return core_route_stock(reasons[verdict]);
}

/* Whether the call is a reduction that goes to stock MPI for its op or its type. */
CORE_INLINE bool shim_is_foreign(struct core_route route)
{
    return route.reason == CORE_REASON_USER_OP || route.reason == CORE_REASON_TYPE;
}

/* A described call. If it `packs`, the buffers of `call` are not yet fit for an engine. */
struct shim_call {
    struct core_call call;
    bool packs, has_user_op;
    bool is_ragged; /* this rank sends more or less than it has room for itself; it then `packs` */
    struct shim_layout recv;
    struct shim_layout send; /* where the call has a send type, and uses it */
};

/* Whether it needs more than group_run. */
CORE_INLINE bool shim_is_indirect(const struct shim_call *described)
{
    return described->packs || described->has_user_op;
}

/* As SHIM_COPY. */
#define SHIM_CALL_FIELDS(c)                                                                    \
    {                                                                                          \
        (c)->coll, (c)->root, (c)->send, (c)->recv, (c)->bytes, (c)->block_bytes, (c)->blocks, \
            (c)->edges, (c)->reduction, (c)->mover                                             \
    }
#define SHIM_LAYOUT_FIELDS(l)                     \
    {                                             \
        (l).element_bytes, (l).dense, (l).decoded \
    }
#define SHIM_COPY_CALL(call) (&(const struct core_call)SHIM_CALL_FIELDS(call))
#define SHIM_COPY_DESCRIBED(d)                                                             \
    (&(const struct shim_call){SHIM_CALL_FIELDS(&(d)->call), (d)->packs, (d)->has_user_op, \
                               (d)->is_ragged, SHIM_LAYOUT_FIELDS((d)->recv),              \
                               SHIM_LAYOUT_FIELDS((d)->send)})

/* Whether a call that only moves data takes its input from the send buffer. */
CORE_INLINE bool shim_args_send(const struct shim_args *args)
{
    return args->send != MPI_IN_PLACE && args->send_count > 0;
}

/* Of each block that this rank sends in Allgather(v) or Alltoall. */
CORE_INLINE size_t shim_sent_bytes(const struct shim_args *args, const struct shim_call *described,
                                   size_t room_bytes)
{
    return args->send == MPI_IN_PLACE ? room_bytes
                                      : (size_t)args->send_count * described->send.element_bytes;
}

CORE_INLINE bool shim_overlap(const void *a, size_t a_bytes, const void *b, size_t b_bytes)
{
    return (uintptr_t)a < (uintptr_t)b + b_bytes && (uintptr_t)b < (uintptr_t)a + a_bytes;
}

CORE_INLINE bool shim_is_root_valid(const struct shim_comm *comm, int root)
{
    return (unsigned)root < (unsigned)comm->group.size;
}

/* Sums the counts of uneven blocks; negative if they are not valid. */
CORE_INLINE MPI_Count shim_sum_counts(const struct shim_comm *comm, const struct shim_args *args)
{
    MPI_Count sum = 0;

    if (!args->counts || (core_coll_is_displaced(args->coll) && !args->displacements))
        return -1;
    for (int rank = 0; rank < comm->group.size; rank++) {
        if (shim_args_count(args, rank) < 0)
            return -1;
        sum += shim_args_count(args, rank);
    }
    return sum;
}

/* The elements of the whole buffer, as `bytes` in struct core_call counts it. */
CORE_INLINE MPI_Count shim_whole_count(const struct shim_comm *comm, const struct shim_args *args)
{
    if (core_coll_is_uneven(args->coll))
        return shim_sum_counts(comm, args);
    return core_coll_has_blocks(args->coll) ? args->count * comm->group.size : args->count;
}

/* The elements of the result, for a rank that gets one. */
CORE_INLINE MPI_Count shim_result_count(const struct shim_comm *comm, const struct shim_args *args)
{
    if (!core_coll_scatters(args->coll))
        return shim_whole_count(comm, args);
    return core_coll_is_uneven(args->coll) ? shim_args_count(args, comm->group.rank) : args->count;
}

/* Lays uneven blocks out at their displacements, or else back to back. */
CORE_INLINE void shim_lay_blocks(struct shim_comm *comm, const struct shim_args *args,
                                 size_t element_bytes, bool displaced, struct core_call *call)
{
    ptrdiff_t next = 0;

    if (!comm->blocks)
        comm->blocks = shim_allocate((size_t)comm->group.size * sizeof *comm->blocks);
    for (int rank = 0; rank < comm->group.size; rank++) {
        struct core_block *block = &comm->blocks[rank];

        block->bytes = (size_t)shim_args_count(args, rank) * element_bytes;
        block->offset_bytes =
            displaced ? shim_args_displacement(args, rank) * (ptrdiff_t)element_bytes : next;
        next += (ptrdiff_t)block->bytes;
    }
    call->blocks = comm->blocks;
}

/* False if MPI would reject `count` elements of the type at `buffer`. */
CORE_INLINE bool shim_describe_buffer(const void *buffer, MPI_Count count, MPI_Datatype handle,
                                      struct shim_layout *out_layout)
{
    const struct shim_type *type = shim_type_entry(handle);

    if (CORE_UNLIKELY(type->bytes == 0)) {
        struct shim_layout derived = {0};
        bool valid = buffer != MPI_IN_PLACE && shim_layout_of_derived(handle, count, &derived);

        *out_layout = (struct shim_layout)SHIM_LAYOUT_FIELDS(derived);
        return valid;
    }
    *out_layout = (struct shim_layout){type->bytes, count <= type->dense_count, NULL};
    return buffer && buffer != MPI_IN_PLACE;
}
