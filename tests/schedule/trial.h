/* One rank's part of a collective call, with made-up data and a result worked out independently. */
#pragma once

#include "core/engine.h"

/* Equal on all ranks. The seed decides the root, the blocks, the alignment and who is in place. */
struct trial_spec {
    enum core_coll coll;
    /* Rounded down to what the collective allows, but to 1 element at least. With edges, it bounds
     * each block. */
    size_t bytes;
    size_t element_bytes; /* of a reduction: a multiple of 4 */
    uint64_t seed;
    bool order_sensitive; /* reduce with an op whose result shows the order; it is not checked */
};

struct trial {
    struct core_call call;
    struct core_reduction reduction;
    struct core_block *blocks;
    struct core_edges edges;
    struct core_edge *edge_memory;
    char *input, *output, *expected; /* the last two with margins */
    size_t input_bytes, output_bytes;
    size_t loose_start, loose_end; /* the part of `output` that may hold anything */
};

static inline uint64_t trial_random(uint64_t *state)
{
    uint64_t value = *state += 0x9e3779b97f4a7c15U;

    value = (value ^ value >> 31) * 0xd6e8feb86659fd93U;
    return value ^ value >> 32;
}

/* Lists the collectives that the engine offers, and returns their number. */
int trial_offers(const struct core_engine *engine, enum core_coll out_colls[CORE_COLL_COUNT]);

/* A separate input is read-only and ends at an unmapped page, if it is a page or more. */
void trial_begin(struct trial *trial, const struct trial_spec *spec, int rank, int size);

/* Runs it as a call of the program's, and aborts unless the news goes where core/ledger.h says. */
int trial_run(const struct trial *trial, struct core_engine *engine, int rank, int size);

/* Whether the result is right, and nothing around it changed. Frees the trial. */
bool trial_end(struct trial *trial);
