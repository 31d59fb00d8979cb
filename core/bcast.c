#include "core/bcast.h"

#include <stdlib.h>

int core_bcast_adopt(const struct core_call *call, size_t root_bytes, struct core_call *out_whole)
{
    *out_whole = *call;
    out_whole->bytes = root_bytes;
    if (root_bytes > call->bytes && !(out_whole->send = out_whole->recv = malloc(root_bytes)))
        return core_fail(CORE_ERR_MEMORY,
                         "the root sends %zu bytes, but this rank has room for %zu, and no memory "
                         "to pass them on",
                         root_bytes, call->bytes);
    return CORE_OK;
}

int core_bcast_conclude(struct core_ledger *ledger, const struct core_call *call,
                        const struct core_call *whole, int status)
{
    if (whole->recv != call->recv) {
        if (status == CORE_OK && call->bytes > 0)
            memcpy(call->recv, whole->recv, call->bytes);
        free(whole->recv);
    }
    return status == CORE_OK ? core_ledger_received(ledger, call->bytes, whole->bytes) : status;
}
