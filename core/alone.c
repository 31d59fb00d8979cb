/* With one rank, these collectives are a copy. */
#include "core/engine.h"

static int run(struct core_engine *engine, const struct core_call *call)
{
    char *recv = call->recv;

    (void)engine;
    if (core_coll_is_displaced(call->coll))
        recv += core_call_block(call, 0).offset_bytes;
    if (call->bytes > 0 && recv != call->send)
        memcpy(recv, call->send, call->bytes);
    return CORE_OK;
}

static void close_engine(struct core_engine *engine)
{
    (void)engine;
}

static const struct core_engine_ops ops = {.offers = {[CORE_ALLREDUCE] = {.run = run},
                                                      [CORE_BCAST] = {.run = run},
                                                      [CORE_BARRIER] = {.run = run},
                                                      [CORE_REDUCE_SCATTER] = {.run = run},
                                                      [CORE_REDUCE_SCATTER_BLOCK] = {.run = run},
                                                      [CORE_ALLGATHER] = {.run = run},
                                                      [CORE_REDUCE] = {.run = run},
                                                      [CORE_ALLGATHERV] = {.run = run},
                                                      [CORE_ALLTOALL] = {.run = run}},
                                           .close = close_engine};

struct core_engine core_engine_alone = {.ops = &ops};
