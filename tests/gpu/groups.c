/*
 * usage: groups BACKEND ENGINE | groups local | groups BACKEND fault FAULT
 * pg.h on GPU memory: as one rank of a job whose calls must take ENGINE; as one process on all
 * GPUs; or as one rank of a job whose rank 1 meets a fault of the doubles. TEST_HOSTIDS is as in
 * cases.c.
 */
#include "tests/gpu/device.h"

#include <pg.h>

#define REQUIRE(condition) device_check(!(condition), #condition)
#define OK(call) require_ok(call, #call)

static void require_ok(int status, const char *what);

#include "tests/pg/blocks.h"

enum { MAX_GPUS = 16, COUNT = 10007 };
enum form { BLOCKING, ASYNC, STREAM };
enum collective { SUM, AVERAGE, BROADCAST, SCATTER, GATHER, COLLECTIVE_COUNT };

static pg_coord *coord;
static pg_group *group;
/* This process acts as `here` ranks, from `first`. */
static int first, here = 1, size;
static bool is_local;
static void *streams[MAX_GPUS];

static void require_ok(int status, const char *what)
{
    if (status != PG_OK) {
        fprintf(stderr, "WRONG: %s: %s\n", what, pg_last_error());
        exit(1);
    }
}

static double input(int rank, size_t index)
{
    return (double)(index % 97 * 3 + (size_t)rank * (index % 5 + 1));
}

static size_t share_start(int rank)
{
    return (size_t)rank * (COUNT / (size_t)size) + core_min((size_t)rank, COUNT % (size_t)size);
}

static double expected(enum collective collective, size_t index)
{
    double sum = 0;

    if (collective == BROADCAST)
        return input(size - 1, index);
    if (collective == GATHER)
        return input((int)(index / COUNT), index % COUNT);
    for (int rank = 0; rank < size; rank++)
        sum += input(rank, index);
    return collective == SUM ? sum : sum / size;
}

#define CALL(name, ...)                                                       \
    (form == BLOCKING ? pg_group_##name(group, __VA_ARGS__)                   \
     : form == ASYNC  ? pg_group_##name##_async(group, __VA_ARGS__, &request) \
                      : pg_group_##name##_stream(group, __VA_ARGS__, streams[0]))

static void call(enum collective collective, enum form form, const void *send, void *recv)
{
    OPERATION op = collective == SUM ? OP_SUM : OP_AVG;
    pg_request *request = NULL;

    if (collective == BROADCAST)
        OK(CALL(broadcast, recv, COUNT, DT_DOUBLE, size - 1));
    else if (collective == SCATTER)
        OK(CALL(reduce_scatter, send, recv, COUNT, DT_DOUBLE, op));
    else if (collective == GATHER)
        OK(CALL(all_gather, send, recv, COUNT, DT_DOUBLE));
    else
        OK(CALL(all_reduce, send, recv, COUNT, DT_DOUBLE, op));
    OK(pg_request_wait(&request));
}

static void call_gpus(enum collective collective, void *const *on, const void *const *send,
                      void *const *recv)
{
    OPERATION op = collective == SUM ? OP_SUM : OP_AVG;

    if (collective == BROADCAST)
        OK(pg_group_broadcast_gpus(group, recv, COUNT, DT_DOUBLE, size - 1, on));
    else if (collective == SCATTER)
        OK(pg_group_reduce_scatter_gpus(group, send, recv, COUNT, DT_DOUBLE, op, on));
    else if (collective == GATHER)
        OK(pg_group_all_gather_gpus(group, send, recv, COUNT, DT_DOUBLE, on));
    else
        OK(pg_group_all_reduce_gpus(group, send, recv, COUNT, DT_DOUBLE, op, on));
}

static void enter(int index)
{
    if (is_local)
        GPU(gpu_select(index, &index));
}

static void check_result(enum collective collective, bool in_place, int rank, const double *values)
{
    size_t from = collective == SCATTER ? share_start(rank) : 0;
    size_t to = collective == SCATTER ? share_start(rank + 1) : COUNT;

    if (collective == GATHER)
        to *= (size_t)size;
    for (size_t index = from; index < to; index++)
        REQUIRE(values[in_place ? index : index - from] == expected(collective, index));
}

/* The input is still on its way when the call is made. */
static void try_one(enum collective collective, enum form form, bool in_place)
{
    static double values[MAX_GPUS][COUNT], results[MAX_GPUS * COUNT];
    size_t bytes = (size_t)size * sizeof values[0];
    void *send[MAX_GPUS] = {0}, *recv[MAX_GPUS] = {0};

    for (int i = 0; i < here; i++) {
        enter(i);
        recv[i] = device_new(KIND_DEVICE, bytes);
        send[i] = in_place ? recv[i] : device_new(KIND_DEVICE, bytes);
        for (size_t index = 0; index < COUNT; index++)
            values[i][index] = input(first + i, index);
        size_t offset_bytes =
            in_place && collective == GATHER ? (size_t)(first + i) * sizeof values[0] : 0;
        GPU(gpu_runtime->copy((char *)send[i] + offset_bytes, values[i], sizeof values[0],
                              form == STREAM ? streams[i] : NULL));
    }
    if (is_local)
        call_gpus(collective, form == STREAM ? streams : NULL, (const void *const *)send, recv);
    else
        call(collective, form, send[0], recv[0]);
    for (int i = 0; i < here; i++) {
        enter(i);
        if (form == STREAM)
            GPU(gpu_runtime->synchronize(streams[i]));
        device_read(KIND_DEVICE, results, recv[i], bytes);
        check_result(collective, in_place, first + i, results);
    }
    for (int i = 0; i < here; i++) {
        device_delete(KIND_DEVICE, recv[i]);
        if (!in_place)
            device_delete(KIND_DEVICE, send[i]);
    }
}

static void try_all(enum form form)
{
    for (enum collective collective = 0; collective < COLLECTIVE_COUNT; collective++) {
        try_one(collective, form, true);
        if (collective != BROADCAST)
            try_one(collective, form, false);
    }
}

/* Each buffer of each rank has its own kind. */
static enum kind kind_of(uint64_t draw)
{
    return (enum kind)(draw % (KIND_HOST + 1));
}

static char *lend(char *image, size_t bytes, uint64_t draw)
{
    char *copy = device_new(kind_of(draw), bytes);

    device_write(kind_of(draw), copy, image, bytes);
    return copy;
}

static void take_back(char *image, char *copy, size_t bytes, uint64_t draw)
{
    device_read(kind_of(draw), image, copy, bytes);
    device_delete(kind_of(draw), copy);
}

static char *lend_device(char *image, size_t bytes, uint64_t draw)
{
    (void)draw;
    return lend(image, bytes, KIND_DEVICE);
}

static void take_back_device(char *image, char *copy, size_t bytes, uint64_t draw)
{
    (void)draw;
    take_back(image, copy, bytes, KIND_DEVICE);
}

static void try_blocks(const char *engine)
{
    static const struct blocks_memory device = {lend_device, take_back_device};
    static const struct blocks_memory any = {lend, take_back};
    const char *used;

    blocks_try(group, 3, 4, &any);
    blocks_try(group, COUNT, 4, &any);
    blocks_try(group, COUNT, 3, &device);
    OK(pg_group_engine(group, &used));
    REQUIRE(strcmp(used, engine) == 0);
}

static void make_streams(void)
{
    for (int i = 0; i < here; i++) {
        enter(i);
        streams[i] = device_calls->new_stream();
    }
}

/* Rank 0's call must return although no other rank has made its own yet. */
static void try_only_enqueues(void)
{
    char *buffer = device_new(KIND_DEVICE, sizeof(int32_t));
    int32_t value = 2;
    OPERATION op = gpu_runtime->compile ? OP_AVG : OP_MAX; /* without kernels, a mean waits */

    GPU(gpu_copy(buffer, &value, sizeof value));
    /* The first call of a kind may connect NCCL's peers, and load a kernel. */
    OK(pg_group_all_reduce_stream(group, buffer, buffer, 1, DT_INT32, op, streams[0]));
    GPU(gpu_runtime->synchronize(streams[0]));
    if (first != 0)
        OK(pg_coord_barrier(coord));
    OK(pg_group_all_reduce_stream(group, buffer, buffer, 1, DT_INT32, op, streams[0]));
    if (first == 0)
        OK(pg_coord_barrier(coord));
    GPU(gpu_runtime->synchronize(streams[0]));
    GPU(gpu_copy(&value, buffer, sizeof value));
    REQUIRE(value == 2);
    REQUIRE(pg_group_all_reduce_stream(group, &value, &value, 1, DT_INT32, OP_SUM, streams[0]) ==
            PG_ERR_ARGUMENT);
    REQUIRE(pg_group_all_reduce_stream(group, buffer, buffer, 1, DT_INT32, OP_SUM,
                                       device_calls->per_thread_stream) == PG_ERR_ARGUMENT);
    REQUIRE(strstr(pg_last_error(), "StreamPerThread"));
}

static void join(const char *backend)
{
    int local_rank, gpus, gpu, own;

    OK(pg_coord_init(is_local ? "local" : "bootstrap", NULL, PG_AUTO, PG_AUTO, &coord));
    OK(pg_coord_rank(coord, &first));
    OK(pg_coord_size(coord, &size));
    OK(pg_coord_local_rank(coord, &local_rank));
    device_take_host_id(first);
    OK(pg_group_create(coord, backend, &group));
    GPU(gpu_count(&gpus));
    if (strcmp(backend, GPU_BACKEND) != 0) {
        GPU(gpu_select(local_rank, &gpu));
        return;
    }
    OK(pg_group_gpus(group, &gpu, &here));
    REQUIRE(gpu_current(&own));
    REQUIRE(gpu == local_rank % gpus && own == gpu && here == (is_local ? gpus : 1));
}

static void as_rank(const char *backend, const char *engine)
{
    const char *used;

    join(backend);
    make_streams();
    try_all(BLOCKING);
    try_all(ASYNC);
    if (strcmp(backend, GPU_BACKEND) == 0)
        try_all(STREAM);
    OK(pg_group_engine(group, &used));
    REQUIRE(strcmp(used, engine) == 0);
    if (strcmp(backend, GPU_BACKEND) == 0 && strcmp(engine, GPU_BACKEND) == 0)
        try_only_enqueues();
    try_blocks(engine);
}

static void as_local(void)
{
    void *on_host[MAX_GPUS];

    is_local = true;
    join(GPU_BACKEND);
    REQUIRE(pg_backend_check(core_vendor == CORE_AMD ? "nccl" : "rccl") == PG_ERR_UNAVAILABLE);
    REQUIRE(strstr(pg_last_error(), "already set up for"));
    size = here;
    make_streams();
    for (int i = 0; i < here; i++)
        on_host[i] = &on_host[i];
    REQUIRE(pg_group_broadcast_gpus(group, on_host, 1, DT_INT8, 0, NULL) == PG_ERR_ARGUMENT);
    try_all(BLOCKING);
    try_all(STREAM);
}

static void until_a_fault(const char *backend, const char *fault)
{
    join(backend);
    try_one(SUM, BLOCKING, true);

    char *buffer = device_new(KIND_DEVICE, 8);
    if (first == 1)
        setenv("FAKE_FAULT", fault, 1);
    REQUIRE(pg_group_all_reduce(group, buffer, buffer, 1, DT_DOUBLE, OP_SUM) ==
            (first == 1 ? PG_ERR_SYSTEM : PG_ERR_PEER));
    puts(pg_last_error());
}

int main(int argc, char **argv)
{
    if (argc == 4)
        until_a_fault(argv[1], argv[3]);
    else if (argc == 3)
        as_rank(argv[1], argv[2]);
    else
        as_local();
    OK(pg_close(group));
    OK(pg_coord_finalize(coord));
    printf("done as %d of %d\n", here, size);
    return 0;
}
