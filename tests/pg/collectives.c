/*
 * usage: collectives BACKEND ENGINE [MAX_COUNT]
 * One rank of a job that runs every collective of pg.h, in every form, against results worked out
 * here. It asserts the engine. LIST connects through the ring API, COORD through that coordinator.
 */
#include "tests/pg/check.h"

#include "tests/pg/blocks.h"

#include <math.h>

enum { MARGIN = 16, BLANK = 0xa5 };
enum form { APART, IN_PLACE, OWN_PART, MISALIGNED, FORM_COUNT };

static pg_group *group;
static int rank, size;
static OPERATION user_op;
static unsigned turn; /* equal on all ranks; varies the data, the form and blocking */

static bool is_float(DATATYPE type)
{
    return type == DT_FLOAT || type == DT_DOUBLE || type == DT_FLOAT16 || type == DT_BFLOAT16;
}

static bool is_signed(DATATYPE type)
{
    return type < DT_UINT8 || type > DT_UINT64;
}

static size_t bytes_of(DATATYPE type)
{
    size_t bytes;

    OK(pg_type_size(type, &bytes));
    return bytes;
}

/* A binary float of 16 bits with that many in its fraction; no subnormal is needed. */
static uint16_t to_half(double value, int fraction_bits)
{
    int exponent, bias = (1 << (14 - fraction_bits)) - 1;
    long digits = lrint(ldexp(frexp(fabs(value), &exponent), fraction_bits + 1));

    if (value == 0)
        return 0;
    return (uint16_t)((value < 0) << 15 | (((exponent + bias - 2) << fraction_bits) + digits));
}

static void store(DATATYPE type, void *out, double value)
{
    union {
        int8_t i8;
        int16_t i16;
        int32_t i32;
        int64_t i64;
        uint16_t half;
        float f32;
        double f64;
    } as;
    size_t bytes = bytes_of(type);

    if (type == DT_FLOAT16 || type == DT_BFLOAT16)
        as.half = to_half(value, type == DT_FLOAT16 ? 10 : 7);
    else if (type == DT_FLOAT)
        as.f32 = (float)value;
    else if (type == DT_DOUBLE)
        as.f64 = value;
    else if (bytes == 1)
        as.i8 = (int8_t)(int64_t)value;
    else if (bytes == 2)
        as.i16 = (int16_t)(int64_t)value;
    else if (bytes == 4)
        as.i32 = (int32_t)(int64_t)value;
    else
        as.i64 = (int64_t)value;
    memcpy(out, &as, bytes);
}

/* Three ranks at a time bring data, so that every partial result is exact in every type. Where the
 * op allows, an unsigned type gets values with the top bit set. */
static int64_t input(DATATYPE type, OPERATION op, int of_rank, size_t index)
{
    uint64_t key = (index * 131 + (size_t)of_rank * 7919 + turn) * 0x9e3779b97f4a7c15U;
    int64_t value = (int64_t)(key >> 40) % 5 + 1;
    bool may_be_negative = is_signed(type) || op != OP_AVG;

    if ((index + (size_t)of_rank) % (size_t)size >= 3)
        return op == OP_PROD ? 1 : op == OP_BAND ? -1 : 0;
    return may_be_negative && key >> 63 ? -value : value;
}

static int64_t combine(DATATYPE type, OPERATION op, int64_t a, int64_t b)
{
    bool is_less = is_signed(type) ? a < b : (uint64_t)a < (uint64_t)b;

    switch (op) {
    case OP_SUM:
    case OP_AVG:
        return a + b;
    case OP_PROD:
        return a * b;
    case OP_MIN:
        return is_less ? a : b;
    case OP_MAX:
        return is_less ? b : a;
    case OP_BAND:
        return a & b;
    case OP_BOR:
        return a | b;
    case OP_BXOR:
        return a ^ b;
    default:
        return a + b + 1000;
    }
}

static double result(DATATYPE type, OPERATION op, size_t index)
{
    int64_t value = input(type, op, 0, index);

    for (int other = 1; other < size; other++)
        value = combine(type, op, value, input(type, op, other, index));
    if (op == OP_AVG)
        return is_float(type) ? (double)value / size : trunc((double)value / size);
    return (double)value;
}

static void add_with_bonus(void *inout, const void *in, size_t count, DATATYPE type, void *context)
{
    REQUIRE(count > 0);
    REQUIRE(type == DT_INT64 && ((uintptr_t)inout | (uintptr_t)in) % sizeof(int64_t) == 0);
    for (size_t i = 0; i < count; i++)
        ((int64_t *)inout)[i] += ((const int64_t *)in)[i] + *(int *)context;
}

struct buffer {
    char *memory, *at;
    size_t bytes;
};

static struct buffer new_buffer(size_t bytes, enum form form)
{
    struct buffer buffer = {.memory = malloc(bytes + 2 * MARGIN + 1), .bytes = bytes};

    REQUIRE(buffer.memory);
    memset(buffer.memory, BLANK, bytes + 2 * MARGIN + 1);
    buffer.at = buffer.memory + MARGIN + (form == MISALIGNED);
    return buffer;
}

static void free_buffer(struct buffer buffer)
{
    for (size_t i = 0; i < MARGIN; i++)
        REQUIRE(buffer.memory[i] == (char)BLANK && buffer.at[buffer.bytes + i] == (char)BLANK);
    free(buffer.memory);
}

static void fill(char *at, size_t count, DATATYPE type, OPERATION op)
{
    for (size_t i = 0, bytes = bytes_of(type); i < count; i++)
        store(type, at + i * bytes, (double)input(type, op, rank, i));
}

static void expect(const char *call, const char *at, size_t index, DATATYPE type, OPERATION op,
                   double value)
{
    char wanted[8];

    store(type, wanted, value);
    if (memcmp(at + index * bytes_of(type), wanted, bytes_of(type)) != 0) {
        fprintf(stderr, "rank %d: %s, type %d, op %d, turn %u: element %zu is not %g\n", rank, call,
                type, op, turn, index, value);
        exit(2);
    }
}

static enum form next_form(void)
{
    turn++;
    return (turn / 3 + (unsigned)rank * (turn % 2)) % FORM_COUNT;
}

/* Every third call is asynchronous. */
#define CALL(name, ...)                                                \
    do {                                                               \
        pg_request *request;                                           \
                                                                       \
        if (turn % 3) {                                                \
            OK(pg_group_##name(group, __VA_ARGS__));                   \
        } else {                                                       \
            OK(pg_group_##name##_async(group, __VA_ARGS__, &request)); \
            OK(pg_request_wait(&request));                             \
        }                                                              \
    } while (0)

static void try_all_reduce(size_t count, DATATYPE type, OPERATION op)
{
    enum form form = next_form();
    struct buffer send = new_buffer(count * bytes_of(type), form);
    struct buffer recv = new_buffer(send.bytes, form);
    char *in = form == IN_PLACE ? recv.at : send.at;

    fill(in, count, type, op);
    CALL(all_reduce, in, recv.at, count, type, op);
    for (size_t i = 0; i < count; i++)
        expect("all_reduce", recv.at, i, type, op, result(type, op, i));
    free_buffer(send);
    free_buffer(recv);
}

static void try_reduce_scatter(size_t count, DATATYPE type, OPERATION op)
{
    enum form form = next_form();
    size_t offset = 0, share = 0, bytes = bytes_of(type), told_offset, told_share;

    for (size_t other = 0; other <= (size_t)rank; other++) {
        offset += share;
        share = count / (size_t)size + (other < count % (size_t)size);
    }
    OK(pg_group_share(group, count, rank, &told_offset, &told_share));
    REQUIRE(told_offset == offset && told_share == share);

    struct buffer send = new_buffer(count * bytes, form), recv = new_buffer(share * bytes, form);
    char *lands = form == IN_PLACE || form == OWN_PART ? send.at + offset * bytes : recv.at;

    fill(send.at, count, type, op);
    CALL(reduce_scatter, send.at, form == IN_PLACE ? send.at : lands, count, type, op);
    for (size_t i = 0; i < share; i++)
        expect("reduce_scatter", lands, i, type, op, result(type, op, offset + i));
    free_buffer(send);
    free_buffer(recv);
}

static void try_all_gather(size_t count, DATATYPE type)
{
    enum form form = next_form();
    struct buffer send = new_buffer(count * bytes_of(type), form);
    struct buffer recv = new_buffer(send.bytes * (size_t)size, form);
    char *in = form == IN_PLACE || form == OWN_PART ? recv.at + send.bytes * (size_t)rank : send.at;

    fill(in, count, type, OP_SUM);
    CALL(all_gather, form == IN_PLACE ? recv.at : in, recv.at, count, type);
    for (size_t i = 0; i < count * (size_t)size; i++)
        expect("all_gather", recv.at, i, type, OP_SUM,
               (double)input(type, OP_SUM, (int)(i / count), i % count));
    free_buffer(send);
    free_buffer(recv);
}

static void try_broadcast(size_t count, DATATYPE type)
{
    struct buffer buffer = new_buffer(count * bytes_of(type), next_form());
    int root = (int)(turn / 2 % (unsigned)size);

    if (rank == root)
        fill(buffer.at, count, type, OP_SUM);
    CALL(broadcast, buffer.at, count, type, root);
    for (size_t i = 0; i < count; i++)
        expect("broadcast", buffer.at, i, type, OP_SUM, (double)input(type, OP_SUM, root, i));
    free_buffer(buffer);
}

static void try_types_and_ops(void)
{
    for (DATATYPE type = DT_INT32; type <= DT_BFLOAT16; type++) {
        for (OPERATION op = OP_SUM; op <= (is_float(type) ? OP_AVG : OP_BXOR); op++) {
            try_all_reduce(67, type, op);
            try_reduce_scatter(131, type, op);
        }
        try_all_gather(5, type);
        try_broadcast(5, type);
    }
}

static void try_counts(size_t max_count)
{
    for (size_t count = 0; count <= max_count; count = count < 3 ? count + 1 : count * 7 + 1) {
        try_all_reduce(count, DT_DOUBLE, OP_SUM);
        try_all_reduce(count, DT_INT64, user_op);
        try_reduce_scatter(count, DT_INT32, OP_AVG);
        try_reduce_scatter(count / (size_t)size * (size_t)size, DT_INT64, user_op);
        try_reduce_scatter(count, DT_INT64, user_op);
        try_all_gather(count < 3 ? count : count / (size_t)size, DT_FLOAT);
        try_broadcast(count, DT_UINT16);
    }
    OK(pg_group_all_reduce(group, NULL, NULL, 0, DT_INT32, OP_SUM));
}

/* The last is enough for several rounds of group/relay.c. */
static void try_blocks(size_t max_count)
{
    for (size_t count = 0; count <= max_count / (size_t)size; count = count * 11 + 1)
        blocks_try(group, count, size > 5 ? 2 : 6, NULL);
    blocks_try(group, 4 * max_count / (size_t)size, 2, NULL);
}

/* Through the ring API: a reduce-scatter and an all-gather make an allreduce, in place or not. */
static void try_composing(void)
{
    int share = 1000, count = share * size;
    int32_t *input = malloc(3 * (size_t)count * sizeof *input), *whole = input + count;
    int32_t *part = whole + count;

    REQUIRE(input);
    for (int i = 0; i < count; i++)
        input[i] = i + rank;
    OK(pg_reduce_scatter(input, part, count, DT_INT32, OP_SUM, group));
    OK(pg_all_gather(part, whole, share, DT_INT32, group));
    OK(pg_all_reduce(input, part, count, DT_INT32, OP_SUM, group));
    OK(pg_reduce_scatter(input, input, count, DT_INT32, OP_SUM, group));
    OK(pg_all_gather(input, input, share, DT_INT32, group));
    for (int i = 0; i < count; i++)
        REQUIRE(whole[i] == i * size + size * (size - 1) / 2 && input[i] == whole[i] &&
                part[i] == whole[i]);
    free(input);
}

/* Each call takes the last one's result, and the last to finish finds all others done. */
static void try_order(void)
{
    enum { CALLS = 24 };
    pg_request *requests[CALLS];
    uint64_t value = 1, expected = 1;
    OPERATION passing;
    int64_t one = 1;
    int done = 0, bonus = 7;

    for (int i = 0; i < CALLS - 2; i++, expected *= (uint64_t)size)
        OK(pg_group_all_reduce_async(group, &value, &value, 1, DT_UINT64, OP_SUM, &requests[i]));
    OK(pg_op_create(add_with_bonus, &bonus, &passing));
    OK(pg_group_all_reduce_async(group, &one, &one, 1, DT_INT64, passing, &requests[CALLS - 2]));
    OK(pg_op_free(passing));
    OK(pg_group_barrier_async(group, &requests[CALLS - 1]));
    while (!done) {
        OK(pg_request_test(&requests[CALLS - 1], &done));
        usleep(100);
    }
    REQUIRE(value == expected && one == size + 7 * (size - 1));
    for (int i = 0; i < CALLS; i++) {
        OK(pg_request_test(&requests[i], &done));
        REQUIRE(done && !requests[i]);
    }
    /* A blocking call takes its place in the same order. */
    OK(pg_group_all_reduce_async(group, &value, &value, 1, DT_UINT64, OP_SUM, requests));
    OK(pg_group_all_reduce(group, &value, &value, 1, DT_UINT64, OP_SUM));
    REQUIRE(value == expected * (uint64_t)size * (uint64_t)size);
    OK(pg_request_wait(requests));
}

/* Rank 0 stays out of the library until the last rank has its result; before that rank has come,
 * its barrier is not done. */
static void try_progress(void)
{
    enum { COUNT = 100000 };
    static float values[COUNT];
    pg_request *barrier, *request;
    int done;

    for (size_t i = 0; i < COUNT; i++)
        values[i] = 1;
    if (rank == size - 1)
        await_flag("tested");
    OK(pg_group_barrier_async(group, &barrier));
    OK(pg_group_all_reduce_async(group, values, values, COUNT, DT_FLOAT, OP_SUM, &request));
    if (rank == 0) {
        OK(pg_request_test(&barrier, &done));
        REQUIRE(!done);
        raise_flag("tested");
    }
    if (rank == 0 && !getenv("THREADS"))
        await_flag("finished");
    OK(pg_request_wait(&request));
    OK(pg_request_wait(&barrier));
    if (rank == size - 1)
        raise_flag("finished");
    REQUIRE(values[0] == (float)size && values[COUNT - 1] == (float)size);
}

/* Rank 1 gets its message only if rank 0 drives MPI while it waits in the barrier. */
static void try_pending_send(bool is_async)
{
#ifdef WITH_MPI
    enum { COUNT = 1 << 17 };
    static int values[2 * COUNT];
    MPI_Datatype strided;
    MPI_Request request = MPI_REQUEST_NULL;

    MPI_Type_vector(COUNT, 1, 2, MPI_INT, &strided);
    MPI_Type_commit(&strided);
    if (rank == 0)
        MPI_Isend(values, 1, strided, 1, 0, MPI_COMM_WORLD, &request);
    if (rank == 1)
        MPI_Recv(values, 1, strided, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    if (is_async) {
        pg_request *barrier;

        OK(pg_group_barrier_async(group, &barrier));
        usleep(20000); /* so that the worker takes it */
        OK(pg_request_wait(&barrier));
    } else {
        OK(pg_group_barrier(group));
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Type_free(&strided);
#else
    (void)is_async;
#endif
}

static void connect_group(const char *backend)
{
    pg_coord *coord;

    if (getenv("LIST")) {
        or_report(connect_process_group(getenv("LIST"), (void **)&group));
    } else if (getenv("COORD")) {
        const char *given = getenv("RANK");

        or_report(
            pg_coord_init(getenv("COORD"), NULL, given ? atoi(given) : PG_AUTO, PG_AUTO, &coord));
        or_report(pg_group_create(coord, backend, &group));
        OK(pg_coord_finalize(coord));
    } else {
        or_report(pg_init(backend, getenv("METHOD"), PG_AUTO, PG_AUTO));
        group = pg_default_group();
    }
    OK(pg_group_rank(group, &rank));
    OK(pg_group_size(group, &size));
}

int main(int argc, char **argv)
{
    const char *backend, *engine;
    pg_request *last;
    int bonus = 1000, value = 1;
    size_t max_count = argc > 3 ? strtoul(argv[3], NULL, 10) : 400000;

    REQUIRE(argc >= 3);
    begin_program();
    connect_group(argv[1]);
    OK(pg_group_backend(group, &backend));
    OK(pg_group_engine(group, &engine));
    printf("rank %d of %d: %s, %s\n", rank, size, backend, engine);
    REQUIRE(strcmp(engine, argv[2]) == 0);
    OK(pg_op_create(add_with_bonus, &bonus, &user_op));
    try_types_and_ops();
    try_counts(max_count);
    try_blocks(max_count);
    try_composing();
    try_order();
    try_pending_send(false);
    try_pending_send(true);
    if (size > 1)
        try_progress();
    OK(pg_op_free(user_op));
    /* Closing finishes what is under way, and a request outlives its group. */
    OK(pg_group_all_reduce_async(group, &value, &value, 1, DT_INT32, OP_SUM, &last));
    OK(pg_close(group));
    REQUIRE(value == size);
    OK(pg_request_wait(&last));
    return end_program();
}
