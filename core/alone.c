/* With one rank, every collective is a copy. */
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

static const struct core_engine_ops ops = {
#define COLLECTIVE(coll, ...) .offers[coll].run = run,
#include "core/collectives.def"
#undef COLLECTIVE
    .close = close_engine};

struct core_engine core_engine_alone = {.ops = &ops};
