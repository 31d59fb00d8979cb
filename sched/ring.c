/*
 * Large calls, pipelined. A schedule is a list of steps, dealt in turn to a few lanes. A step sends
 * one chunk, receives one, and may reduce it while the other lanes' chunks fly. It starts once the
 * step before it in its lane has ended, and depends on no other that has yet to start.
 */
#include "sched/steps.h"

#include <string.h>

struct step {
    int to, from;
    const char *send;
    char *recv;
    size_t send_bytes, recv_bytes;
    const char *operand; /* if set, `out` gets the received chunk combined with this */
    char *out;
};

struct pipeline {
    struct sched_engine *schedule;
    const struct core_call *call;
    size_t chunk_bytes, chunks; /* of the largest block */
    size_t lanes, rounds;       /* each lane takes one step a round */
    size_t slot_bytes;
    void (*describe)(const struct pipeline *pipeline, size_t round, size_t lane, struct step *step);
    /* The ring's. */
    struct sched_blocks blocks;
    size_t reduce_hops, gather_hops;
    char *result; /* of this rank's block */
};

static struct pipeline cut(struct sched_engine *self, const struct core_call *call,
                           size_t block_bytes, size_t chunk_bytes)
{
    size_t unit = call->reduction ? call->reduction->element_bytes : 1;
    struct pipeline pipeline = {
        .schedule = self, .call = call, .chunk_bytes = block_bytes, .chunks = 1, .lanes = 1};

    chunk_bytes = core_min(core_div_up(chunk_bytes, unit) * unit, self->link->chunk_bytes);
    if (block_bytes > chunk_bytes) {
        pipeline.chunk_bytes = core_max(chunk_bytes / unit, 1) * unit;
        pipeline.chunks = core_div_up(block_bytes, pipeline.chunk_bytes);
        pipeline.lanes = core_min(pipeline.chunks, (size_t)self->link->inflight);
    }
    pipeline.slot_bytes = core_round_up(pipeline.chunk_bytes, CORE_LINE_BYTES);
    return pipeline;
}

/* The chunk that lets all lanes share so much, so that they hide each other's latency. */
static size_t lane_bytes(const struct sched_engine *self, size_t bytes)
{
    return sched_are_few(self->size) ? bytes : core_div_up(bytes, (size_t)self->link->inflight);
}

/* A lane fills its two slots of scratch memory in turn. */
static char *slot(const struct pipeline *pipeline, size_t turn, size_t lane)
{
    return pipeline->schedule->scratch + (turn % 2 * pipeline->lanes + lane) * pipeline->slot_bytes;
}

static int reserve_slots(const struct pipeline *pipeline, size_t turns)
{
    return sched_reserve(pipeline->schedule,
                         core_min(turns, 2) * pipeline->lanes * pipeline->slot_bytes);
}

/* Empty if the block ends before it. */
static struct core_block chunk_of(const struct pipeline *pipeline, struct core_block block,
                                  size_t chunk)
{
    size_t start = core_min(chunk * pipeline->chunk_bytes, block.bytes);

    return (struct core_block){block.offset_bytes + (ptrdiff_t)start,
                               core_min(pipeline->chunk_bytes, block.bytes - start)};
}

static int start_step(const struct pipeline *pipeline, size_t round, size_t lane, struct step *step)
{
    struct sched_engine *self = pipeline->schedule;

    *step = (struct step){.to = sched_peer(self, 1), .from = sched_peer(self, -1)};
    pipeline->describe(pipeline, round, lane, step);

    int status = sched_send(self, &self->sends[lane], step->to, step->send, step->send_bytes);

    if (status != CORE_OK)
        return status;
    return sched_recv(self, &self->recvs[lane], step->from, step->recv, step->recv_bytes);
}

static int end_step(const struct pipeline *pipeline, size_t lane, const struct step *step)
{
    struct sched_engine *self = pipeline->schedule;
    bool reduces = step->operand && step->recv_bytes > 0;
    int status = CORE_OK;

    /* Sets the other lanes going, in case this one need not wait. */
    if (reduces && pipeline->lanes > 1)
        status = self->link->ops->progress(self->link);
    if (status == CORE_OK)
        status = sched_await(self, &self->recvs[lane]);
    if (status != CORE_OK)
        return status;
    if (reduces)
        core_reduce(pipeline->call->reduction, step->out, step->recv, step->operand,
                    step->recv_bytes);
    return sched_await(self, &self->sends[lane]);
}

static int run_pipeline(const struct pipeline *pipeline)
{
    struct step steps[CORE_MAX_INFLIGHT];

    for (size_t round = 0; round <= pipeline->rounds; round++) {
        for (size_t lane = 0; lane < pipeline->lanes; lane++) {
            int status = round > 0 ? end_step(pipeline, lane, &steps[lane]) : CORE_OK;

            if (status == CORE_OK && round < pipeline->rounds)
                status = start_step(pipeline, round, lane, &steps[lane]);
            if (status != CORE_OK)
                return status;
        }
    }
    return CORE_OK;
}

/* Of the block of the rank `distance` to the left. */
static struct core_block ring_chunk(const struct pipeline *pipeline, size_t distance, size_t chunk)
{
    const struct sched_engine *self = pipeline->schedule;
    int owner = sched_peer(self, -(int)distance);

    return chunk_of(pipeline, sched_block(&pipeline->blocks, owner), chunk);
}

/* A block's sum starts to the right of its owner, and gains one rank's input with each hop. */
static void describe_reduce_hop(const struct pipeline *pipeline, size_t hop, size_t chunk,
                                size_t lane, struct step *step)
{
    const char *input = pipeline->call->send;
    struct core_block out = ring_chunk(pipeline, hop + 1, chunk);
    struct core_block in = ring_chunk(pipeline, hop + 2, chunk);

    step->send = hop == 0 ? input + out.offset_bytes : slot(pipeline, hop - 1, lane);
    step->send_bytes = out.bytes;
    step->recv = step->out = slot(pipeline, hop, lane);
    step->recv_bytes = in.bytes;
    step->operand = input + in.offset_bytes;
    if (hop + 1 == pipeline->reduce_hops && in.bytes > 0)
        step->out = pipeline->result + chunk * pipeline->chunk_bytes;
}

static void describe_gather_hop(const struct pipeline *pipeline, size_t hop, size_t chunk,
                                bool goes_left, struct step *step)
{
    const struct core_call *call = pipeline->call;
    size_t size = (size_t)pipeline->schedule->size;
    struct core_block out = ring_chunk(pipeline, goes_left ? size - hop : hop, chunk);
    struct core_block in = ring_chunk(pipeline, goes_left ? size - hop - 1 : hop + 1, chunk);
    char *outgoing = (char *)call->recv + out.offset_bytes;

    if (hop == 0 && !goes_left && pipeline->reduce_hops == 0 && out.bytes > 0 &&
        call->send != pipeline->result)
        memcpy(outgoing, (const char *)call->send + chunk * pipeline->chunk_bytes, out.bytes);
    step->send = outgoing;
    step->send_bytes = out.bytes;
    step->recv = (char *)call->recv + in.offset_bytes;
    step->recv_bytes = in.bytes;
}

/* A lane takes one chunk of every block all the way round before the next, while it is in cache. */
static void describe_ring(const struct pipeline *pipeline, size_t round, size_t lane,
                          struct step *step)
{
    size_t hops = pipeline->reduce_hops + pipeline->gather_hops;
    size_t hop = round % hops, chunk = round / hops * pipeline->lanes + lane;

    if (hop < pipeline->reduce_hops)
        describe_reduce_hop(pipeline, hop, chunk, lane, step);
    else
        describe_gather_hop(pipeline, hop - pipeline->reduce_hops, chunk, false, step);
}

/* An Allgather in half the hops: odd lanes pass the same chunks to the left. */
static void describe_both_ways(const struct pipeline *pipeline, size_t round, size_t lane,
                               struct step *step)
{
    size_t hop = round % pipeline->gather_hops;
    size_t chunk = (round / pipeline->gather_hops * pipeline->lanes + lane) / 2;

    if (lane % 2) {
        if (2 * hop + 2 == (size_t)pipeline->schedule->size)
            return;
        *step = (struct step){.to = step->from, .from = step->to};
    }
    describe_gather_hop(pipeline, hop, chunk, lane % 2, step);
}

/* Pins the blocks of `recv` as one piece, unless they lie far apart. */
static void pin_blocks(struct sched_engine *self, const struct core_call *call)
{
    struct core_block span = core_call_span(call, self->size);

    sched_pin(self, (char *)call->recv + span.offset_bytes, span.bytes, CORE_PIN_TARGET);
}

static int run_ring(struct sched_engine *self, const struct core_call *call, bool gathers,
                    char *result)
{
    struct sched_blocks blocks = sched_blocks_of(self, call);
    size_t block_bytes = sched_block(&blocks, 0).bytes, hops = (size_t)self->size - 1;

    for (int rank = 1; call->blocks && rank < self->size; rank++)
        block_bytes = core_max(block_bytes, call->blocks[rank].bytes);

    struct pipeline pipeline = cut(
        self, call, block_bytes, core_max(lane_bytes(self, block_bytes), self->link->small_bytes));

    pipeline.describe = describe_ring;
    pipeline.blocks = blocks;
    pipeline.reduce_hops = call->reduction ? hops : 0;
    pipeline.gather_hops = gathers ? hops : 0;
    if (!call->reduction && !sched_are_few(self->size)) {
        pipeline.describe = describe_both_ways;
        pipeline.gather_hops = (size_t)self->size / 2;
        pipeline.lanes = core_min(2 * pipeline.lanes, CORE_MAX_INFLIGHT);
        pipeline.chunks *= 2;
    }
    pipeline.rounds = core_div_up(pipeline.chunks, pipeline.lanes) *
                      (pipeline.reduce_hops + pipeline.gather_hops);
    pipeline.result = result;

    int status = reserve_slots(&pipeline, pipeline.reduce_hops);

    if (status != CORE_OK)
        return status;
    if (gathers)
        pin_blocks(self, call);
    if (call->reduction && !(gathers && call->send == call->recv)) {
        struct core_block first = sched_block(&blocks, sched_peer(self, -1));

        sched_pin(self, (const char *)call->send + first.offset_bytes, first.bytes,
                  CORE_PIN_SOURCE);
    }
    return run_pipeline(&pipeline);
}

/* Allgather, after a reduce-scatter if the call is an Allreduce. */
int sched_ring_all(struct sched_engine *self, const struct core_call *call)
{
    struct sched_blocks blocks = sched_blocks_of(self, call);
    struct core_block own = sched_block(&blocks, self->rank);

    return run_ring(self, call, true, (char *)call->recv + own.offset_bytes);
}

int sched_ring_reduce_scatter(struct sched_engine *self, const struct core_call *call)
{
    if (call->send != call->recv)
        return run_ring(self, call, false, call->recv);

    /* The start of the buffer holds input until the end. */
    struct core_block own = core_call_block(call, self->rank);
    char *result = (char *)call->recv + own.offset_bytes;
    int status = run_ring(self, call, false, result);

    if (status == CORE_OK && result != call->recv)
        memmove(call->recv, result, own.bytes);
    return status;
}

/* The chain is the ring cut open. A rank passes on the chunk that its lane got a round before. */
static void describe_chain(const struct pipeline *pipeline, size_t round, size_t lane,
                           struct step *step)
{
    const struct core_call *call = pipeline->call;
    const struct sched_engine *self = pipeline->schedule;
    bool is_first = (call->reduction ? step->from : self->rank) == call->root;
    bool is_last = (call->reduction ? self->rank : step->to) == call->root;
    struct core_block whole = {0, call->bytes};

    if (!is_last && round > 0) {
        struct core_block out = chunk_of(pipeline, whole, (round - 1) * pipeline->lanes + lane);

        step->send = call->reduction && !is_first ? slot(pipeline, round - 1, lane)
                                                  : (const char *)call->send + out.offset_bytes;
        step->send_bytes = out.bytes;
    }
    if (is_first)
        return;

    struct core_block in = chunk_of(pipeline, whole, round * pipeline->lanes + lane);

    step->recv_bytes = in.bytes;
    if (call->reduction) {
        step->recv = slot(pipeline, round, lane);
        step->operand = (const char *)call->send + in.offset_bytes;
        step->out = is_last ? (char *)call->recv + in.offset_bytes : step->recv;
    } else {
        step->recv = (char *)call->recv + in.offset_bytes;
    }
}

static struct pipeline cut_chain(struct sched_engine *self, const struct core_call *call)
{
    size_t chunk_bytes = call->bytes, relays = (size_t)self->size - 2;

    if (relays > 0)
        chunk_bytes = core_max(lane_bytes(self, call->bytes / SCHED_CHAIN_FILL_SHARE / relays),
                               core_max(self->link->small_bytes, 1));

    struct pipeline pipeline = cut(self, call, call->bytes, chunk_bytes);

    pipeline.describe = describe_chain;
    pipeline.rounds = core_div_up(pipeline.chunks, pipeline.lanes) + 1;
    return pipeline;
}

/* Passes a frame down the chain that ends at `last`, ahead of the bare chunks. */
static int open_chain(struct sched_engine *self, int last)
{
    int left = sched_peer(self, -1);
    int status = left == last ? CORE_OK : sched_take(self, left, NULL, 0);

    if (status != CORE_OK || self->rank == last)
        return status;
    return sched_give(self, sched_peer(self, 1), NULL, 0);
}

int sched_ring_bcast(struct sched_engine *self, const struct core_call *call)
{
    struct pipeline pipeline = cut_chain(self, call);
    /* Between two ranks, the root's length has come that way. */
    int status =
        self->size > 2 ? open_chain(self, (call->root + self->size - 1) % self->size) : CORE_OK;

    if (status != CORE_OK)
        return status;
    sched_pin(self, call->recv, call->bytes,
              self->rank == call->root ? CORE_PIN_SOURCE : CORE_PIN_TARGET);
    return run_pipeline(&pipeline);
}

int sched_ring_reduce(struct sched_engine *self, const struct core_call *call)
{
    struct pipeline pipeline = cut_chain(self, call);
    int status = open_chain(self, call->root);

    if (status != CORE_OK)
        return status;
    if (sched_peer(self, -1) == call->root)
        sched_pin(self, call->send, call->bytes, CORE_PIN_SOURCE);
    else
        status = reserve_slots(&pipeline, pipeline.rounds);
    return status == CORE_OK ? run_pipeline(&pipeline) : status;
}

/* In turn t, the ranks that add up to t + 1 swap blocks. A rank paired with itself copies. */
static void describe_pairs(const struct pipeline *pipeline, size_t round, size_t lane,
                           struct step *step)
{
    const struct core_call *call = pipeline->call;
    size_t size = (size_t)pipeline->schedule->size, rank = (size_t)pipeline->schedule->rank;
    size_t index = round * pipeline->lanes + lane, turn = index / pipeline->chunks;

    if (turn >= size)
        return;

    size_t peer = (turn + 1 + size - rank) % size;
    struct core_block chunk =
        chunk_of(pipeline, core_call_block(call, (int)peer), index % pipeline->chunks);

    step->send = (const char *)call->send + chunk.offset_bytes;
    step->recv = (char *)call->recv + chunk.offset_bytes;
    if (peer == rank) {
        if (step->send != step->recv)
            memcpy(step->recv, step->send, chunk.bytes);
        return;
    }
    if (step->send == step->recv)
        step->send = memcpy(slot(pipeline, 0, lane), step->send, chunk.bytes);
    step->to = step->from = (int)peer;
    step->send_bytes = step->recv_bytes = chunk.bytes;
}

int sched_ring_alltoall(struct sched_engine *self, const struct core_call *call)
{
    struct pipeline pipeline = cut(self, call, call->block_bytes, call->block_bytes);
    size_t steps = pipeline.chunks * (size_t)self->size;
    int status = CORE_OK;

    pipeline.describe = describe_pairs;
    /* Many peers at once even out the load on the switches. In place, each would need a slot. */
    pipeline.lanes = core_min(steps, sched_are_few(self->size) || call->send == call->recv
                                         ? (size_t)self->link->inflight
                                         : CORE_MAX_INFLIGHT);
    pipeline.rounds = core_div_up(steps, pipeline.lanes);
    if (call->send == call->recv)
        status = reserve_slots(&pipeline, 1);
    else
        sched_pin(self, call->send, call->bytes, CORE_PIN_SOURCE);
    sched_pin(self, call->recv, call->bytes, CORE_PIN_TARGET);
    return status == CORE_OK ? run_pipeline(&pipeline) : status;
}
