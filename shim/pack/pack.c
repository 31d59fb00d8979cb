/* A call that packs, and cannot go piecewise, runs in place on a dense scratch buffer. */
#include "shim/pack/pack.h"

#include "group/lengths.h"

#include "shim/describe/span.h"
#include "shim/pack/edges.h"
#include "shim/pack/piecewise.h"

/* Up to here a copy costs less than going piecewise. */
enum { SMALL_BYTES = 1024 };

/* Copies one rank's block between the program's receive buffer and the call's. */
static void copy_block(bool packs, const struct shim_args *args, const struct shim_call *described,
                       const struct core_call *call, int rank)
{
    struct shim_stretch stretch = shim_block_of(args, rank);
    char *dense = (char *)call->recv + core_call_block(call, rank).offset_bytes;
    void *block = shim_element_at(args->recv, stretch.first, args->type, described->recv);

    if (packs)
        shim_pack(block, stretch.count, args->type, described->recv, dense);
    else
        shim_unpack(dense, block, stretch.count, args->type, described->recv);
}

static void pack_input(const struct shim_comm *comm, const struct shim_args *args,
                       const struct shim_call *described, struct core_call *call)
{
    int rank = comm->group.rank, blocks = core_coll_sends_blocks(call->coll) ? comm->group.size : 1;
    char *input = call->recv;

    if (core_coll_gathers(call->coll) && core_call_receives(call, rank))
        call->send = input += core_call_block(call, rank).offset_bytes;
    if (shim_args_send(args))
        shim_pack(args->send, args->send_count * blocks, args->send_type, described->send, input);
    else if (core_coll_gathers(call->coll))
        copy_block(true, args, described, call, rank);
    else
        shim_pack(described->call.send, shim_whole_count(comm, args), args->type, described->recv,
                  input);
}

static void unpack_result(const struct shim_comm *comm, const struct shim_args *args,
                          const struct shim_call *described, const struct core_call *call)
{
    size_t unfilled_bytes = group_unfilled_bytes(&comm->group, call);

    if (core_coll_gathers(call->coll)) {
        for (int rank = 0; rank < comm->group.size; rank++)
            if (shim_args_send(args) || rank != comm->group.rank)
                copy_block(false, args, described, call, rank);
    } else if (unfilled_bytes > 0) {
        shim_unpack_start(call->recv, call->bytes - unfilled_bytes, args->recv, args->type,
                          described->recv);
    } else {
        shim_unpack(call->recv, args->recv, shim_result_count(comm, args), args->type,
                    described->recv);
    }
}

static int run_on_copy(struct shim_comm *comm, const struct shim_args *args,
                       const struct shim_call *described)
{
    struct core_call call = described->call;
    struct core_scratch scratch;

    call.send = call.recv = shim_scratch(&scratch, CORE_SCRATCH_PACKED, call.bytes);
    if (call.blocks && core_coll_is_displaced(call.coll))
        shim_lay_blocks(comm, args, described->recv.element_bytes, false, &call);
    if (core_call_sends(&call, comm->group.rank))
        pack_input(comm, args, described, &call);

    int status =
        described->has_user_op ? shim_run_user_op(comm, &call) : group_run(&comm->group, &call);
    if ((status == CORE_OK || status == CORE_ERR_TRUNCATED) &&
        core_call_receives(&call, comm->group.rank))
        unpack_result(comm, args, described, &call);
    core_scratch_give_back(&scratch);
    return status;
}

int shim_run_packed(struct shim_comm *comm, const struct shim_args *args,
                    const struct shim_call *described)
{
    int status;

    if (described->call.edges)
        return shim_run_packed_edges(comm, args, described);
    if (described->is_ragged)
        return group_dissent(&comm->group, args->coll);
    if (described->call.bytes > SMALL_BYTES && !described->call.reduction &&
        shim_run_piecewise(comm, args, described, &status))
        return status;
    return run_on_copy(comm, args, described);
}
