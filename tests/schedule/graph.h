/* A random call with edges, of which any rank can work out every block and room from the seed. */
#pragma once

#include "core/call.h"

enum { GRAPH_MAX_BLOCKS = 3 }; /* from one rank to one other */

struct graph {
    enum core_coll coll;
    uint64_t seed;
    int size, root;
    int sparseness;     /* one pair of so many has blocks */
    bool is_mutual;     /* what goes one way has its like going the other */
    bool is_exact;      /* otherwise rooms may be longer than their blocks, or get none */
    size_t max_bytes;   /* of a block */
    size_t input_bytes; /* of each rank, in which its blocks lie anywhere, and may overlap */
};

struct graph graph_draw(enum core_coll coll, uint64_t seed, size_t max_bytes, int size);

int graph_block_count(const struct graph *graph, int from, int to);
int graph_room_count(const struct graph *graph, int from, int to);

struct core_block graph_block(const struct graph *graph, int from, int to, int n);
size_t graph_room_bytes(const struct graph *graph, int from, int to, int n);
