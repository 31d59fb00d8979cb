/* With one rank, every collective is a copy. */
#include "core/engine.h"
#include "core/mover.h"

static int copy_blocks(const struct core_call *call)
{
    static const struct core_edge none;
    const struct core_edge_list sends = call->edges->sends, recvs = call->edges->recvs;
    int status = CORE_OK;

    for (int i = 0; i < sends.count || i < recvs.count; i++) {
        const struct core_edge *block = i < sends.count ? &sends.items[i] : &none,
                               *room = i < recvs.count ? &recvs.items[i] : &none;

        core_move_own(call, block, room, 0, core_min(block->bytes, room->bytes));
        if (!core_edges_fit(call->edges, block->bytes, room->bytes))
            status =
                core_edges_misfit(core_coll_mpi_names[call->coll], 0, block->bytes, 0, room->bytes);
    }
    return status;
}

static int run(struct core_engine *engine, const struct core_call *call)
{
    char *recv = call->recv;

    (void)engine;
    if (call->edges)
        return copy_blocks(call);
    if (core_coll_is_displaced(call->coll))
        recv += core_call_block(call, 0).offset_bytes;
    if (call->bytes > 0 && recv != call->send && core_call_receives(call, 0))
        memcpy(recv, call->send, call->bytes);
    return CORE_OK;
}

static void close_engine(struct core_engine *engine)
{
    (void)engine;
}

static const struct core_engine_ops ops = {.offers =
                                               {
#define COLLECTIVE(coll, ...) {.run = run},
#include "core/collectives.def"
#undef COLLECTIVE
                                               },
                                           .close = close_engine};

struct core_engine core_engine_alone = {.ops = &ops};
