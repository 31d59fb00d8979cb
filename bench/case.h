/* A point on one rank: its buffers, the inputs of each call, and the right answers. No MPI. */
#pragma once

#include "bench/point.h"

enum {
    /* Data repeats after this many elements. It is prime, so that a misplaced chunk shows. */
    BENCH_PERIOD = 251,
    BENCH_RUN_BYTES = 2048,
};

/* Data is copied from, and compared with, tables that stay in the first-level cache. So one pair of
 * loops serves every type and op, at the speed of memcpy and memcmp. */
struct bench_table {
    _Alignas(64) unsigned char bytes[BENCH_PERIOD * sizeof(uint64_t) + BENCH_RUN_BYTES];
};

/* Bytes that this rank sends or receives. */
struct bench_span {
    unsigned char *start;
    size_t bytes;
    size_t shift_bytes; /* how far past the start of a call's data they begin in a table */
};

struct bench_case {
    struct bench_point point;
    int rank, size;
    size_t count;                  /* elements in point.bytes */
    unsigned char *send, *recv;    /* `send` is NULL where this rank's call is in place */
    size_t send_bytes, recv_bytes; /* of those buffers */
    struct bench_span input;       /* somewhere in them; empty if this rank sends nothing */
    struct bench_span *outputs;    /* the blocks that it receives, which lie back to back */
    int output_count;
    size_t element_bytes, period_bytes;
    size_t phase_bytes; /* where in the tables this call's data starts */
    struct bench_table inputs, results;
};

/* Returns false if memory runs out. The case must be closed either way. */
bool bench_case_open(struct bench_case *test, const struct bench_point *point, int rank, int size);
void bench_case_close(struct bench_case *test);

/* Rewrites the input, with other data than the last call had. */
void bench_case_fill(struct bench_case *test);

/* Reads the whole output, and says whether it is right. */
bool bench_case_check(const struct bench_case *test);
