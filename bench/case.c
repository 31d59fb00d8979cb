#include "bench/case.h"

#include <stdlib.h>
#include <string.h>

#define PAGE_BYTES 4096

const char *const bench_type_names[] = {"int8",   "int16",  "int32",  "int64",   "uint8",
                                        "uint16", "uint32", "uint64", "float16", "bfloat16",
                                        "float",  "double", NULL};
const char *const bench_op_names[] = {"sum",  "prod", "min", "max",  "land", "lor",
                                      "lxor", "band", "bor", "bxor", NULL};

bool bench_op_is_legal(enum core_type type, enum core_op op)
{
    return type <= CORE_UINT64 || op <= CORE_MAX;
}

/* A whole number that every type holds exactly, as it does every partial result. So the order of a
 * reduction cannot matter. */
static unsigned input_value(const struct bench_point *point, int rank, int size, unsigned index)
{
    enum { LIMIT = 127 };
    uint64_t key = (uint64_t)rank * BENCH_PERIOD + index;
    unsigned noise = (unsigned)((key * key * 0x9e3779b97f4a7c15U) >> 40), ranks = (unsigned)size;
    unsigned turn = ((unsigned)rank + index) % ranks;

    switch (core_coll_reduces(point->coll) ? point->op : CORE_MAX) {
    case CORE_SUM:
        return turn < LIMIT ? noise % (LIMIT / (unsigned)core_min(ranks, LIMIT) + 1) : 0;
    case CORE_PROD:
        return turn < 2 ? 1 + noise % 11 : 1;
    case CORE_LAND:
        return turn < 2 ? noise % 2 : 1;
    case CORE_LOR:
    case CORE_LXOR:
        return turn < 2 ? noise % 2 : 0;
    case CORE_BAND:
        return turn < 2 ? noise & LIMIT : LIMIT;
    case CORE_BOR:
        return turn < 2 ? noise & LIMIT : 0;
    default:
        return noise & LIMIT;
    }
}

static unsigned combine(enum core_op op, unsigned a, unsigned b)
{
    switch (op) {
    case CORE_SUM:
        return a + b;
    case CORE_PROD:
        return a * b;
    case CORE_MIN:
        return a < b ? a : b;
    case CORE_MAX:
        return a > b ? a : b;
    case CORE_LAND:
    case CORE_BAND:
        return a & b;
    case CORE_LOR:
    case CORE_BOR:
        return a | b;
    default:
        return a ^ b;
    }
}

static void store(enum core_type type, void *out, unsigned value)
{
    union {
        uint8_t u8;
        uint16_t u16;
        uint32_t u32;
        uint64_t u64;
        float f32;
        double f64;
    } as = {.f32 = (float)value};
    size_t bytes = core_type_bytes[type];

    if (type == CORE_FLOAT16) /* a float with a narrower exponent and a shorter fraction */
        as.u16 = value ? (uint16_t)((as.u32 >> 13) - ((127 - 15) << 10)) : 0;
    else if (type == CORE_BFLOAT16)
        as.u16 = (uint16_t)(as.u32 >> 16);
    else if (type == CORE_DOUBLE)
        as.f64 = value;
    else if (bytes == 1)
        as.u8 = (uint8_t)value;
    else if (bytes == 2)
        as.u16 = (uint16_t)value;
    else if (bytes == 8)
        as.u64 = value;
    else if (type != CORE_FLOAT)
        as.u32 = value;
    memcpy(out, &as, bytes);
}

/* Where data only moves, all ranks share one table, and start at different places in it. */
static void make_tables(struct bench_case *test)
{
    const struct bench_point *point = &test->point;
    bool reduces = core_coll_reduces(point->coll);

    for (unsigned i = 0; i < BENCH_PERIOD; i++) {
        unsigned result = input_value(point, 0, test->size, i);

        for (int rank = 1; reduces && rank < test->size; rank++)
            result = combine(point->op, result, input_value(point, rank, test->size, i));
        store(point->type, test->results.bytes + i * test->element_bytes, result);
        store(point->type, test->inputs.bytes + i * test->element_bytes,
              input_value(point, reduces ? test->rank : 0, test->size, i));
    }
    for (size_t i = test->period_bytes; i < sizeof test->inputs.bytes; i++) {
        test->inputs.bytes[i] = test->inputs.bytes[i - test->period_bytes];
        test->results.bytes[i] = test->results.bytes[i - test->period_bytes];
    }
}

static unsigned char *new_buffer(size_t bytes)
{
    void *buffer = aligned_alloc(PAGE_BYTES, core_round_up(bytes + 1, PAGE_BYTES));

    return buffer ? memset(buffer, 0xff, bytes) : NULL;
}

bool bench_case_open(struct bench_case *test, const struct bench_point *point, int rank, int size)
{
    enum core_coll coll = point->coll;
    size_t whole_bytes = point->bytes * (size_t)size;
    bool in_place =
        coll == CORE_BCAST || (point->in_place && (coll != CORE_REDUCE || rank == BENCH_ROOT));

    *test = (struct bench_case){
        .point = *point,
        .rank = rank,
        .size = size,
        .count = point->bytes / core_type_bytes[point->type],
        .send_bytes =
            core_coll_scatters(coll) || coll == CORE_ALLTOALL ? whole_bytes : point->bytes,
        .recv_bytes = core_coll_gathers(coll) || coll == CORE_ALLTOALL ? whole_bytes : point->bytes,
        .element_bytes = core_type_bytes[point->type],
        .period_bytes = BENCH_PERIOD * core_type_bytes[point->type],
    };
    make_tables(test);
    if (in_place)
        test->recv_bytes = core_max(test->send_bytes, test->recv_bytes);
    test->recv = new_buffer(test->recv_bytes);
    if (!test->recv)
        return false;
    if (in_place)
        test->input = test->recv + (core_coll_gathers(coll) ? point->bytes * (size_t)rank : 0);
    else
        test->input = test->send = new_buffer(test->send_bytes);
    return test->input != NULL;
}

void bench_case_close(struct bench_case *test)
{
    free(test->send);
    free(test->recv);
}

/* The place in a table that lies `elements` past the start of this call's data. */
static size_t table_offset(const struct bench_case *test, size_t elements)
{
    size_t offset = test->phase_bytes + elements % BENCH_PERIOD * test->element_bytes;

    return offset < test->period_bytes ? offset : offset - test->period_bytes;
}

static size_t next_run(const struct bench_case *test, size_t offset)
{
    return (unsigned)(offset + BENCH_RUN_BYTES) % (unsigned)test->period_bytes;
}

/* How far into the table the data that a rank sends begins. */
static size_t shift_of(const struct bench_case *test, int rank)
{
    return core_coll_reduces(test->point.coll) ? 0 : (size_t)rank * 101;
}

void bench_case_fill(struct bench_case *test)
{
    unsigned char *out = test->input;
    size_t bytes = test->send_bytes;

    test->phase_bytes = table_offset(test, 1);
    if (test->point.coll == CORE_BCAST && test->rank != BENCH_ROOT)
        return;
    size_t offset = table_offset(test, shift_of(test, test->rank));

    for (; bytes > BENCH_RUN_BYTES; bytes -= BENCH_RUN_BYTES, out += BENCH_RUN_BYTES) {
        memcpy(out, test->inputs.bytes + offset, BENCH_RUN_BYTES);
        offset = next_run(test, offset);
    }
    memcpy(out, test->inputs.bytes + offset, bytes);
}

static bool block_is_right(const struct bench_case *test, const unsigned char *block, size_t shift)
{
    size_t bytes = test->point.bytes, offset = table_offset(test, shift);

    for (; bytes > BENCH_RUN_BYTES; bytes -= BENCH_RUN_BYTES, block += BENCH_RUN_BYTES) {
        if (memcmp(block, test->results.bytes + offset, BENCH_RUN_BYTES) != 0)
            return false;
        offset = next_run(test, offset);
    }
    return memcmp(block, test->results.bytes + offset, bytes) == 0;
}

bool bench_case_check(const struct bench_case *test)
{
    enum core_coll coll = test->point.coll;
    size_t own_block = core_coll_scatters(coll) || coll == CORE_ALLTOALL ? (size_t)test->rank : 0;
    int blocks = core_coll_gathers(coll) || coll == CORE_ALLTOALL ? test->size : 1;

    if (coll == CORE_REDUCE && test->rank != BENCH_ROOT)
        return true;
    for (int from = 0; from < blocks; from++)
        if (!block_is_right(test, test->recv + (size_t)from * test->point.bytes,
                            shift_of(test, from) + own_block * test->count))
            return false;
    return true;
}

double bench_bus_bytes(const struct bench_point *point, int size)
{
    double bytes = (double)point->bytes;

    if (point->coll == CORE_ALLREDUCE)
        return bytes * 2 * (size - 1) / size;
    return core_coll_has_root(point->coll) ? bytes : bytes * (size - 1);
}
