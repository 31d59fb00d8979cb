#include "tests/schedule/graph.h"

enum topic { SHAPE, COUNT, LENGTH, PLACE, SLACK };

static uint64_t draw(const struct graph *graph, enum topic topic, int from, int to, int n)
{
    bool is_turned = graph->is_mutual && from > to;
    uint64_t pair = (uint64_t)(is_turned ? to : from) << 32 | (uint64_t)(is_turned ? from : to);

    return core_mix(core_mix(graph->seed, (uint64_t)n << 8 | topic), pair);
}

struct graph graph_draw(enum core_coll coll, uint64_t seed, size_t max_bytes, int size)
{
    struct graph graph = {coll, seed, .size = size};
    uint64_t shape = draw(&graph, SHAPE, 0, 0, 0);
    const int sparseness[] = {1, 2, size};

    graph.root = core_coll_has_root(coll) ? (int)((shape >> 32) % (uint64_t)size) : 0;
    graph.sparseness = core_coll_size_is_agreed(coll) ? 1 : sparseness[shape % 3];
    graph.is_mutual = shape >> 8 & 1;
    graph.is_exact = shape >> 9 & 1 || core_coll_size_is_agreed(coll);
    /* Among many ranks, one with many peers has shorter blocks. */
    graph.max_bytes = max_bytes / (size_t)(1 + size / graph.sparseness / 8);
    graph.input_bytes = graph.max_bytes + 64;
    return graph;
}

static int most_blocks(const struct graph *graph, int from, int to)
{
    if (core_coll_has_root(graph->coll))
        return (core_coll_is_to_root(graph->coll) ? to : from) == graph->root;
    return core_coll_has_neighbours(graph->coll) ? GRAPH_MAX_BLOCKS : 1;
}

int graph_block_count(const struct graph *graph, int from, int to)
{
    uint64_t count = draw(graph, COUNT, from, to, 0);
    int most = most_blocks(graph, from, to);

    if (most == 0 || (count >> 32) % (uint64_t)graph->sparseness != 0)
        return 0;
    return count >> 8 & 1 ? 1 : 1 + (int)(count % (uint64_t)most);
}

int graph_room_count(const struct graph *graph, int from, int to)
{
    int count = graph_block_count(graph, from, to);

    return count + (!graph->is_exact && count < most_blocks(graph, from, to) &&
                    draw(graph, SLACK, from, to, GRAPH_MAX_BLOCKS) % 4 == 0);
}

/* Often near what fills a pipe's cell, a letter's, a small buffer, one box, or several. */
static size_t length_of(const struct graph *graph, uint64_t length)
{
    static const size_t marks[] = {12, 88, 112, 4096, 32768, 65536, 98304};
    size_t mark = marks[(length >> 8) % CORE_LENGTH(marks)], near = mark - 12 + (length >> 16) % 25;

    if (length % 8 == 0)
        return 0;
    if (length % 8 < 6 && near <= graph->max_bytes)
        return length % 8 < 3 ? core_min(mark, graph->max_bytes) : near;
    return (length >> 24) % (graph->max_bytes + 1);
}

struct core_block graph_block(const struct graph *graph, int from, int to, int n)
{
    bool is_even = core_coll_size_is_agreed(graph->coll);
    size_t bytes = length_of(graph, draw(graph, LENGTH, is_even ? 0 : from, is_even ? 0 : to, n));

    return (struct core_block){
        (ptrdiff_t)(draw(graph, PLACE, from, to, n) % (graph->input_bytes - bytes + 1)), bytes};
}

size_t graph_room_bytes(const struct graph *graph, int from, int to, int n)
{
    uint64_t slack = draw(graph, SLACK, from, to, n);

    return graph_block(graph, from, to, n).bytes + (graph->is_exact || slack % 2 ? 0 : slack % 200);
}
