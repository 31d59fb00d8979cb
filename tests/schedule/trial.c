#include "tests/schedule/trial.h"

#include "tests/schedule/graph.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MARGIN_BYTES = 32, UNTOUCHED = 0xa5 };

static void add(void *out, const void *left, const void *right, size_t bytes,
                const struct core_reduction *self)
{
    uint32_t left_weight = self->op == CORE_SUM ? 1 : 0x10003;

    assert(bytes % self->element_bytes == 0);
    for (size_t at = 0; at < bytes; at += 4) {
        uint32_t a, b;

        memcpy(&a, (const char *)left + at, 4);
        memcpy(&b, (const char *)right + at, 4);
        a = a * left_weight + b;
        memcpy((char *)out + at, &a, 4);
    }
}

static uint32_t weight(uint64_t seed, int rank)
{
    seed = seed * 1000003 + (uint64_t)rank;
    return (uint32_t)trial_random(&seed);
}

/* Bytes from `start` of a stream that is linear in its weight, so sums of streams are streams. */
static void fill(char *out, size_t start, size_t bytes, uint32_t weight)
{
    for (size_t at = start, end = start + bytes; at < end;) {
        uint32_t word = (uint32_t)(at / 4 + 1) * 0x9e3779b1U;
        size_t step = core_min(4 - at % 4, end - at);

        word = ((word ^ word >> 15) | 1) * weight;
        if (step == 4)
            memcpy(out + (at - start), &word, 4);
        else
            memcpy(out + (at - start), (char *)&word + at % 4, step);
        at += step;
    }
}

/* Uneven, with some empty. Allgatherv's have gaps, and an order that differs between ranks. */
static size_t make_blocks(struct trial *trial, uint64_t *random, size_t unit, int rank, int size)
{
    bool scattered = trial->call.coll == CORE_ALLGATHERV;
    size_t left = trial->call.bytes / unit, span_bytes = 0;

    trial->call.blocks = trial->blocks = calloc((size_t)size, sizeof *trial->blocks);
    assert(trial->blocks);
    for (int i = 0; i < size; i++) {
        uint64_t draw = trial_random(random);
        size_t count = draw % 4 == 0 ? 0 : (draw >> 8) % (2 * left / (size_t)(size - i) + 1);

        count = core_min(count, left);
        trial->blocks[i].bytes = count * unit;
        left -= count;
    }
    trial->blocks[trial_random(random) % (size_t)size].bytes += left * unit;
    for (int i = 0; i < size; i++) {
        struct core_block *block = &trial->blocks[scattered && rank % 2 ? size - 1 - i : i];

        block->offset_bytes = (ptrdiff_t)span_bytes - (scattered ? MARGIN_BYTES / 2 : 0);
        span_bytes += block->bytes + (scattered ? (size_t)rank % 3 : 0);
    }
    return span_bytes;
}

/* Returns the room that `recv` needs. */
static size_t describe(struct trial *trial, const struct trial_spec *spec, int rank, int size)
{
    struct core_call *call = &trial->call;
    uint64_t random = spec->seed;
    size_t unit = core_coll_reduces(spec->coll) ? spec->element_bytes : 1;
    int root = (int)(trial_random(&random) % (size_t)size);

    *trial = (struct trial){
        .call = {.coll = spec->coll,
                 .root = core_coll_scans(spec->coll) ? 0 : root,
                 .bytes = core_max(spec->bytes / unit, 1) * unit,
                 .reduction = core_coll_reduces(spec->coll) ? &trial->reduction : NULL},
        .reduction = {add, unit, CORE_TYPE_COUNT, spec->order_sensitive ? CORE_OP_COUNT : CORE_SUM},
    };
    switch (spec->coll) {
    case CORE_BARRIER:
        return call->bytes = 0;
    case CORE_REDUCE_SCATTER:
    case CORE_ALLGATHERV:
        return make_blocks(trial, &random, unit, rank, size);
    case CORE_REDUCE_SCATTER_BLOCK:
    case CORE_ALLGATHER:
    case CORE_ALLTOALL:
        call->block_bytes = core_max(call->bytes / unit / (size_t)size, 1) * unit;
        return call->bytes = call->block_bytes * (size_t)size;
    default:
        return call->bytes;
    }
}

static void make_input(struct trial *trial, size_t bytes, uint32_t weight)
{
    size_t page_bytes = (size_t)sysconf(_SC_PAGESIZE), room = core_round_up(bytes, page_bytes);
    char *start;

    if (bytes < page_bytes) {
        start = trial->input = malloc(bytes + 1);
        assert(start);
        fill(++start, 0, bytes, weight);
    } else {
        trial->input_bytes = room + page_bytes;
        trial->input = mmap(NULL, trial->input_bytes, PROT_WRITE | PROT_READ,
                            MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        assert(trial->input != MAP_FAILED);
        start = trial->input + room - bytes;
        fill(start, 0, bytes, weight);
        mprotect(trial->input, room, PROT_READ);
        mprotect(trial->input + room, page_bytes, PROT_NONE);
    }
    trial->call.send = start;
}

static void expect(const struct trial *trial, char *out, uint64_t seed, int rank, int size)
{
    const struct core_call *call = &trial->call;
    struct core_block own = core_call_block(call, rank);
    uint32_t total = 0;

    for (int peer = 0; peer < size; peer++) {
        struct core_block block = core_call_block(call, peer);

        total += peer < core_coll_operands(call->coll, rank, size) ? weight(seed, peer) : 0;
        if (!call->reduction)
            fill(out + block.offset_bytes,
                 call->coll == CORE_ALLTOALL ? (size_t)own.offset_bytes : 0, block.bytes,
                 weight(seed, peer));
    }
    if (call->coll == CORE_BCAST)
        fill(out, 0, call->bytes, weight(seed, call->root));
    else if (call->reduction && !core_coll_scatters(call->coll) && core_call_receives(call, rank))
        fill(out, 0, call->bytes, total);
    else if (call->reduction)
        fill(out, (size_t)own.offset_bytes, own.bytes, total);
}

static void make_output(struct trial *trial, size_t bytes)
{
    trial->output_bytes = bytes;
    trial->output = malloc(bytes);
    trial->expected = malloc(bytes);
    assert(trial->output && trial->expected);
    memset(trial->output, UNTOUCHED, bytes);
    memset(trial->expected, UNTOUCHED, bytes);
}

/* Rooms have gaps, and their order differs between ranks. Returns where they end. */
static size_t place_rooms(struct core_edge *rooms, int count, int rank)
{
    size_t at = MARGIN_BYTES;

    for (int i = 0; i < count; i++) {
        struct core_edge *room = &rooms[rank % 2 ? count - 1 - i : i];

        room->offset_bytes = (ptrdiff_t)at;
        at += room->bytes + (size_t)(rank + i) % 3;
    }
    return at;
}

/* Fills `out_sends` and `out_recvs`, but for the rooms' places. */
static void list_edges(struct trial *trial, const struct graph *graph, int rank,
                       struct core_edge *out_sends, struct core_edge *out_recvs)
{
    int sends = 0, recvs = 0;

    for (int peer = 0; peer < graph->size; peer++) {
        for (int n = 0; n < graph_block_count(graph, rank, peer); n++, sends++) {
            struct core_block block = graph_block(graph, rank, peer, n);

            out_sends[sends] = (struct core_edge){peer, sends, block.offset_bytes, block.bytes};
        }
        for (int n = 0; n < graph_room_count(graph, peer, rank); n++, recvs++)
            out_recvs[recvs] =
                (struct core_edge){peer, recvs, 0, graph_room_bytes(graph, peer, rank, n)};
    }
    trial->edges =
        (struct core_edges){{out_sends, sends}, {out_recvs, recvs}, .is_exact = graph->is_exact};
}

/* Where it may, a peer's block moves into that peer's room. */
static void put_in_place(struct trial *trial, const struct graph *graph, struct core_edge *sends,
                         int rank)
{
    const struct core_edge *room = trial->edges.recvs.items, *end = room + trial->edges.recvs.count;

    for (struct core_edge *block = sends; block < sends + trial->edges.sends.count; block++) {
        while (room < end && room->peer < block->peer)
            room++;
        if (graph_block_count(graph, rank, block->peer) != 1 ||
            graph_room_count(graph, block->peer, rank) != 1 || room->bytes != block->bytes)
            continue;

        char *place = core_edge_at(trial->output, room);
        memcpy(place, core_edge_at(trial->call.send, block), block->bytes);
        memcpy(core_edge_at(trial->expected, room), place, block->bytes);
        block->offset_bytes = (ptrdiff_t)((uintptr_t)place - (uintptr_t)trial->call.send);
    }
}

static void begin_with_edges(struct trial *trial, const struct trial_spec *spec, int rank, int size)
{
    struct graph graph = graph_draw(spec->coll, spec->seed, spec->bytes, size);
    size_t most = (size_t)size * GRAPH_MAX_BLOCKS;
    struct core_edge *sends = calloc(2 * most, sizeof *sends), *rooms = sends + most;
    uint32_t mine = weight(spec->seed, rank);

    assert(sends);
    *trial = (struct trial){.call = {spec->coll, graph.root, .edges = &trial->edges},
                            .edge_memory = sends};
    list_edges(trial, &graph, rank, sends, rooms);
    make_input(trial, graph.input_bytes, mine);
    make_output(trial, place_rooms(rooms, trial->edges.recvs.count, rank) + MARGIN_BYTES);
    trial->call.recv = trial->output;
    trial->call.bytes = core_max(core_edge_list_bytes(trial->edges.sends),
                                 core_edge_list_bytes(trial->edges.recvs));
    if (core_coll_size_is_agreed(spec->coll))
        trial->call.bytes = (size_t)size * graph_block(&graph, 0, 0, 0).bytes;
    if ((mine >> 16) % 2)
        put_in_place(trial, &graph, sends, rank);
    for (int peer = 0; peer < size; rooms += graph_room_count(&graph, peer++, rank)) {
        for (int n = 0; n < graph_block_count(&graph, peer, rank); n++) {
            struct core_block block = graph_block(&graph, peer, rank, n);

            fill(core_edge_at(trial->expected, &rooms[n]), (size_t)block.offset_bytes, block.bytes,
                 weight(spec->seed, peer));
        }
    }
}

static void begin_without_edges(struct trial *trial, const struct trial_spec *spec, int rank,
                                int size)
{
    struct core_call *call = &trial->call;
    size_t room = describe(trial, spec, rank, size);
    uint32_t mine = weight(spec->seed, rank);
    size_t start = MARGIN_BYTES + (mine >> 8) % 8;
    bool has_result = call->coll != CORE_REDUCE || rank == call->root;
    bool gathers = call->coll == CORE_ALLGATHER || call->coll == CORE_ALLGATHERV;
    struct core_block own = core_call_block(call, rank);
    struct core_block input = gathers ? own : (struct core_block){0, call->bytes};

    make_output(trial, start + room + MARGIN_BYTES);
    expect(trial, trial->expected + start, spec->seed, rank, size);

    call->recv = has_result ? trial->output + start : NULL;
    if (call->coll == CORE_BCAST || (has_result && (mine >> 16) % 2)) {
        call->send = trial->output + start + input.offset_bytes;
        fill(trial->output + start + input.offset_bytes, 0, input.bytes, mine);
        if (call->coll == CORE_EXSCAN && rank == 0)
            fill(trial->expected + start, 0, input.bytes, mine);
        if (call->coll == CORE_REDUCE_SCATTER || call->coll == CORE_REDUCE_SCATTER_BLOCK) {
            trial->loose_start = start + own.bytes;
            trial->loose_end = start + room;
        }
    } else {
        make_input(trial, input.bytes, mine);
    }
    if (spec->order_sensitive) {
        trial->loose_start = start;
        trial->loose_end = start + room;
    }
}

void trial_begin(struct trial *trial, const struct trial_spec *spec, int rank, int size)
{
    if (core_coll_has_edges(spec->coll))
        begin_with_edges(trial, spec, rank, size);
    else
        begin_without_edges(trial, spec, rank, size);
}

bool trial_end(struct trial *trial)
{
    bool right = memcmp(trial->output, trial->expected, trial->loose_start) == 0 &&
                 memcmp(trial->output + trial->loose_end, trial->expected + trial->loose_end,
                        trial->output_bytes - trial->loose_end) == 0;

    if (trial->input_bytes > 0)
        munmap(trial->input, trial->input_bytes);
    else
        free(trial->input);
    free(trial->output);
    free(trial->expected);
    free(trial->blocks);
    free(trial->edge_memory);
    return right;
}

/* Each of the caller's bits comes from one rank. */
static unsigned news_of(uint64_t seed, int rank, int size)
{
    unsigned news = 0;

    for (unsigned bit = 1; bit < CORE_NEWS_DISSENT; bit *= 2)
        news |= trial_random(&seed) % (uint64_t)size == (uint64_t)rank ? bit : 0;
    return news;
}

/* The least that a rank must hear in a scan, or in a call with edges. */
static unsigned news_due(const struct core_call *call, uint64_t seed, int rank, int size)
{
    unsigned news = 0;

    for (int peer = 0; core_coll_scans(call->coll) && peer < rank; peer++)
        news |= news_of(seed, peer, size);
    for (int i = 0; call->edges && call->edges->is_exact && i < call->edges->recvs.count; i++)
        if (call->edges->recvs.items[i].bytes > 0)
            news |= news_of(seed, call->edges->recvs.items[i].peer, size);
    return news;
}

int trial_run(const struct trial *trial, struct core_engine *engine, int rank, int size)
{
    const struct core_call *call = &trial->call;
    struct core_ledger *ledger = engine->ledger;

    core_ledger_enter(ledger, call, size, CORE_CLAIM_MPI);
    ledger->news = news_of(ledger->calls, rank, size);

    int status = core_engine_run(engine, call);
    if (status == CORE_OK && call->coll == CORE_BCAST)
        assert(ledger->news == news_of(ledger->calls, call->root, size));
    else if (status == CORE_OK && (call->edges || core_coll_scans(call->coll)))
        assert((news_due(call, ledger->calls, rank, size) & ~ledger->news) == 0);
    else if (status == CORE_OK && (call->coll != CORE_REDUCE || rank == call->root))
        assert(ledger->news == CORE_NEWS_DISSENT - 1);
    return status;
}

int trial_offers(const struct core_engine *engine, enum core_coll out_colls[CORE_COLL_COUNT])
{
    int count = 0;

    for (enum core_coll coll = 0; coll < CORE_COLL_COUNT; coll++)
        if (engine->ops->offers[coll].run)
            out_colls[count++] = coll;
    return count;
}
