#include "bench/case.h"

#include <stdlib.h>
#include <string.h>

#define PAGE_BYTES 4096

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
    int operands = reduces ? core_coll_operands(point->coll, test->rank, test->size) : 1;

    for (unsigned i = 0; i < BENCH_PERIOD; i++) {
        unsigned result = input_value(point, 0, test->size, i);

        for (int rank = 1; rank < operands; rank++)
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

/* Where in the tables a block of a rank's input begins. */
static size_t shift_of(const struct bench_case *test, int rank, int block)
{
    size_t elements = core_coll_reduces(test->point.coll) ? 0 : (size_t)rank * 101;

    return (elements + (size_t)block * test->count) % BENCH_PERIOD * test->element_bytes;
}

static int peer_of(const struct bench_case *test, int rank, int block)
{
    return bench_block_peer(&test->point, rank, test->size, block);
}

/* Which block of the sender's input is for this rank. */
static int block_from(const struct bench_case *test, int sender)
{
    int block = 0;

    while (core_coll_sends_blocks(test->point.coll) && peer_of(test, sender, block) != test->rank)
        block++;
    return block;
}

/* Leaves out a block for nobody, which can only be the first or the last. */
static void place_input(struct bench_case *test, int blocks)
{
    enum core_coll coll = test->point.coll;
    size_t bytes = test->point.bytes;
    int first = 0;

    if (core_coll_sends_blocks(coll) && core_coll_has_neighbours(coll)) {
        first = peer_of(test, test->rank, 0) == BENCH_NOBODY;
        blocks -= first + (peer_of(test, test->rank, 1) == BENCH_NOBODY);
    }
    test->input = (struct bench_span){test->send ? test->send : test->recv, bytes * (size_t)blocks,
                                      shift_of(test, test->rank, first)};
    test->input.start +=
        bytes * (size_t)(!test->send && core_coll_gathers(coll) ? test->rank : first);
}

static void place_outputs(struct bench_case *test, int blocks)
{
    size_t bytes = test->point.bytes;

    for (int block = 0; block < blocks; block++) {
        int sender = core_coll_receives_blocks(test->point.coll) ? peer_of(test, test->rank, block)
                                                                 : BENCH_ROOT;

        if (sender != BENCH_NOBODY)
            test->outputs[test->output_count++] =
                (struct bench_span){test->recv + bytes * (size_t)block, bytes,
                                    shift_of(test, sender, block_from(test, sender))};
    }
}

bool bench_case_open(struct bench_case *test, const struct bench_point *point, int rank, int size)
{
    enum core_coll coll = point->coll;
    bool is_root = rank == BENCH_ROOT;
    bool sends = core_ranks_include(core_traits[coll].senders, is_root);
    /* A Bcast's root reads its buffer as the others do. */
    bool receives = coll == CORE_BCAST || core_ranks_include(core_traits[coll].receivers, is_root);
    bool in_place =
        coll == CORE_BCAST || (point->in_place && (is_root || !core_coll_has_root(coll)));
    int blocks = bench_block_count(point, size);
    int send_blocks = sends && core_coll_sends_blocks(coll) ? blocks : 1;
    int recv_blocks = receives && core_coll_receives_blocks(coll) ? blocks : 1;

    *test = (struct bench_case){
        .point = *point,
        .rank = rank,
        .size = size,
        .count = point->bytes / core_type_bytes[point->type],
        .send_bytes = point->bytes * (size_t)send_blocks,
        .recv_bytes = point->bytes * (size_t)recv_blocks,
        .element_bytes = core_type_bytes[point->type],
        .period_bytes = BENCH_PERIOD * core_type_bytes[point->type],
    };
    make_tables(test);
    if (in_place)
        test->recv_bytes = core_max(test->send_bytes, test->recv_bytes);
    test->recv = new_buffer(test->recv_bytes);
    test->send = in_place ? NULL : new_buffer(test->send_bytes);
    test->outputs = calloc((size_t)recv_blocks + 1, sizeof *test->outputs);
    if (!test->recv || !(in_place || test->send) || !test->outputs)
        return false;
    place_input(test, sends ? send_blocks : 0);
    place_outputs(test, receives ? recv_blocks : 0);
    return true;
}

void bench_case_close(struct bench_case *test)
{
    free(test->send);
    free(test->recv);
    free(test->outputs);
}

/* The place in a table that lies `shift_bytes` past the start of this call's data. */
static size_t table_offset(const struct bench_case *test, size_t shift_bytes)
{
    size_t offset = test->phase_bytes + shift_bytes;

    return offset < test->period_bytes ? offset : offset - test->period_bytes;
}

static size_t next_run(const struct bench_case *test, size_t offset)
{
    return (unsigned)(offset + BENCH_RUN_BYTES) % (unsigned)test->period_bytes;
}

void bench_case_fill(struct bench_case *test)
{
    unsigned char *out = test->input.start;
    size_t bytes = test->input.bytes;

    test->phase_bytes = table_offset(test, test->element_bytes);
    if (bytes == 0)
        return;
    size_t offset = table_offset(test, test->input.shift_bytes);

    for (; bytes > BENCH_RUN_BYTES; bytes -= BENCH_RUN_BYTES, out += BENCH_RUN_BYTES) {
        memcpy(out, test->inputs.bytes + offset, BENCH_RUN_BYTES);
        offset = next_run(test, offset);
    }
    memcpy(out, test->inputs.bytes + offset, bytes);
}

static bool is_right(const struct bench_case *test, const struct bench_span *output)
{
    const unsigned char *block = output->start;
    size_t bytes = output->bytes, offset = table_offset(test, output->shift_bytes);

    for (; bytes > BENCH_RUN_BYTES; bytes -= BENCH_RUN_BYTES, block += BENCH_RUN_BYTES) {
        if (memcmp(block, test->results.bytes + offset, BENCH_RUN_BYTES) != 0)
            return false;
        offset = next_run(test, offset);
    }
    return memcmp(block, test->results.bytes + offset, bytes) == 0;
}

bool bench_case_check(const struct bench_case *test)
{
    for (int i = 0; i < test->output_count; i++)
        if (!is_right(test, &test->outputs[i]))
            return false;
    return true;
}
