/* Describes the reductions and the scans. */
#pragma once

#include "shim/describe/alias.h"
#include "shim/describe/call.h"

CORE_INLINE enum shim_verdict shim_verdict_without_kernel(MPI_Datatype type)
{
    return type && type != pmpi.type_null ? SHIM_ODD_TYPE : SHIM_INVALID;
}

/* Gives the call its reduction and its layout. */
CORE_INLINE enum shim_verdict shim_describe_math(struct shim_comm *comm,
                                                 const struct shim_args *args, MPI_Count count,
                                                 struct shim_call *described)
{
    enum core_op op = shim_op_find(args->op);

    if (CORE_LIKELY(op != CORE_OP_COUNT)) {
        const struct shim_type *type = shim_type_entry(args->type);

        if (!(described->call.reduction = type->reductions[op]))
            return shim_verdict_without_kernel(args->type);
        described->recv = (struct shim_layout){type->bytes, count <= type->dense_count, NULL};
        return SHIM_FIT;
    }
    if (args->op == pmpi.replace || args->op == pmpi.no_op)
        return shim_verdict_without_kernel(args->type);
    if (!comm->user_op)
        comm->user_op = shim_allocate(sizeof *comm->user_op);
    if (!args->op || args->op == pmpi.op_null ||
        !shim_user_op_make(args->coll, args->op, args->type, count, comm->group.size,
                           comm->user_op))
        return SHIM_INVALID;
    described->call.reduction = &comm->user_op->reduction;
    described->recv = (struct shim_layout)SHIM_LAYOUT_FIELDS(comm->user_op->layout);
    described->has_user_op = true;
    return described->recv.element_bytes > 0 ? SHIM_FIT : SHIM_EMPTY;
}

CORE_INLINE enum shim_verdict shim_describe_reduction(struct shim_comm *comm,
                                                      const struct shim_args *args,
                                                      struct shim_call *described)
{
    struct core_call *call = &described->call;
    MPI_Count count = shim_whole_count(comm, args);

    if (CORE_UNLIKELY(count <= 0))
        return count == 0 ? SHIM_EMPTY : SHIM_INVALID;

    enum shim_verdict verdict = shim_describe_math(comm, args, count, described);
    if (CORE_UNLIKELY(verdict != SHIM_FIT))
        return verdict;

    size_t element_bytes = described->recv.element_bytes;
    call->bytes = (size_t)count * element_bytes;
    call->block_bytes = (size_t)args->count * element_bytes;

    size_t result_bytes = core_call_receives(call, comm->group.rank) ? call->block_bytes : 0;
    if (core_coll_is_uneven(args->coll)) {
        shim_lay_blocks(comm, args, element_bytes, false, call);
        result_bytes = call->blocks[comm->group.rank].bytes;
    } else if (core_coll_is_to_root(args->coll) && args->root != comm->group.rank) {
        if (!shim_is_root_valid(comm, args->root) || args->send == MPI_IN_PLACE)
            return SHIM_INVALID;
        call->recv = NULL;
    }
    if (args->send == MPI_IN_PLACE)
        call->send = call->recv;
    else if (CORE_UNLIKELY(args->send == call->recv) && args->send &&
             shim_alias_is_refused(args->coll, count))
        return SHIM_INVALID;

    /* A derived type may count from MPI_BOTTOM. */
    bool lacks_buffer = !call->send || (!call->recv && result_bytes > 0);
    if (call->recv == MPI_IN_PLACE ||
        (CORE_UNLIKELY(lacks_buffer) &&
         (described->recv.dense || shim_type_entry(args->type)->bytes != 0)))
        return SHIM_INVALID;
    described->packs =
        !described->recv.dense || (call->send != call->recv &&
                                   shim_overlap(call->send, call->bytes, call->recv, result_bytes));
    return SHIM_FIT;
}
