/*
 * From MPI's arguments to a struct core_call. Whether a call is ours must come out the same on
 * every rank, so it rests only on what MPI requires to be equal, or on arguments that MPI rejects.
 * All that is local (layout, overlap) only decides whether this rank packs.
 */
#pragma once

#include "shim/datatype/types.h"
#include "shim/describe/alias.h"
#include "shim/pack/pack.h"
#include "shim/world.h"

/* What shim_describe gives for a call that an engine can run. */
#define SHIM_DESCRIBED CORE_ROUTE_SHM

/* A reduction that only stock MPI can do. */
CORE_INLINE bool shim_is_foreign(enum core_route route)
{
    return route == CORE_STOCK_USER_OP || route == CORE_STOCK_TYPE;
}

CORE_INLINE bool shim_overlap(const void *a, size_t a_bytes, const void *b, size_t b_bytes)
{
    return (uintptr_t)a < (uintptr_t)b + b_bytes && (uintptr_t)b < (uintptr_t)a + a_bytes;
}

CORE_INLINE bool shim_is_root_valid(const struct shim_comm *comm, int root)
{
    return (unsigned)root < (unsigned)comm->group.size;
}

/* Sums the counts of Reduce_scatter or Allgatherv; negative if they are not valid. */
CORE_INLINE MPI_Count shim_sum_counts(const struct shim_comm *comm, const struct shim_args *args)
{
    MPI_Count sum = 0;

    if (!args->counts || (args->coll == CORE_ALLGATHERV && !args->displacements))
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
    if (args->coll == CORE_REDUCE_SCATTER || args->coll == CORE_ALLGATHERV)
        return shim_sum_counts(comm, args);
    if (args->coll == CORE_ALLREDUCE || args->coll == CORE_REDUCE || args->coll == CORE_BCAST)
        return args->count;
    return args->count * comm->group.size;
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

CORE_INLINE enum core_route shim_describe_reduction(struct shim_comm *comm,
                                                    const struct shim_args *args, MPI_Count count,
                                                    struct shim_call *described)
{
    struct core_call *call = &described->call;
    enum core_op op = shim_op_find(args->op);

    if (op == CORE_OP_COUNT)
        return args->op && args->op != pmpi.op_null ? CORE_STOCK_USER_OP : CORE_STOCK_ARGUMENT;

    const struct shim_type *type = shim_type_entry(args->type);
    if (!(call->reduction = type->reductions[op]))
        return args->type && args->type != pmpi.type_null ? CORE_STOCK_TYPE : CORE_STOCK_ARGUMENT;
    described->recv = (struct shim_layout){type->bytes, count <= type->dense_count, NULL};
    call->bytes = (size_t)count * type->bytes;
    call->block_bytes = (size_t)args->count * type->bytes;

    size_t result_bytes = call->block_bytes;
    if (args->coll == CORE_REDUCE_SCATTER) {
        shim_lay_blocks(comm, args, type->bytes, false, call);
        result_bytes = call->blocks[comm->group.rank].bytes;
    } else if (args->coll == CORE_REDUCE && args->root != comm->group.rank) {
        if (!shim_is_root_valid(comm, args->root))
            return CORE_STOCK_ARGUMENT;
        call->recv = NULL;
        result_bytes = 0;
    }
    if (args->send == MPI_IN_PLACE)
        call->send = call->recv;
    else if (CORE_UNLIKELY(args->send == call->recv) && shim_alias_is_refused(args->coll, count))
        return CORE_STOCK_ARGUMENT;
    if (!call->send || call->recv == MPI_IN_PLACE || (!call->recv && result_bytes > 0))
        return CORE_STOCK_ARGUMENT;
    described->packs =
        !described->recv.dense || (call->send != call->recv &&
                                   shim_overlap(call->send, call->bytes, call->recv, result_bytes));
    return SHIM_DESCRIBED;
}

/* False if MPI would reject `count` elements of the type at `buffer`. */
CORE_INLINE bool shim_describe_buffer(const void *buffer, MPI_Count count, MPI_Datatype handle,
                                      struct shim_layout *out_layout)
{
    const struct shim_type *type = shim_type_entry(handle);

    if (CORE_UNLIKELY(type->bytes == 0)) {
        struct shim_layout derived = {0};
        bool valid = buffer != MPI_IN_PLACE && shim_layout_of_derived(handle, count, &derived);

        *out_layout = derived;
        return valid;
    }
    *out_layout = (struct shim_layout){type->bytes, count <= type->dense_count, NULL};
    return buffer && buffer != MPI_IN_PLACE;
}

/* The sending side of Allgather(v) and Alltoall. */
CORE_INLINE enum core_route shim_describe_blocks(struct shim_comm *comm,
                                                 const struct shim_args *args,
                                                 struct shim_call *described)
{
    struct core_call *call = &described->call;
    bool is_alltoall = args->coll == CORE_ALLTOALL;

    call->block_bytes = (size_t)args->count * described->recv.element_bytes;
    if (args->coll == CORE_ALLGATHERV)
        shim_lay_blocks(comm, args, described->recv.element_bytes, described->recv.dense, call);

    struct core_block own = core_call_block(call, comm->group.rank);
    char *in_place = (char *)args->recv + (is_alltoall ? 0 : own.offset_bytes);
    if (args->send == MPI_IN_PLACE) {
        call->send = in_place;
        return SHIM_DESCRIBED;
    }

    MPI_Count send_count = args->send_count * (is_alltoall ? comm->group.size : 1);
    if (send_count < 0 ||
        (send_count > 0 &&
         !shim_describe_buffer(args->send, send_count, args->send_type, &described->send)))
        return CORE_STOCK_ARGUMENT;

    /* A rank that sends more or less than its room takes part, as the others cannot know of it. But
     * Open MPI refuses an Alltoall that would not fit before it communicates. */
    size_t sent_bytes = shim_sent_bytes(args, described, own.bytes);
    if (CORE_UNLIKELY(sent_bytes != own.bytes)) {
        if (sent_bytes == 0 && args->coll != CORE_ALLGATHERV)
            return CORE_STOCK_EMPTY;
        if (is_alltoall && sent_bytes > own.bytes && shim_world.checks_arguments)
            return CORE_STOCK_ARGUMENT;
        described->packs = described->is_ragged = true;
        return SHIM_DESCRIBED;
    }
    if (send_count == 0)
        call->send = in_place;
    else
        described->packs |= !described->send.dense;
    if (call->send == in_place)
        return SHIM_DESCRIBED;
    if (args->coll != CORE_ALLGATHERV)
        described->packs |= shim_overlap(call->send, is_alltoall ? call->bytes : own.bytes,
                                         call->recv, call->bytes);
    for (int rank = 0; args->coll == CORE_ALLGATHERV && rank < comm->group.size; rank++)
        described->packs |= shim_overlap(call->send, own.bytes,
                                         (char *)call->recv + call->blocks[rank].offset_bytes,
                                         call->blocks[rank].bytes);
    return SHIM_DESCRIBED;
}

/* SHIM_DESCRIBED, or the reason to leave the call to stock MPI. Not for intercommunicators. */
CORE_INLINE enum core_route shim_describe(struct shim_comm *comm, const struct shim_args *args,
                                          struct shim_call *described)
{
    struct core_call *call = &described->call;

    *call = (struct core_call){
        .coll = args->coll, .root = args->root, .send = args->send, .recv = args->recv};
    described->packs = described->is_ragged = false;
    if (args->coll == CORE_BARRIER)
        return SHIM_DESCRIBED;

    MPI_Count count = shim_whole_count(comm, args);
    if (CORE_UNLIKELY(count <= 0))
        return count == 0 ? CORE_STOCK_EMPTY : CORE_STOCK_ARGUMENT;
    if (core_coll_reduces(args->coll))
        return shim_describe_reduction(comm, args, count, described);

    /* Even one element may lie some extents from the start of Allgatherv's buffer. */
    MPI_Count spanned = count + (args->coll == CORE_ALLGATHERV);
    if (!shim_describe_buffer(args->recv, spanned, args->type, &described->recv) &&
        !(core_coll_gathers(args->coll) && shim_layout_commit_for_gather(args->type) &&
          shim_describe_buffer(args->recv, spanned, args->type, &described->recv)))
        return CORE_STOCK_ARGUMENT;
    call->bytes = (size_t)count * described->recv.element_bytes;
    described->packs = !described->recv.dense;
    if (CORE_UNLIKELY(call->bytes == 0))
        return CORE_STOCK_EMPTY;
    if (args->coll != CORE_BCAST)
        return shim_describe_blocks(comm, args, described);
    call->send = call->recv;
    return shim_is_root_valid(comm, args->root) ? SHIM_DESCRIBED : CORE_STOCK_ARGUMENT;
}
