/* Checks the arguments of a collective of pg.h, and describes the call. */
#include "pg/api.h"

struct core_block api_share_of(size_t count, size_t element_bytes, int rank, int size)
{
    size_t least = count / (size_t)size, extra = count % (size_t)size;
    size_t offset = least * (size_t)rank + core_min((size_t)rank, extra);

    return (struct core_block){(ptrdiff_t)(offset * element_bytes),
                               (least + ((size_t)rank < extra)) * element_bytes};
}

static int check_rank(const pg_group *group, const char *name, int rank)
{
    if (rank < 0 || rank >= group->size)
        return core_fail(CORE_ERR_ARGUMENT, "%s %d is out of range in a group of %d", name, rank,
                         group->size);
    return CORE_OK;
}

int pg_group_share(const pg_group *group, size_t count, int rank, size_t *out_offset,
                   size_t *out_count)
{
    int status = api_group_check(group);

    if (status != CORE_OK || (status = check_rank(group, "rank", rank)) != CORE_OK)
        return status;
    if (!out_offset || !out_count)
        return core_fail(CORE_ERR_ARGUMENT, "out_offset or out_count is NULL");

    struct core_block share = api_share_of(count, 1, rank, group->size);
    *out_offset = (size_t)share.offset_bytes;
    *out_count = share.bytes;
    return CORE_OK;
}

static int check_apart(const struct core_call *call, size_t send_bytes, size_t recv_bytes)
{
    uintptr_t send = (uintptr_t)call->send, recv = (uintptr_t)call->recv;

    if (recv_bytes > 0 && send < recv + recv_bytes && recv < send + send_bytes)
        return core_fail(CORE_ERR_ARGUMENT,
                         "sendbuf and recvbuf overlap; for a call in place, pass the same pointer");
    return CORE_OK;
}

/* In place, as in NCCL, the small buffer may also be given as its own part of the large one. */
static int lay_out_scatter(const pg_group *group, struct api_call *call)
{
    struct core_call *core = &call->core;
    struct core_block share =
        api_share_of(call->count, core_type_bytes[call->type], group->rank, group->size);

    if (call->count % (size_t)group->size == 0) {
        core->coll = CORE_REDUCE_SCATTER_BLOCK;
        core->block_bytes = share.bytes;
    } else {
        core->blocks = group->blocks;
    }
    call->result_bytes = share.bytes;
    if (share.bytes > 0 && !core->recv)
        return api_require(NULL, "recvbuf");
    if (core->recv != core->send &&
        (share.bytes == 0 || core->recv != (const char *)core->send + share.offset_bytes))
        return check_apart(core, core->bytes, share.bytes);
    core->recv = (void *)core->send;
    call->shift_bytes = (size_t)share.offset_bytes;
    return CORE_OK;
}

static int lay_out_gather(const pg_group *group, struct core_call *core)
{
    const char *own_block = (char *)core->recv + core->bytes * (size_t)group->rank;

    core->block_bytes = core->bytes;
    core->bytes *= (size_t)group->size;
    if (core->send != core->recv && core->send != own_block)
        return check_apart(core, core->block_bytes, core->bytes);
    core->send = own_block;
    return CORE_OK;
}

static int lay_out(const pg_group *group, struct api_call *call)
{
    struct core_call *core = &call->core;

    if (!core->send || (!core->recv && core->coll != CORE_REDUCE_SCATTER))
        return core_fail(CORE_ERR_ARGUMENT, "a buffer is NULL, but the count is %zu", call->count);
    if (core->coll == CORE_REDUCE_SCATTER)
        return lay_out_scatter(group, call);
    if (core->coll == CORE_ALLGATHER)
        return lay_out_gather(group, core);
    call->result_bytes = core->bytes;
    return core->send == core->recv ? CORE_OK : check_apart(core, core->bytes, core->bytes);
}

int api_call_check(const pg_group *group, const struct api_arguments *arguments,
                   struct api_call *out_call)
{
    struct core_call *core = &out_call->core;
    enum core_coll coll = arguments->coll;
    int status = api_group_check_own(group);

    *out_call = (struct api_call){
        .core = {.coll = coll,
                 .root = arguments->root,
                 .send = arguments->send,
                 .recv = arguments->recv},
        .count = arguments->count,
        .averages = arguments->op == OP_AVG,
    };
    if (status == CORE_OK)
        status = check_rank(group, "root", arguments->root);
    if (status == CORE_OK)
        status = api_type_find(arguments->datatype, &out_call->type);
    if (status == CORE_OK && core_coll_reduces(coll))
        status = api_reduction_find(arguments->datatype, arguments->op, &out_call->user,
                                    &core->reduction);
    if (status == CORE_OK && (core_coll_has_edges(coll) || coll == CORE_ALLTOALL))
        return api_edges_check(group, arguments, out_call);
    if (status != CORE_OK || arguments->count == 0 ||
        (status = api_count_check(group, arguments->count)) != CORE_OK)
        return status;
    core->bytes = arguments->count * core_type_bytes[out_call->type];
    return lay_out(group, out_call);
}
