/* usage: means BACKEND ENGINE | means local. OP_AVG on GPU memory; see groups.c. */
#include "tests/pg/means.h"
#include "tests/gpu/device.h"
#include "tests/pg/check.h"

enum { MAX_GPUS = 16 };
enum form { BLOCKING, ASYNC, STREAM };

/* Where a rank's buffers are. */
struct place {
    enum kind send, recv;
    size_t shift_bytes;
    bool in_place;
};

static pg_group *group;
/* This process acts as `here` ranks, from `first`. */
static int first, here = 1, size;
static bool is_local;
static void *streams[2][MAX_GPUS];

static void enter(int index)
{
    if (is_local)
        GPU(gpu_select(index, &index));
}

static void call(struct mean_case test, bool scatters, enum form form, void **send, void **recv)
{
    DATATYPE type = test.type->datatype;
    pg_request *request = NULL;

    if (is_local)
        OK((scatters ? pg_group_reduce_scatter_gpus
                     : pg_group_all_reduce_gpus)(group, (const void *const *)send, recv, test.count,
                                                 type, OP_AVG, form == STREAM ? streams[0] : NULL));
    else if (form == STREAM)
        OK((scatters ? pg_group_reduce_scatter_stream : pg_group_all_reduce_stream)(
            group, *send, *recv, test.count, type, OP_AVG, streams[0][0]));
    else if (form == ASYNC)
        OK((scatters ? pg_group_reduce_scatter_async : pg_group_all_reduce_async)(
            group, *send, *recv, test.count, type, OP_AVG, &request));
    else
        OK((scatters ? pg_group_reduce_scatter : pg_group_all_reduce)(group, *send, *recv,
                                                                      test.count, type, OP_AVG));
    OK(pg_request_wait(&request));
}

/* The input is still on its way when the call is made. */
static void try_one(struct mean_case test, bool scatters, enum form form, struct place place)
{
    size_t element_bytes = (size_t)test.type->bits / 8, bytes = test.count * element_bytes;
    void *send[MAX_GPUS] = {0}, *recv[MAX_GPUS] = {0};
    char *values = malloc(bytes * (size_t)here);

    for (int i = 0; i < here; i++) {
        enter(i);
        send[i] = device_new(place.send, bytes + 1) + place.shift_bytes;
        recv[i] = place.in_place ? send[i] : device_new(place.recv, bytes + 1) + place.shift_bytes;
        mean_fill(test, first + i, values + (size_t)i * bytes);
        if (form == STREAM)
            GPU(gpu_runtime->copy(send[i], values + (size_t)i * bytes, bytes, streams[0][i]));
        else
            device_write(place.send, send[i], values + (size_t)i * bytes, bytes);
    }
    call(test, scatters, form, send, recv);
    for (int i = 0; i < here; i++) {
        size_t from = 0, count = test.count, rank = (size_t)first + (size_t)i;

        enter(i);
        if (form == STREAM)
            GPU(gpu_runtime->synchronize(streams[0][i]));
        REQUIRE(recv[i]);
        device_read(place.recv, values, recv[i], bytes);
        if (scatters) {
            count = test.count / (size_t)size + (rank < test.count % (size_t)size);
            from = test.count / (size_t)size * rank + core_min(rank, test.count % (size_t)size);
        }
        REQUIRE(mean_all_right(test, size, from, count,
                               values + (place.in_place ? from * element_bytes : 0)));
    }
    for (int i = 0; i < here; i++) {
        device_delete(place.send, (char *)send[i] - place.shift_bytes);
        if (!place.in_place)
            device_delete(place.recv, (char *)recv[i] - place.shift_bytes);
    }
    free(values);
}

static void try_types(enum form form)
{
    for (int type = 0; type < MEAN_TYPE_COUNT; type++)
        for (int scatters = 0; scatters < 2; scatters++) {
            try_one((struct mean_case){&mean_types[type], 10007, EXTREMES}, scatters, form,
                    (struct place){.in_place = type % 2});
            try_one((struct mean_case){&mean_types[type], type < MEAN_FLOAT ? 2 : 29, EXTREMES},
                    scatters, form, (struct place){.in_place = !(type % 2)});
        }
}

static void try_places(void)
{
    static const struct place places[] = {{KIND_HOST, KIND_HOST, 0, false},
                                          {KIND_DEVICE, KIND_DEVICE, 1, false},
                                          {KIND_HOST, KIND_DEVICE, 0, false},
                                          {KIND_DEVICE, KIND_HOST, 0, false}};

    for (size_t turn = 0; turn < 2 * LENGTH(places); turn++)
        try_one((struct mean_case){&mean_types[turn < LENGTH(places) ? MEAN_DOUBLE : 3], 10007,
                                   EXTREMES},
                turn % 2, BLOCKING, places[(turn + (size_t)first) % LENGTH(places)]);
}

/* The later call is waited for first. */
static void try_two_streams(void)
{
    char *buffers[2];

    for (int i = 0; i < 2; i++) {
        buffers[i] = device_new(KIND_DEVICE, sizeof(int32_t));
        GPU(gpu_copy(buffers[i], &(int32_t){INT32_MAX - i}, sizeof(int32_t)));
    }
    for (int i = 0; i < 2; i++)
        OK(pg_group_all_reduce_stream(group, buffers[i], buffers[i], 1, DT_INT32, OP_AVG,
                                      streams[i][0]));
    for (int32_t i = 1, mean; i >= 0; i--) {
        GPU(gpu_runtime->synchronize(streams[i][0]));
        GPU(gpu_copy(&mean, buffers[i], sizeof mean));
        REQUIRE(mean == INT32_MAX - i);
    }
}

static void join(const char *backend)
{
    pg_coord *coord;

    OK(pg_coord_init(is_local ? "local" : "bootstrap", NULL, PG_AUTO, PG_AUTO, &coord));
    OK(pg_coord_rank(coord, &first));
    OK(pg_coord_size(coord, &size));
    GPU(gpu_select(first, &(int){0}));
    OK(pg_group_create(coord, backend, &group));
    OK(pg_coord_finalize(coord));
    if (is_local) {
        OK(pg_group_gpus(group, &first, &here));
        size = here;
    }
    for (int i = 0; i < 2 * here; i++) {
        enter(i / 2);
        streams[i % 2][i / 2] = device_calls->new_stream();
    }
}

int main(int argc, char **argv)
{
    bool has_streams = argc == 2 || strcmp(argv[1], GPU_BACKEND) == 0;
    const char *engine;

    is_local = argc == 2;
    join(is_local ? GPU_BACKEND : argv[1]);
    if (!is_local)
        try_places();
    try_types(has_streams ? STREAM : ASYNC);
    if (has_streams && !is_local)
        try_two_streams();
    try_types(BLOCKING);
    /* Two pieces. */
    try_one((struct mean_case){&mean_types[3], (2 << 20) + 1001, EXTREMES}, true,
            has_streams ? STREAM : BLOCKING, (struct place){.in_place = true});
    OK(pg_group_engine(group, &engine));
    REQUIRE(strcmp(engine, is_local ? GPU_BACKEND : argv[2]) == 0);
    OK(pg_close(group));
    printf("rank %d has the means\n", first);
    return 0;
}
