/*
 * usage: routes ENGINE CASE...
 * Which way a call on GPU memory goes: calls with edges, a CUDA-aware MPI, and an NCCL that fails.
 * ENGINE, which is - for any, TEST_HOSTIDS and TEST_FAULT are as in cases.c. Also:
 *
 *   TEST_AWARE     if set, the MPI passes for CUDA-aware
 *   TEST_IN_PLACE  if set, a_known_kind_fails in place
 *   TEST_COLD      if set, the_gpu_fills_up before NCCL has started
 */
#include "gpu/lane.h"
#include "tests/gpu/trial.h"

#define STOCK "mpi"

#ifdef OPEN_MPI
int MPIX_Query_cuda_support(void)
{
    return getenv("TEST_AWARE") != NULL;
}
#else
/* The first vendor is NVIDIA. */
int MPIX_GPU_query_support(int vendor, int *out_answer)
{
    *out_answer = vendor == 0 && getenv("TEST_AWARE");
    return MPI_SUCCESS;
}
#endif

static const char *engine;
static const int large_count = 9001;

static struct trial large(enum core_coll coll, const char *route)
{
    return (struct trial){coll,    MPI_COMM_WORLD, large_count,    MPI_INT,
                          MPI_SUM, world_size - 1, .engine = route};
}

static void start(void)
{
    device_take_host_id(world_rank);
    GPU(gpu_select(world_rank, &(int){0}));
}

/* A CUDA-aware MPI asks for that. */
static void finish_writing(bool is_before)
{
    if (is_before)
        GPU(gpu_stream_wait(NULL));
}

/* As a communicator's first call, on up to 3 ranks. On 3, an all-to-all has an empty block. */
static void full_from_the_first_call(void)
{
    for (enum core_coll coll = 0; coll < CORE_COLL_COUNT; coll++) {
        struct trial trial = large(coll, engine);

        if (!core_coll_has_edges(coll) || core_coll_has_neighbours(coll) ||
            (world_size > 2 && !core_coll_has_root(coll)))
            continue;
        trial.root = 0;
        PMPI_Comm_dup(MPI_COMM_WORLD, &trial.comm);
        run_trial(&trial);
        MPI_Comm_free(&trial.comm);
    }
}

/* With empty blocks, and ranks that have nothing to do with each other. */
static void any_edges(void)
{
    struct trial trial = large(CORE_ALLREDUCE, engine);

    run_trial(&trial);
    trial.comm = staircase_over(MPI_COMM_WORLD);
    for (int round = 0; round < 4; round++) {
        trial.in_place = round % 2;
        trial.root = round % world_size;
        trial.shift_bytes = (size_t)round;
        trial.kind = round < 2 ? KIND_DEVICE : world_rank % 2 ? KIND_MANAGED : KIND_POOLED;
        for (trial.coll = 0; trial.coll < CORE_COLL_COUNT; trial.coll++)
            if (core_coll_has_edges(trial.coll))
                run_trial(&trial);
    }
    MPI_Comm_free(&trial.comm);
}

/* On any number of ranks, once they know of device buffers. */
static void full_alltoallv(void)
{
    struct trial first = large(CORE_ALLREDUCE, engine);
    int counts[MAX_RANKS], offsets[MAX_RANKS];
    struct image image =
        image_new(KIND_DEVICE, (size_t)(large_count * world_size) * sizeof(int), 0);

    run_trial(&first);
    for (int rank = 0; rank < world_size; rank++) {
        counts[rank] = large_count;
        offsets[rank] = rank * large_count;
        for (int i = offsets[rank]; i < offsets[rank] + large_count; i++) {
            ((int *)image.before)[i] = 16 * world_rank + rank;
            ((int *)image.after)[i] = 16 * rank + world_rank;
        }
    }
    image_upload(KIND_DEVICE, &image);
    MPI_Alltoallv(MPI_IN_PLACE, NULL, NULL, MPI_INT, image.data, counts, offsets, MPI_INT,
                  MPI_COMM_WORLD);
    require_engine(MPI_COMM_WORLD, engine);
    image_check(KIND_DEVICE, &image, 0, 0);
}

/* NCCL needs equal lengths. The rest of a room keeps its values. */
static void more_room_in_a_gather(void)
{
    int room = large_count + 5;
    struct image send = image_new(KIND_DEVICE, (size_t)large_count * sizeof(int), 0);
    struct image recv = image_new(KIND_DEVICE, (size_t)(room * world_size) * sizeof(int), 0);

    for (int i = 0; i < large_count; i++) {
        ((int *)send.before)[i] = ((int *)send.after)[i] = 16 * i + world_rank;
        for (int rank = 0; rank < world_size && world_rank == 0; rank++)
            ((int *)recv.after)[rank * room + i] = 16 * i + rank;
    }
    image_upload(KIND_DEVICE, &send);
    image_upload(KIND_DEVICE, &recv);
    MPI_Gather(send.data, large_count, MPI_INT, recv.data, room, MPI_INT, 0, MPI_COMM_WORLD);
    require_engine(MPI_COMM_WORLD, STAGED);
    image_check(KIND_DEVICE, &recv, 0, 0);
    image_check(KIND_DEVICE, &send, 0, 0);
}

static int early_rank;

/* No other rank enters the call until one has left it. */
static void hold_the_others_back(bool is_before)
{
    if (is_before && gpu_is_started())
        finish_writing(true);
    if (is_before && world_rank != early_rank)
        MPI_Recv(NULL, 0, MPI_INT, early_rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int rank = 0; !is_before && world_rank == early_rank && rank < world_size; rank++)
        if (rank != early_rank)
            MPI_Send(NULL, 0, MPI_INT, rank, 0, MPI_COMM_WORLD);
}

static void run_ahead(enum kind first, enum kind kind)
{
    struct trial trial = large(CORE_ALLREDUCE, NULL);

    trial.kind = first;
    run_trial(&trial);
    trial.kind = kind;
    trial.count = 3;
    trial_hook = hold_the_others_back;
    for (trial.coll = 0; trial.coll < CORE_COLL_COUNT; trial.coll++) {
        early_rank = core_coll_is_from_root(trial.coll) ? trial.root : 0;
        if (core_coll_has_edges(trial.coll) && core_coll_has_root(trial.coll))
            run_trial(&trial);
    }
    trial_hook = NULL;
}

static void host_senders_run_ahead(void)
{
    run_ahead(KIND_HOST, KIND_HOST);
}

static void device_senders_run_ahead(void)
{
    run_ahead(KIND_DEVICE, KIND_DEVICE);
}

/* Any MPI can run a program whose buffers are managed. */
static void senders_run_ahead_after_managed(void)
{
    run_ahead(KIND_MANAGED, KIND_HOST);
}

/* On 3 ranks in a line, whose ends are not neighbours. */
static void a_late_rank_holds_up_only_its_readers(void)
{
    int sent[] = {world_rank, world_rank}, got[] = {-1, -1};
    MPI_Comm line;

    MPI_Cart_create(MPI_COMM_WORLD, 1, &world_size, (int[]){0}, 0, &line);
    if (world_rank == 2)
        MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Neighbor_alltoall(sent, 1, MPI_INT, got, 1, MPI_INT, line);
    if (world_rank == 0)
        MPI_Send(NULL, 0, MPI_INT, 2, 0, MPI_COMM_WORLD);
    REQUIRE(got[0] == world_rank - 1 && got[1] == (world_rank < 2 ? world_rank + 1 : -1));
    MPI_Comm_free(&line);
}

/* The standard forbids these orders, but MPIs run them. */
static void calls_in_two_orders(void)
{
    int value = world_rank;
    MPI_Request request;
    MPI_Comm copy;

    if (world_rank == 0)
        MPI_Bcast(&value, 1, MPI_INT, 0, MPI_COMM_WORLD);
    MPI_Comm_dup(MPI_COMM_WORLD, &copy);
    if (world_rank != 0)
        MPI_Bcast(&value, 1, MPI_INT, 0, MPI_COMM_WORLD);
    REQUIRE_EQUAL(value, 0);
    MPI_Comm_free(&copy);

    value = world_rank + 1;
    if (world_rank == 0)
        MPI_Ibcast(&value, 1, MPI_INT, 0, MPI_COMM_WORLD, &request);
    MPI_Barrier(MPI_COMM_WORLD);
    if (world_rank != 0)
        MPI_Ibcast(&value, 1, MPI_INT, 0, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    REQUIRE_EQUAL(value, 1);
}

/* Rank 0 comes first, so the kind of its buffer decides. */
static void requests_follow_the_first_rank(void)
{
    for (int round = 0; round < 2; round++) {
        enum kind kind = (world_rank == 0) == (round == 0) ? KIND_DEVICE : KIND_HOST;
        struct image image = image_new(kind, sizeof(int), 0);
        MPI_Request request;

        *(int *)image.before = world_rank + 1;
        *(int *)image.after = 1;
        image_upload(kind, &image);
        early_rank = 0;
        hold_the_others_back(true);
        MPI_Ibcast(image.data, 1, MPI_INT, 0, MPI_COMM_WORLD, &request);
        hold_the_others_back(false);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        require_engine(MPI_COMM_WORLD, round == 0 ? STOCK : kind == KIND_HOST ? "shm" : STAGED);
        image_check(kind, &image, 0, 0);
    }
}

/* Where no GPU route opens. The nine first collectives wait for the default stream even so. */
static void left_to_mpi(void)
{
#ifdef OPEN_MPI
    const char *reducer = STAGED;
#else
    const char *reducer = STOCK;
#endif
    struct trial trial = large(CORE_ALLTOALL, STOCK);

    run_trial(&trial);
    trial.comm = staircase_over(MPI_COMM_WORLD);
    for (int round = 0; round < 2; round++)
        for (trial.coll = 0; trial.coll < CORE_COLL_COUNT; trial.coll++) {
            bool is_staged = core_coll_scans(trial.coll) || round == 1;

            trial.count = round ? 3 : large_count;
            trial.engine = !core_coll_reduces(trial.coll) ? STOCK : is_staged ? STAGED : reducer;
            trial_hook = core_coll_has_edges(trial.coll) ? finish_writing : NULL;
#ifndef OPEN_MPI
            /* MPICH 4.0 loses blocks where a rank has more neighbours one way. */
            if (trial.coll == CORE_NEIGHBOR_ALLTOALLW)
                continue;
#endif
            if (core_coll_has_data(trial.coll))
                run_trial(&trial);
        }
    trial_hook = NULL;
    MPI_Comm_free(&trial.comm);
    trial = large(CORE_ALLTOALL, "shm");
    trial.kind = KIND_HOST;
    run_trial(&trial);
}

/* On 3 ranks or more, with no call on GPU memory before. */
static void sparse_left_to_mpi(void)
{
    struct trial trial = large(CORE_NEIGHBOR_ALLTOALL, STOCK);

    trial.comm = staircase_over(MPI_COMM_WORLD);
    trial_hook = finish_writing;
    run_trial(&trial);
    trial_hook = NULL;
    MPI_Comm_free(&trial.comm);
}

static void plant_fault(bool is_before)
{
    const char *fault = getenv("TEST_FAULT");

    REQUIRE(fault && strchr(fault, ':'));
    if (*fault == '*' || strtol(fault, NULL, 10) == world_rank)
        setenv("FAKE_FAULT", is_before ? strchr(fault, ':') + 1 : "", 1);
}

static void fails_after(struct trial first, struct trial failing)
{
    MPI_Comm_dup(MPI_COMM_WORLD, &first.comm);
    run_trial(&first);
    failing.comm = first.comm;
    trial_hook = plant_fault;
    run_trial(&failing);
    trial_hook = NULL;
    run_trial(&failing);
    MPI_Comm_free(&first.comm);
}

/* NCCL has passed its proof, and other ranks launch. */
static void new_kinds_fail(void)
{
    struct trial first = large(CORE_ALLREDUCE, engine), failing = large(CORE_ALLREDUCE, STAGED);

    failing.in_place = true;
    failing.root = 1;
    for (; failing.coll <= CORE_SCATTERV; failing.coll++)
        if (core_coll_has_data(failing.coll))
            fails_after(first, failing);
}

static void a_known_kind_fails(void)
{
    struct trial first = large(CORE_ALLREDUCE, engine), failing = large(CORE_ALLREDUCE, STAGED);

    first.in_place = failing.in_place = getenv("TEST_IN_PLACE");
    fails_after(first, failing);
}

/* A real fault: rank 1 takes all that is left of the GPU. Either route may run the calls. */
static void the_gpu_fills_up(void)
{
    struct trial trial = large(CORE_ALLREDUCE, engine);
    size_t bytes = (size_t)large_count * sizeof(int) * (size_t)world_size;
    struct image image = image_new(KIND_DEVICE, bytes, 0);

    if (!getenv("TEST_COLD"))
        run_trial(&trial);
    for (size_t i = 0; i < bytes / sizeof(int); i++) {
        ((int *)image.before)[i] = world_rank;
        ((int *)image.after)[i] = (int)(i / (size_t)large_count) * world_size;
    }
    image_upload(KIND_DEVICE, &image);
    GPU(gpu_stream_wait(NULL));
    PMPI_Barrier(MPI_COMM_WORLD);
    for (size_t hog = CORE_GIB; world_rank == 1 && hog >= CORE_MIB;)
        hog /= gpu_alloc(hog, &(void *){0}) == CORE_OK ? 1 : 2;
    PMPI_Barrier(MPI_COMM_WORLD);
    MPI_Alltoall(MPI_IN_PLACE, 0, MPI_INT, image.data, large_count, MPI_INT, MPI_COMM_WORLD);
    MPI_Allreduce(MPI_IN_PLACE, image.data, large_count * world_size, MPI_INT, MPI_SUM,
                  MPI_COMM_WORLD);
    image_check(KIND_DEVICE, &image, 0, 0);
}

static size_t free_bytes(void)
{
    int (*ask)(size_t *, size_t *) = device_function("cuMemGetInfo_v2");
    size_t bytes, all_bytes;

    PMPI_Barrier(MPI_COMM_WORLD);
    GPU(ask(&bytes, &all_bytes));
    PMPI_Barrier(MPI_COMM_WORLD);
    return bytes;
}

/* On two ranks of one GPU, with PGSHIM_IPC_MAX=8M. Each communicator's buffer is freed after its
 * one call, and the next has the same address. The last is too large to stay mapped. */
static void freed_memory_returns(void)
{
    enum { COMMS = 6 };
    struct trial trial = large(CORE_BCAST, engine);
    MPI_Comm comms[COMMS + 1];

    /* The driver takes memory of its own for the first use of each stream. */
    for (int i = 0; i <= COMMS; i++) {
        MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]);
        trial.comm = comms[i];
        run_trial(&trial);
    }
    for (int i = 0; i <= COMMS; i++)
        MPI_Comm_free(&comms[i]);

    size_t before = free_bytes(), after = 0;
    for (int i = 0; i <= COMMS; i++) {
        MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]);
        trial.comm = comms[i];
        trial.count = (i < COMMS ? 3 : 12) << 18;
        run_trial(&trial);
        REQUIRE(i < COMMS || free_bytes() >= after);
        after = free_bytes();
        REQUIRE_THAT(after + 8 * CORE_MIB >= before, "%zu bytes are held", before - after);
    }
    REQUIRE(world_rank != 0 || after < before);
    for (int i = 0; i <= COMMS; i++)
        MPI_Comm_free(&comms[i]);
    REQUIRE(free_bytes() >= before);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {CASE(start),
                                             CASE(full_from_the_first_call),
                                             CASE(any_edges),
                                             CASE(full_alltoallv),
                                             CASE(senders_run_ahead_after_managed),
                                             CASE(a_late_rank_holds_up_only_its_readers),
                                             CASE(calls_in_two_orders),
                                             CASE(requests_follow_the_first_rank),
                                             CASE(more_room_in_a_gather),
                                             CASE(host_senders_run_ahead),
                                             CASE(device_senders_run_ahead),
                                             CASE(left_to_mpi),
                                             CASE(sparse_left_to_mpi),
                                             CASE(new_kinds_fail),
                                             CASE(a_known_kind_fails),
                                             CASE(the_gpu_fills_up),
                                             CASE(freed_memory_returns),
                                             {0}};

    REQUIRE(argc > 2);
    engine = strcmp(argv[1], "-") == 0 ? NULL : argv[1];
    return run_cases(cases, argv + 2, MPI_THREAD_SINGLE);
}
