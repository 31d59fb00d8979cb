/*
 * From MPI's arguments to a struct core_call. Whether a call is ours must come out the same on
 * every rank, so it rests only on what MPI requires to be equal, or on arguments that MPI rejects.
 * All that is local (layout, overlap) only decides whether this rank packs.
 */
#pragma once

#include "shim/comm/comm.h"
#include "shim/datatype/layout.h"
#include "shim/datatype/types.h"
#include "shim/describe/alias.h"
#include "shim/world.h"

/* What a call's arguments alone say of it. */
enum shim_verdict {
    SHIM_FIT, /* an engine can run it */
    SHIM_EMPTY,
    SHIM_INVALID,
    SHIM_USER_OP,
    SHIM_ODD_TYPE, /* for this op */
    SHIM_INTERCOMM,
};

/* For a call that is not SHIM_FIT. */
CORE_INLINE struct core_route shim_route_of_unfit(enum shim_verdict verdict)
{
    static const enum core_reason reasons[] = {[SHIM_EMPTY] = CORE_REASON_EMPTY,
                                               [SHIM_INVALID] = CORE_REASON_ARGUMENT,
                                               [SHIM_USER_OP] = CORE_REASON_USER_OP,
                                               [SHIM_ODD_TYPE] = CORE_REASON_TYPE,
                                               [SHIM_INTERCOMM] = CORE_REASON_INTERCOMM};

    return core_route_stock(reasons[verdict]);
}

/* Whether the call is a reduction that only stock MPI can do. */
CORE_INLINE bool shim_verdict_is_foreign(enum shim_verdict verdict)
{
    return verdict == SHIM_USER_OP || verdict == SHIM_ODD_TYPE;
}

/* The same, by its route. */
CORE_INLINE bool shim_is_foreign(struct core_route route)
{
    return route.reason == CORE_REASON_USER_OP || route.reason == CORE_REASON_TYPE;
}

/* A described call. If it `packs`, the buffers of `call` are not yet fit for an engine. */
struct shim_call {
    struct core_call call;
    bool packs;
    bool is_ragged; /* this rank sends more or less than it has room for itself; it then `packs` */
    struct shim_layout recv;
    struct shim_layout send; /* where the call has a send type, and uses it */
};

/* As SHIM_COPY, but by field. Copied whole, the original would stay in memory. */
#define SHIM_CALL_FIELDS(c)                                                                    \
    {                                                                                          \
        (c)->coll, (c)->root, (c)->send, (c)->recv, (c)->bytes, (c)->block_bytes, (c)->blocks, \
            (c)->reduction, (c)->mover                                                         \
    }
#define SHIM_LAYOUT_FIELDS(l)                     \
    {                                             \
        (l).element_bytes, (l).dense, (l).decoded \
    }
#define SHIM_COPY_CALL(call) (&(const struct core_call)SHIM_CALL_FIELDS(call))
#define SHIM_COPY_DESCRIBED(d)                                                           \
    (&(const struct shim_call){SHIM_CALL_FIELDS(&(d)->call), (d)->packs, (d)->is_ragged, \
                               SHIM_LAYOUT_FIELDS((d)->recv), SHIM_LAYOUT_FIELDS((d)->send)})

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

/* The describers follow. Each finds the call's `coll`, `root` and buffers filled in. */

CORE_INLINE enum shim_verdict shim_describe_barrier(struct shim_comm *comm,
                                                    const struct shim_args *args,
                                                    struct shim_call *described)
{
    (void)comm, (void)args, (void)described;
    return SHIM_FIT;
}

CORE_INLINE enum shim_verdict shim_describe_reduction(struct shim_comm *comm,
                                                      const struct shim_args *args,
                                                      struct shim_call *described)
{
    struct core_call *call = &described->call;
    MPI_Count count = shim_whole_count(comm, args);

    if (CORE_UNLIKELY(count <= 0))
        return count == 0 ? SHIM_EMPTY : SHIM_INVALID;

    enum core_op op = shim_op_find(args->op);
    if (op == CORE_OP_COUNT)
        return args->op && args->op != pmpi.op_null ? SHIM_USER_OP : SHIM_INVALID;

    const struct shim_type *type = shim_type_entry(args->type);
    if (!(call->reduction = type->reductions[op]))
        return args->type && args->type != pmpi.type_null ? SHIM_ODD_TYPE : SHIM_INVALID;
    described->recv = (struct shim_layout){type->bytes, count <= type->dense_count, NULL};
    call->bytes = (size_t)count * type->bytes;
    call->block_bytes = (size_t)args->count * type->bytes;

    size_t result_bytes = call->block_bytes;
    if (core_coll_is_uneven(args->coll)) {
        shim_lay_blocks(comm, args, type->bytes, false, call);
        result_bytes = call->blocks[comm->group.rank].bytes;
    } else if (core_coll_is_to_root(args->coll) && args->root != comm->group.rank) {
        if (!shim_is_root_valid(comm, args->root))
            return SHIM_INVALID;
        call->recv = NULL;
        result_bytes = 0;
    }
    if (args->send == MPI_IN_PLACE)
        call->send = call->recv;
    else if (CORE_UNLIKELY(args->send == call->recv) && shim_alias_is_refused(args->coll, count))
        return SHIM_INVALID;
    if (!call->send || call->recv == MPI_IN_PLACE || (!call->recv && result_bytes > 0))
        return SHIM_INVALID;
    described->packs =
        !described->recv.dense || (call->send != call->recv &&
                                   shim_overlap(call->send, call->bytes, call->recv, result_bytes));
    return SHIM_FIT;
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

/* The receive buffer of a call that only moves data. */
CORE_INLINE enum shim_verdict shim_describe_result(struct shim_comm *comm,
                                                   const struct shim_args *args,
                                                   struct shim_call *described)
{
    MPI_Count count = shim_whole_count(comm, args);

    if (CORE_UNLIKELY(count <= 0))
        return count == 0 ? SHIM_EMPTY : SHIM_INVALID;

    /* Even one element may lie some extents from the start of a buffer with displacements. */
    MPI_Count spanned = count + core_coll_is_displaced(args->coll);
    if (!shim_describe_buffer(args->recv, spanned, args->type, &described->recv) &&
        !(core_coll_gathers(args->coll) && shim_layout_commit_for_gather(args->type) &&
          shim_describe_buffer(args->recv, spanned, args->type, &described->recv)))
        return SHIM_INVALID;
    described->call.bytes = (size_t)count * described->recv.element_bytes;
    described->packs = !described->recv.dense;
    return CORE_UNLIKELY(described->call.bytes == 0) ? SHIM_EMPTY : SHIM_FIT;
}

CORE_INLINE enum shim_verdict shim_describe_bcast(struct shim_comm *comm,
                                                  const struct shim_args *args,
                                                  struct shim_call *described)
{
    enum shim_verdict verdict = shim_describe_result(comm, args, described);

    described->call.send = described->call.recv;
    return verdict != SHIM_FIT || shim_is_root_valid(comm, args->root) ? verdict : SHIM_INVALID;
}

/* Every rank gets a block from every other. */
CORE_INLINE enum shim_verdict shim_describe_blocks(struct shim_comm *comm,
                                                   const struct shim_args *args,
                                                   struct shim_call *described)
{
    struct core_call *call = &described->call;
    bool is_alltoall = core_coll_sends_blocks(args->coll),
         is_uneven = core_coll_is_uneven(args->coll);
    enum shim_verdict verdict = shim_describe_result(comm, args, described);

    if (CORE_UNLIKELY(verdict != SHIM_FIT))
        return verdict;
    call->block_bytes = (size_t)args->count * described->recv.element_bytes;
    if (is_uneven)
        shim_lay_blocks(comm, args, described->recv.element_bytes, described->recv.dense, call);

    struct core_block own = core_call_block(call, comm->group.rank);
    char *in_place = (char *)args->recv + (is_alltoall ? 0 : own.offset_bytes);
    if (args->send == MPI_IN_PLACE) {
        call->send = in_place;
        return SHIM_FIT;
    }

    MPI_Count send_count = args->send_count * (is_alltoall ? comm->group.size : 1);
    if (send_count < 0 ||
        (send_count > 0 &&
         !shim_describe_buffer(args->send, send_count, args->send_type, &described->send)))
        return SHIM_INVALID;

    /* A rank that sends more or less than its room takes part, as the others cannot know of it. But
     * Open MPI refuses an Alltoall that would not fit before it communicates. */
    size_t sent_bytes = shim_sent_bytes(args, described, own.bytes);
    if (CORE_UNLIKELY(sent_bytes != own.bytes)) {
        if (sent_bytes == 0 && !is_uneven)
            return SHIM_EMPTY;
        if (is_alltoall && sent_bytes > own.bytes && shim_world.checks_arguments)
            return SHIM_INVALID;
        described->packs = described->is_ragged = true;
        return SHIM_FIT;
    }
    if (send_count == 0)
        call->send = in_place;
    else
        described->packs |= !described->send.dense;
    if (call->send == in_place)
        return SHIM_FIT;
    if (!is_uneven)
        described->packs |= shim_overlap(call->send, is_alltoall ? call->bytes : own.bytes,
                                         call->recv, call->bytes);
    for (int rank = 0; is_uneven && rank < comm->group.size; rank++)
        described->packs |= shim_overlap(call->send, own.bytes,
                                         (char *)call->recv + call->blocks[rank].offset_bytes,
                                         call->blocks[rank].bytes);
    return SHIM_FIT;
}

/* Not for intercommunicators. */
CORE_INLINE enum shim_verdict shim_describe(struct shim_comm *comm, const struct shim_args *args,
                                            struct shim_call *described)
{
    described->call = (struct core_call){
        .coll = args->coll, .root = args->root, .send = args->send, .recv = args->recv};
    described->packs = described->is_ragged = false;
    switch (args->coll) {
#define COLLECTIVE(coll, c_name, name, NAME, large, arguments, describer, traits) \
    case coll:                                                                    \
        return (describer)(comm, args, described);
#include "core/collectives.def"
#undef COLLECTIVE
    default:
        __builtin_unreachable();
    }
}

/* The same out of line, for any handle. It also gives the `bytes` of a foreign reduction. */
enum shim_verdict shim_describe_any(struct shim_comm *comm, const struct shim_args *args,
                                    struct shim_call *out_described) PER_ABI(shim_describe_any);
