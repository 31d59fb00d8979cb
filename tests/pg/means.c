/* usage: means BACKEND ENGINE. OP_AVG on host buffers, as one rank of a job. */
#include "tests/pg/means.h"
#include "tests/pg/check.h"

#include <sys/resource.h>

static pg_group *group;
static int rank, size;

static void require_same_bits(const char *result, size_t bytes)
{
    char *first = memcpy(malloc(bytes), result, bytes);

    OK(pg_group_broadcast(group, first, bytes, DT_UINT8, 0));
    REQUIRE(memcmp(first, result, bytes) == 0);
    free(first);
}

static void call(bool scatters, bool is_async, const void *send, void *recv, struct mean_case test)
{
    DATATYPE type = test.type->datatype;
    pg_request *request = NULL;

    if (is_async)
        OK((scatters ? pg_group_reduce_scatter_async : pg_group_all_reduce_async)(
            group, send, recv, test.count, type, OP_AVG, &request));
    else
        OK((scatters ? pg_group_reduce_scatter : pg_group_all_reduce)(group, send, recv, test.count,
                                                                      type, OP_AVG));
    for (int done = 0; !done;)
        OK(pg_request_test(&request, &done));
}

/* Ranks take turns to be in place. The buffers are misaligned. */
static void try_one(struct mean_case test, bool scatters, int turn)
{
    size_t bytes = (size_t)test.type->bits / 8, first = 0, count = test.count;
    bool in_place = (rank + turn) % 2;
    char *memory = calloc(2 * count * bytes + 2, 1), *send = memory + 1;
    char *recv = in_place ? send : send + count * bytes;

    REQUIRE(memory);
    mean_fill(test, rank, send);
    call(scatters, turn / 2 % 2, send, recv, test);
    if (scatters)
        OK(pg_group_share(group, test.count, rank, &first, &count));
    else
        require_same_bits(recv, count * bytes);
    if (!mean_all_right(test, size, first, count, recv + (in_place ? first * bytes : 0))) {
        fprintf(stderr, "wrong mean: type %d, count %zu, values %d, scatters %d, turn %d\n",
                test.type->datatype, test.count, test.values, scatters, turn);
        exit(1);
    }
    REQUIRE(in_place || recv[count * bytes] == 0);
    free(memory);
}

static void try_both(struct mean_case test)
{
    static int turn;

    try_one(test, false, turn);
    try_one(test, true, turn++);
}

static long peak_kib(void)
{
    struct rusage usage;

    REQUIRE(getrusage(RUSAGE_SELF, &usage) == 0);
    return usage.ru_maxrss;
}

/* Its wide form would take 64 MiB. So may a sanitizer. */
static void try_memory(void)
{
    enum { COUNT = 16 << 20 };
    int8_t *values = memset(malloc(COUNT), 100 + rank % 2, COUNT);
    long before_kib = peak_kib();

    OK(pg_group_all_reduce(group, values, values, COUNT, DT_INT8, OP_AVG));
    REQUIRE(values[0] == 100 && memcmp(values, values + 1, COUNT - 1) == 0);
    REQUIRE(getenv("PGTEST_SANITIZE") || peak_kib() - before_kib < 32 << 10);
    free(values);
}

static void try_non_finite(size_t count)
{
    double *values = calloc(count, sizeof *values);

    REQUIRE(values);
    values[0] = rank == 0 ? INFINITY : 1;
    values[1] = rank == 0 ? NAN : 1;
    values[2] = -0.0;
    OK(pg_group_all_reduce(group, values, values, count, DT_DOUBLE, OP_AVG));
    REQUIRE(values[0] == INFINITY && isnan(values[1]) && values[2] == 0 && signbit(values[2]));
    free(values);
}

int main(int argc, char **argv)
{
    const char *engine;

    REQUIRE(argc == 3);
    begin_program();
    or_report(pg_init(argv[1], NULL, PG_AUTO, PG_AUTO));
    group = pg_default_group();
    OK(pg_group_rank(group, &rank));
    OK(pg_group_size(group, &size));
    try_memory();
    for (const struct mean_type *type = mean_types; type < mean_types + MEAN_TYPE_COUNT; type++) {
        try_both((struct mean_case){type, 1, EXTREMES});
        try_both((struct mean_case){type, 30, EXTREMES});
        try_both((struct mean_case){type, 4099, EXTREMES});
    }
    for (int real = MEAN_FLOAT; real <= MEAN_DOUBLE; real++) {
        try_both((struct mean_case){&mean_types[real], 4099, NO_LARGE_VALUE});
        try_both((struct mean_case){&mean_types[real], 4099, LARGE_AT_THE_END});
        try_both((struct mean_case){&mean_types[real], 4096, LARGE_AT_THE_END});
    }
    /* Several pieces. In the last case some shares have nothing left for the last one. */
    try_both((struct mean_case){&mean_types[MEAN_DOUBLE], 600001, EXTREMES});
    try_both(
        (struct mean_case){&mean_types[3], (1 << 17) / (size_t)size * (size_t)size + 1, EXTREMES});
    try_non_finite(3);
    try_non_finite(5000);
    OK(pg_group_engine(group, &engine));
    REQUIRE(strcmp(engine, argv[2]) == 0);
    OK(pg_destroy());
    printf("rank %d has the means\n", rank);
    return end_program();
}
