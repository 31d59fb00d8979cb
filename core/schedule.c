/* The schedule engine: picks a call's schedule, and connects the ranks that it needs. */
#include "core/schedule_steps.h"

#include <stdlib.h>
#include <sys/mman.h>

static core_schedule_fn *const schedules[CORE_COLL_COUNT][CORE_SHAPE_RING + 1] = {
    [CORE_ALLREDUCE] = {core_tree_allreduce, core_halving_allreduce, core_ring_all},
    [CORE_BCAST] = {core_tree_bcast, core_halving_bcast, core_ring_bcast},
    [CORE_BARRIER] = {core_tree_barrier},
    [CORE_REDUCE_SCATTER] = {NULL, core_halving_reduce_scatter, core_ring_reduce_scatter},
    [CORE_REDUCE_SCATTER_BLOCK] = {NULL, core_halving_reduce_scatter, core_ring_reduce_scatter},
    [CORE_ALLGATHER] = {NULL, core_halving_allgather, core_ring_all},
    [CORE_REDUCE] = {core_tree_reduce, core_halving_reduce, core_ring_reduce},
    [CORE_ALLGATHERV] = {NULL, core_halving_allgather, core_ring_all},
    [CORE_ALLTOALL] = {NULL, core_halving_alltoall, core_ring_alltoall},
};

static enum core_reach reach_of(int distance, int size)
{
    if (distance == 1 || size - distance == 1)
        return CORE_REACH_NEIGHBOURS;
    if (core_is_power_of_two(distance) || core_is_power_of_two(size - distance))
        return CORE_REACH_POWERS;
    return CORE_REACH_ALL;
}

static int extend_reach(struct core_schedule *self, enum core_reach reach)
{
    int *peers = malloc((size_t)self->size * sizeof *peers), count = 0;

    if (!peers)
        return core_fail(CORE_ERR_MEMORY, "out of memory in connecting %d ranks", self->size);
    for (int distance = 1; distance < self->size; distance++) {
        enum core_reach needed = reach_of(distance, self->size);

        if (needed > self->reach && needed <= reach)
            peers[count++] = core_schedule_peer(self, distance);
    }
    int status = count ? self->link->ops->connect(self->link, peers, count) : CORE_OK;

    self->reach = reach;
    free(peers);
    return status;
}

static int run(struct core_engine *engine, const struct core_call *call)
{
    struct core_schedule *self = (struct core_schedule *)engine;
    struct core_link *link = self->link;

    if (self->size == 1) {
        core_call_run_alone(call);
        return CORE_OK;
    }

    enum core_shape shape = core_plan_shape(self->plans[call->coll], call->bytes);
    enum core_reach reach = CORE_REACH_POWERS;

    if (shape == CORE_SHAPE_RING)
        reach = call->coll == CORE_ALLTOALL ? CORE_REACH_ALL : CORE_REACH_NEIGHBOURS;

    int status = CORE_UNLIKELY(reach > self->reach) ? extend_reach(self, reach) : CORE_OK;

    if (status == CORE_OK)
        status = schedules[call->coll][shape](self, call);
    if (status != CORE_OK && link->ops->abort)
        link->ops->abort(link);
    if (shape == CORE_SHAPE_RING && link->ops->unpin) {
        link->ops->unpin(link, CORE_PIN_SOURCE);
        link->ops->unpin(link, CORE_PIN_TARGET);
    }
    return status;
}

static void close_engine(struct core_engine *engine)
{
    struct core_schedule *self = (struct core_schedule *)engine;

    self->link->ops->close(self->link);
    if (self->scratch)
        munmap(self->scratch, self->scratch_bytes);
    free(self);
}

int core_schedule_open(struct core_link *link, struct core_engine **out_engine)
{
    static const struct core_engine_ops ops = {
        .collectives = CORE_COLL_ALL, .run = run, .close = close_engine};
    struct core_schedule *self =
        calloc(1, sizeof *self + ((size_t)link->size + 1) * sizeof self->edges[0]);

    if (!self) {
        link->ops->close(link);
        return core_fail(CORE_ERR_MEMORY, "out of memory for the schedules");
    }
    self->engine.ops = &ops;
    self->link = link;
    self->rank = link->rank;
    self->size = link->size;
    self->reach = link->ops->connect ? CORE_REACH_NEIGHBOURS : CORE_REACH_ALL;
    for (enum core_coll coll = 0; coll < CORE_COLL_COUNT; coll++)
        self->plans[coll] = core_schedule_plan(link, coll);
    *out_engine = &self->engine;
    return CORE_OK;
}
