/* One point of a benchmark: its buffers, the inputs of each call, and the right answers. No MPI. */
#pragma once

#include "core/call.h"

/* Both end with NULL, and follow the first entries of enum core_type and enum core_op. */
extern const char *const bench_type_names[];
extern const char *const bench_op_names[];

struct bench_point {
    enum core_coll coll;
    enum core_type type;
    enum core_op op;
    bool in_place;
    size_t bytes; /* the buffer or, where a buffer has a block for each rank, one block */
};

enum {
    BENCH_ROOT = 0,
    /* Data repeats after this many elements. It is prime, so that a misplaced chunk shows. */
    BENCH_PERIOD = 251,
    BENCH_RUN_BYTES = 2048,
};

/* Data is copied from, and compared with, tables that stay in the first-level cache. So one pair of
 * loops serves every type and op, at the speed of memcpy and memcmp. */
struct bench_table {
    _Alignas(64) unsigned char bytes[BENCH_PERIOD * sizeof(uint64_t) + BENCH_RUN_BYTES];
};

struct bench_case {
    struct bench_point point;
    int rank, size;
    size_t count;                  /* elements in point.bytes */
    unsigned char *send, *recv;    /* `send` is NULL where this rank's call is in place */
    size_t send_bytes, recv_bytes; /* of those buffers */
    unsigned char *input;          /* where in them this rank's input goes */
    size_t element_bytes, period_bytes;
    size_t phase_bytes; /* where in the tables this call's data starts */
    struct bench_table inputs, results;
};

/* The larger buffer of a point, which is the size that reports and route tables go by. */
static inline size_t bench_call_bytes(enum core_coll coll, size_t point_bytes, int size)
{
    bool is_whole = coll == CORE_ALLREDUCE || coll == CORE_BCAST || coll == CORE_REDUCE;

    return point_bytes * (is_whole ? 1 : (size_t)size);
}

/* Whether the op is defined on the type. */
bool bench_op_is_legal(enum core_type type, enum core_op op);

/* Returns false if memory runs out. The case must be closed either way. */
bool bench_case_open(struct bench_case *test, const struct bench_point *point, int rank, int size);
void bench_case_close(struct bench_case *test);

/* Rewrites the input, with other data than the last call had. */
void bench_case_fill(struct bench_case *test);

/* Reads the whole output, and says whether it is right. */
bool bench_case_check(const struct bench_case *test);

/* The bytes that each rank's link must carry in one call, as nccl-tests count them. */
double bench_bus_bytes(const struct bench_point *point, int size);
