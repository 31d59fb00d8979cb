#include "core/call.h"

#include <string.h>

const char *const core_coll_names[CORE_COLL_COUNT + 1] = {
    [CORE_ALLREDUCE] = "allreduce",
    [CORE_BCAST] = "bcast",
    [CORE_BARRIER] = "barrier",
    [CORE_REDUCE_SCATTER] = "reduce_scatter",
    [CORE_REDUCE_SCATTER_BLOCK] = "reduce_scatter_block",
    [CORE_ALLGATHER] = "allgather",
    [CORE_REDUCE] = "reduce",
    [CORE_ALLGATHERV] = "allgatherv",
    [CORE_ALLTOALL] = "alltoall",
};

void core_call_run_alone(const struct core_call *call)
{
    char *recv = call->recv;

    if (call->coll == CORE_ALLGATHERV)
        recv += core_call_block(call, 0).offset_bytes;
    if (call->bytes > 0 && recv != call->send)
        memcpy(recv, call->send, call->bytes);
}
