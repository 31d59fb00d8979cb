/* Describes Barrier, Bcast, Allgather(v) and Alltoall. */
#pragma once

#include "shim/describe/call.h"

CORE_INLINE enum shim_verdict shim_describe_barrier(struct shim_comm *comm,
                                                    const struct shim_args *args,
                                                    struct shim_call *described)
{
    (void)comm, (void)args, (void)described;
    return SHIM_FIT;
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
