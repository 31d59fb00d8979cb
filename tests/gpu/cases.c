/*
 * usage: cases ENGINE CASE...
 * Collectives on GPU memory. ENGINE is the route that a large call must take. A rank uses the GPU
 * of its rank on its host, modulo their number. The environment may hold:
 *
 *   TEST_COUNT         elements in a large call
 *   TEST_VISIBLE       if set, each rank sees its own GPU alone, as device 0
 *   TEST_HOSTIDS       how many NCCL_HOSTIDs to deal out, so that one GPU counts as that many
 *   TEST_MAY_BE_STOCK  if set, a CUDA-aware MPI may take any call
 *   TEST_FAULT         RANK:NAME, a fault of the doubles; or RANK:interface, a real one
 */
#include "tests/gpu/trial.h"

#include <pthread.h>

static const char *engine;
static int large_count = 9001;

static int number(const char *text)
{
    return text ? (int)strtol(text, NULL, 10) : 0;
}

static void set_number(const char *variable, int value)
{
    char text[16];

    snprintf(text, sizeof text, "%d", value);
    setenv(variable, text, 1);
}

static int local_rank(void)
{
    static int rank = -1;
    MPI_Comm host;

    if (rank < 0) {
        PMPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
        rank = rank_in(host);
        PMPI_Comm_free(&host);
    }
    return rank;
}

static void start_cuda(void)
{
    int rank = local_rank(), gpu;

    if (getenv("TEST_VISIBLE"))
        set_number("CUDA_VISIBLE_DEVICES", rank);
    device_take_host_id(world_rank);
    GPU(gpu_select(rank, &gpu));
}

static struct trial large(enum core_coll coll, const char *route)
{
    return (struct trial){coll,    MPI_COMM_WORLD, large_count,    MPI_FLOAT,
                          MPI_SUM, world_size - 1, .engine = route};
}

static bool has_edges_or_scans(enum core_coll coll)
{
    return core_coll_has_edges(coll) || core_coll_scans(coll);
}

static void each_collective(struct trial trial)
{
    for (trial.coll = 0; trial.coll < CORE_COLL_COUNT; trial.coll++)
        if (core_coll_has_data(trial.coll) && !has_edges_or_scans(trial.coll))
            run_trial(&trial);
}

/* On a staircase. */
static void each_staged_collective(struct trial trial)
{
    const char *staged = trial.engine;
    bool fits = !trial.has_gaps && trial.count == large_count;

    for (trial.coll = 0; trial.coll < CORE_COLL_COUNT; trial.coll++) {
        /* routes.c checks which of those take a GPU route. */
        trial.engine = fits && core_coll_has_edges(trial.coll) ? NULL : staged;
        if (has_edges_or_scans(trial.coll) && (core_coll_has_edges(trial.coll) || !trial.has_gaps))
            run_trial(&trial);
    }
}

static void each_reduction(struct trial trial)
{
    for (trial.coll = 0; trial.coll < CORE_COLL_COUNT; trial.coll++) {
#ifndef OPEN_MPI
        /* MPICH 4.0 overruns its own memory there, with an op that does not commute. */
        if (trial.has_gaps && core_coll_scatters(trial.coll))
            continue;
#endif
        if (core_coll_reduces(trial.coll))
            run_trial(&trial);
    }
}

/* The first case of most runs. */
static void start(void)
{
    start_cuda();
}

static void every_collective(void)
{
    struct trial trial = large(CORE_ALLREDUCE, engine);

    each_collective(trial);
    trial.in_place = true;
    trial.root = 0;
    trial.shift_bytes = 4;
    each_collective(trial);
}

/* MPI asks for all or none in most of these, but programs do it and MPIs accept it. */
static void some_in_place(void)
{
    struct trial trial = large(CORE_ALLREDUCE, engine);

    trial.in_place = world_rank % 2;
    trial.root = world_size / 2;
    each_collective(trial);
}

static void every_reduction(void)
{
    const MPI_Datatype types[] = {MPI_INT8_T, MPI_UINT8_T,       MPI_INT,   MPI_UNSIGNED,
                                  MPI_LONG,   MPI_UNSIGNED_LONG, MPI_FLOAT, MPI_DOUBLE};
    const MPI_Op ops[] = {MPI_SUM, MPI_PROD, MPI_MIN, MPI_MAX};
    struct trial trial = large(CORE_ALLREDUCE, engine);

    for (size_t i = 0; i < CORE_LENGTH(types) * CORE_LENGTH(ops); i++) {
        trial.type = types[i / CORE_LENGTH(ops)];
        trial.op = ops[i % CORE_LENGTH(ops)];
        trial.count = large_count * 4 / (int)type_bytes(trial.type);
        run_trial(&trial);
    }
    trial.type = MPI_C_DOUBLE_COMPLEX;
    trial.op = MPI_SUM;
    run_trial(&trial);
}

static void small_calls(void)
{
    struct trial trial = large(CORE_ALLREDUCE, NULL);

    trial.count = 3;
    each_collective(trial);
    trial.engine = getenv("TEST_SMALL_ENGINE") ? getenv("TEST_SMALL_ENGINE") : STAGED;
    run_trial(&trial);
}

static void memory_kinds(void)
{
    struct trial trial = large(CORE_ALLREDUCE, engine);

    for (int turn = 0; turn < 2; turn++) {
        trial.kind = (world_rank + turn) % 2 ? KIND_MANAGED : KIND_POOLED;
        trial.in_place = turn;
        each_collective(trial);
    }
    trial.kind = KIND_PINNED;
    trial.engine = NULL;
    each_collective(trial);
}

static void mixed_with_host(void)
{
    struct trial trial = large(CORE_ALLREDUCE, STAGED);

    for (int turn = 0; turn < 2; turn++) {
        trial.kind = world_rank % 2 == turn ? KIND_HOST : KIND_DEVICE;
        trial.engine = trial.kind == KIND_HOST ? NULL : STAGED;
        trial.in_place = turn;
        each_collective(trial);
    }
}

static void what_nccl_lacks(void)
{
    struct trial trial = large(CORE_ALLREDUCE, STAGED);

    trial.type = MPI_SHORT;
    run_trial(&trial);
    trial.type = MPI_INT;
    trial.op = MPI_BXOR;
    each_reduction(trial);
    trial = large(CORE_ALLREDUCE, STAGED);
    trial.shift_bytes = world_rank == 0;
    run_trial(&trial);
}

/* The first round has every buffer on a GPU. Then some ranks have none there, and then each has one
 * side on the host. */
static void each_placement(struct trial trial, void (*run)(struct trial))
{
    for (int round = 0; round < 6; round++) {
        trial.in_place = round % 2;
        trial.has_gaps = round == 1 || round == 2 || round == 4;
        trial.root = round % world_size;
        trial.count = round == 3 ? 3 : large_count;
        trial.kind = round / 2 == 1 && (world_rank + round) % 2 ? KIND_HOST : KIND_DEVICE;
        trial.engine = trial.kind == KIND_HOST ? NULL : STAGED;
        trial.on_host = round < 4 ? NEITHER_SIDE : world_rank % 2 ? SEND_SIDE : RECV_SIDE;
        run(trial);
    }
}

static void staged_collectives(void)
{
    struct trial trial = large(CORE_SCAN, STAGED);

    trial.type = MPI_INT;
    trial.comm = staircase_over(MPI_COMM_WORLD);
    each_placement(trial, each_staged_collective);
    MPI_Comm_free(&trial.comm);
}

static void add_ints(void *in, void *in_out, int *count, MPI_Datatype *type)
{
    int stride = *type == MPI_INT ? 1 : 2;

    for (int i = 0; i < *count * stride; i += stride)
        ((int *)in_out)[i] += ((int *)in)[i];
}

static void compose_ints(void *in, void *in_out, int *count, MPI_Datatype *type)
{
    int stride = *type == MPI_INT ? 1 : 2;

    for (int i = 0; i < *count * stride; i += stride)
        ((int *)in_out)[i] = (int)compose(((int *)in)[i], ((int *)in_out)[i]);
}

static void users_ops(void)
{
    struct trial trial = large(CORE_ALLREDUCE, STAGED);

    trial.type = MPI_INT;
    MPI_Op_create(add_ints, 1, &trial.op);
    each_reduction(trial);
    MPI_Op_free(&trial.op);
    MPI_Op_create(compose_ints, 0, &trial.op);
    trial.composes = true;
    each_placement(trial, each_reduction);
    MPI_Op_free(&trial.op);
}

static void fresh_communicator(void)
{
    struct trial trial = large(CORE_ALLREDUCE, NULL);

    MPI_Comm_dup(MPI_COMM_WORLD, &trial.comm);
    each_collective(trial);
    MPI_Comm_free(&trial.comm);
}

/* Gives each block an allocation of its own, in which it lies at MPI_BOTTOM plus its address. */
static void allocate_blocks(struct side *side, const enum kind *kinds, struct image *out_images)
{
    side->buffer = side->is_in_place ? MPI_IN_PLACE : MPI_BOTTOM;
    for (int block = 0; block < side->blocks; block++) {
        out_images[block] =
            image_new(kinds[block], 2 * sizeof(int) * (size_t)side->counts[block], 0);
        MPI_Get_address(out_images[block].data, &side->addresses[block]);
    }
}

/* An int cannot hold an address, so in an Alltoallw the types do. */
static void put_addresses_in_types(struct side *side)
{
    for (int block = 0; block < side->blocks; block++) {
        MPI_Datatype element = side->types[block];

        MPI_Type_create_struct(1, &side->counts[block], &side->addresses[block], &element,
                               &side->types[block]);
        MPI_Type_commit(&side->types[block]);
        side->counts[block] = 1;
        side->displacements[block] = 0;
    }
}

static void finish_blocks(struct side *side, const enum kind *kinds, struct image *images,
                          bool owns_types)
{
    for (int block = 0; block < side->blocks; block++) {
        image_check(kinds[block], &images[block], 0, 0);
        if (owns_types)
            MPI_Type_free(&side->types[block]);
    }
}

static void separate_round(const struct exchange *exchange, bool has_host_blocks)
{
    bool owns_types = exchange->coll == CORE_ALLTOALLW;
    struct image sends[MAX_RANKS], recvs[MAX_RANKS];
    enum kind kinds[MAX_RANKS];
    struct side out, in;

    DOING("%s of separate blocks, in place %d, some on the host %d",
          core_coll_names[exchange->coll], exchange->in_place, has_host_blocks);
    for (int block = 0; block < MAX_RANKS; block++)
        kinds[block] = has_host_blocks && block % 2 ? KIND_HOST : KIND_DEVICE;
    find_sides(exchange, &out, &in);
    allocate_blocks(&out, kinds, sends);
    allocate_blocks(&in, kinds, recvs);
    for (int block = 0; block < out.blocks; block++) {
        write_between(exchange, &out, block, world_rank, out.peers[block], sends[block].before);
        write_between(exchange, &out, block, world_rank, out.peers[block], sends[block].after);
        image_upload(kinds[block], &sends[block]);
    }
    for (int block = 0; block < in.blocks; block++) {
        write_between(exchange, &in, block, in.peers[block], world_rank, recvs[block].after);
        if (starts_in_room(exchange, &out, block))
            write_between(exchange, &in, block, world_rank, block, recvs[block].before);
        image_upload(kinds[block], &recvs[block]);
    }
    if (owns_types) {
        put_addresses_in_types(&out);
        put_addresses_in_types(&in);
    }
    SUCCEEDS(call_exchange(exchange, &out, &in));
    require_engine(exchange->comm, STAGED);
    finish_blocks(&in, kinds, recvs, owns_types);
    finish_blocks(&out, kinds, sends, owns_types);
}

/* As a halo exchange has them, with a buffer for each face. */
static void separate_blocks(void)
{
    struct exchange exchange = {
        .comm = staircase_over(MPI_COMM_WORLD), .count = large_count, .has_gaps = true};

    for (int round = 0; round < 6; round++) {
        exchange.coll = round < 2 ? CORE_NEIGHBOR_ALLTOALLW : CORE_ALLTOALLW;
        exchange.in_place = round >= 4;
        exchange.salt = round;
        separate_round(&exchange, round % 2);
    }
    MPI_Comm_free(&exchange.comm);
}

/* Rank 0 on one side, and all the others opposite. */
static void intercommunicator(void)
{
    int others = world_size - 1, is_first = world_rank == 0;
    struct image one = image_new(KIND_DEVICE, sizeof(int), 0);
    struct image all = image_new(KIND_DEVICE, (size_t)others * sizeof(int), 0);
    MPI_Comm side, inter;

    PMPI_Comm_split(MPI_COMM_WORLD, is_first, 0, &side);
    PMPI_Intercomm_create(side, 0, MPI_COMM_WORLD, is_first, 0, &inter);
    *(int *)one.before = world_rank + 1;
    *(int *)one.after = is_first ? others * (others + 3) / 2 : world_rank + 1;
    for (int i = 0; i < (is_first ? others : 1); i++)
        ((int *)all.after)[i] = is_first ? i + 2 : 1;
    image_upload(KIND_DEVICE, &one);
    image_upload(KIND_DEVICE, &all);
    MPI_Allgather(one.data, 1, MPI_INT, all.data, 1, MPI_INT, inter);
    /* MPICH 4.0 rejects NULL for the buffer that the root does not use. */
    MPI_Reduce(is_first ? all.data : one.data, is_first ? one.data : NULL, 1, MPI_INT, MPI_SUM,
               is_first ? MPI_ROOT : 0, inter);
    image_check(KIND_DEVICE, &one, 0, 0);
    image_check(KIND_DEVICE, &all, 0, 0);

    struct trial trial = {.comm = inter, .count = 3, .engine = STAGED};
    trial.root = is_first ? 0 : rank_in(side) == 0 ? MPI_ROOT : MPI_PROC_NULL;
    for (trial.coll = 0; trial.coll < CORE_COLL_COUNT; trial.coll++)
        if (core_coll_has_edges(trial.coll) && !core_coll_has_neighbours(trial.coll))
            run_trial(&trial);
    MPI_Comm_free(&inter);
    MPI_Comm_free(&side);
}

static void alone(void)
{
    struct trial trial = large(CORE_ALLREDUCE, NULL);

    trial.comm = staircase_over(MPI_COMM_SELF);
    trial.root = 0;
    for (int turn = 0; turn < 2; turn++) {
        trial.in_place = turn;
        each_collective(trial);
        each_staged_collective(trial);
    }
    MPI_Comm_free(&trial.comm);
}

/* Odd ranks hold each element in every other place, and odd rounds name it from MPI_BOTTOM. */
static void derived_round(MPI_Comm comm, int round)
{
    int count = large_count, stride = 1 + world_rank % 2, root = round / 2 % world_size;
    size_t bytes = (size_t)(count * stride) * sizeof(int);
    struct image one = image_new(KIND_DEVICE, bytes, 0);
    struct image all = image_new(KIND_DEVICE, bytes * (size_t)world_size, 0);
    MPI_Datatype column, spaced, absolute;
    MPI_Aint address;

    for (int i = 0; i < count; i++) {
        ((int *)one.before)[i * stride] = world_rank == root ? i + round : -1;
        ((int *)one.after)[i * stride] = i + round;
        for (int rank = 0; rank < world_size; rank++)
            ((int *)all.after)[(rank * count + i) * stride] = i + round;
    }
    MPI_Type_vector(count, 1, stride, MPI_INT, &column);
    MPI_Type_create_resized(column, 0, (MPI_Aint)bytes, &spaced);
    MPI_Get_address(one.data, &address);
    MPI_Type_create_struct(1, &(int){1}, &address, &column, &absolute);
    MPI_Type_commit(&spaced);
    MPI_Type_commit(&absolute);
    image_upload(KIND_DEVICE, &one);
    image_upload(KIND_DEVICE, &all);
    MPI_Bcast(round % 2 ? MPI_BOTTOM : one.data, 1, round % 2 ? absolute : spaced, root, comm);
    MPI_Allgather(one.data, 1, spaced, all.data, 1, spaced, comm);
    image_check(KIND_DEVICE, &one, 0, 0);
    image_check(KIND_DEVICE, &all, 0, 0);
    MPI_Type_free(&absolute);
    MPI_Type_free(&spaced);
    MPI_Type_free(&column);
}

static void derived_types(void)
{
    MPI_Comm fresh;

    MPI_Comm_dup(MPI_COMM_WORLD, &fresh);
    for (int round = 0; round < 4; round++) {
        derived_round(MPI_COMM_WORLD, round);
        derived_round(fresh, round);
    }
    MPI_Comm_free(&fresh);
}

/* The rest of a receiver's buffer keeps its values, whether its type has gaps or not. */
static void bcast_from_a_shorter_root(void)
{
    for (int round = 0; round < 8; round++) {
        int count = round % 2 ? large_count : 3, room = world_rank ? count + large_count : count;
        int stride = world_rank && round & 2 ? 2 : 1;
        enum kind kind = world_rank == 0 && round & 4 ? KIND_HOST : KIND_DEVICE;
        struct image image = image_new(kind, (size_t)(room * stride) * sizeof(int), 0);
        MPI_Datatype type;

        for (int i = 0; i < count; i++) {
            ((int *)image.before)[i * stride] = world_rank ? -1 : i + round;
            ((int *)image.after)[i * stride] = i + round;
        }
        MPI_Type_vector(room, 1, stride, MPI_INT, &type);
        MPI_Type_commit(&type);
        image_upload(kind, &image);
        MPI_Bcast(image.data, 1, type, 0, MPI_COMM_WORLD);
        image_check(kind, &image, 0, 0);
        MPI_Type_free(&type);
    }
}

/* Rank 1 leaves more room than is sent, while the others' buffers would suit a GPU route. */
static void more_room_on_one_rank(void)
{
    for (int round = 0; round < 4; round++) {
        int count = round % 2 ? large_count : 3, room = count + (world_rank == 1) * large_count;
        struct image send = image_new(KIND_DEVICE, (size_t)(count * world_size) * sizeof(int), 0);
        struct image recv = image_new(KIND_DEVICE, (size_t)(room * world_size) * sizeof(int), 0);

        for (int i = 0; i < count * world_size; i++) {
            ((int *)send.before)[i] = ((int *)send.after)[i] = i % count * 16 + world_rank;
            ((int *)recv.after)[i / count * room + i % count] = i % count * 16 + i / count;
        }
        image_upload(KIND_DEVICE, &send);
        image_upload(KIND_DEVICE, &recv);
        (round & 2 ? MPI_Alltoall : MPI_Allgather)(send.data, count, MPI_INT, recv.data, room,
                                                   MPI_INT, MPI_COMM_WORLD);
        require_engine(MPI_COMM_WORLD, STAGED);
        image_check(KIND_DEVICE, &recv, 0, 0);
        image_check(KIND_DEVICE, &send, 0, 0);
    }
}

/* Rank 0 has not started CUDA, and its data has gaps, so it packs as the engine goes. */
static void scattered_beside_devices(void)
{
    int stride = world_rank ? 1 : 2;
    enum kind kind = world_rank ? KIND_DEVICE : KIND_HOST;
    MPI_Datatype type;

    if (local_rank() != 0)
        start_cuda();
    MPI_Type_vector(large_count, 1, stride, MPI_INT, &type);
    MPI_Type_commit(&type);
    for (int root = 0; root < world_size; root++) {
        struct image image = image_new(kind, (size_t)(large_count * stride) * sizeof(int), 0);

        for (int i = 0; i < large_count; i++) {
            ((int *)image.before)[i * stride] = world_rank == root ? i : -1;
            ((int *)image.after)[i * stride] = i;
        }
        image_upload(kind, &image);
        MPI_Bcast(image.data, 1, type, root, MPI_COMM_WORLD);
        require_engine(MPI_COMM_WORLD, world_rank ? STAGED : "shm");
        image_check(kind, &image, 0, 0);
    }
    MPI_Type_free(&type);
}

static void pairs_with_holes(void)
{
    struct pair {
        double value;
        int index;
    };
    enum { PAIRS = 100 };
    struct image image = image_new(KIND_DEVICE, PAIRS * sizeof(struct pair), 0);

    for (int i = 0; i < PAIRS; i++) {
        struct pair *mine = (struct pair *)image.before + i, *best = (struct pair *)image.after + i;

        mine->value = i % world_size == world_rank ? -i : 1;
        mine->index = world_rank;
        best->value = -i;
        best->index = i % world_size;
    }
    image_upload(KIND_DEVICE, &image);
    MPI_Allreduce(MPI_IN_PLACE, image.data, PAIRS, MPI_DOUBLE_INT, MPI_MINLOC, MPI_COMM_WORLD);
    require_engine(MPI_COMM_WORLD, STAGED);
    image_check(KIND_DEVICE, &image, 0, 0);
}

static void without_a_current_context(void)
{
    struct trial trial = large(CORE_ALLREDUCE, engine);

    trial_hook = device_calls->step_away;
    run_trial(&trial);
    trial.coll = CORE_BCAST;
    trial.count = 1;
    trial.engine = NULL;
    run_trial(&trial);
    trial_hook = NULL;
}

/* Enough of them, small and large, that votes become rare. */
static void host_calls(void)
{
    struct trial trial = large(CORE_ALLREDUCE, NULL);

    trial.kind = KIND_HOST;
    for (int i = 0; i < 200; i++) {
        trial.count = i % 2 ? 3 : large_count;
        run_trial(&trial);
    }
}

/* However rare votes are, a call of 8 MiB has one. */
static void huge_call(void)
{
    struct trial trial = large(CORE_ALLREDUCE, engine);

    trial.count = 2 << 20;
    run_trial(&trial);
}

/* Also shows that the shim neither loads nor starts the runtime. */
static void late_start(void)
{
    struct trial trial = large(CORE_ALLREDUCE, NULL);
    bool was_loaded = device_calls->open(RTLD_NOLOAD);
    int calls = 0;

    trial.kind = KIND_HOST;
    host_calls();
    REQUIRE(was_loaded || !device_calls->open(RTLD_NOLOAD));
    REQUIRE(device_calls->open(0));
    run_trial(&trial);
    REQUIRE(was_loaded || !device_calls->has_started());

    start_cuda();
    trial.kind = KIND_DEVICE;
    do
        run_trial(&trial);
    while (strcmp(last_engine(MPI_COMM_WORLD), engine) != 0 && ++calls < 62);
    trial.engine = engine;
    run_trial(&trial);
}

/* Two communicators lend the same buffers, which come and go. */
static void two_communicators(void)
{
    struct trial trials[] = {large(CORE_ALLREDUCE, engine), large(CORE_ALLREDUCE, engine)};

    MPI_Comm_dup(MPI_COMM_WORLD, &trials[1].comm);
    for (int i = 0; i < 12; i++) {
        trials[i % 2].count = large_count * (1 + i % 3);
        run_trial(&trials[i % 2]);
    }
    MPI_Comm_free(&trials[1].comm);
    run_trial(&trials[0]);
}

static void *run_thread(void *comm)
{
    struct trial trial = large(CORE_ALLREDUCE, engine);
    int gpu;

    GPU(gpu_select(local_rank(), &gpu));
    trial.comm = *(MPI_Comm *)comm;
    for (int i = 0; i < 20; i++)
        run_trial(&trial);
    return NULL;
}

static void threads(void)
{
    MPI_Comm comms[2];
    pthread_t other;

    MPI_Comm_dup(MPI_COMM_WORLD, &comms[0]);
    MPI_Comm_dup(MPI_COMM_WORLD, &comms[1]);
    pthread_create(&other, NULL, run_thread, &comms[world_rank % 2]);
    run_thread(&comms[1 - world_rank % 2]);
    pthread_join(other, NULL);
    MPI_Comm_free(&comms[0]);
    MPI_Comm_free(&comms[1]);
}

static void reset(void)
{
    struct trial trial = large(CORE_ALLREDUCE, engine);

    run_trial(&trial);
    device_calls->reset();
    start_cuda();
    trial.engine = STAGED;
    run_trial(&trial);
    device_calls->reset();
}

static void plant_fault(bool is_before)
{
    const char *fault = getenv("TEST_FAULT");

    REQUIRE(fault && strchr(fault, ':'));
    if (number(fault) == world_rank && strstr(fault, ":interface"))
        setenv("NCCL_SOCKET_IFNAME", "=absent0", 1);
    else if (number(fault) == world_rank)
        setenv("FAKE_FAULT", is_before ? strchr(fault, ':') + 1 : "", 1);
}

/* In place, so that every route needs memory of its own. */
static void fault_is_survived(void)
{
    struct trial trial = large(CORE_REDUCE_SCATTER, STAGED);

    trial.in_place = true;
    trial_hook = plant_fault;
    for (int i = 0; i < 5; i++)
        run_trial(&trial);
    trial_hook = NULL;
}

static void fault_in_staging(void)
{
    char *buffer = device_new(KIND_DEVICE, sizeof(short));

    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    plant_fault(true);
    MPI_Allreduce(MPI_IN_PLACE, buffer, 1, MPI_SHORT, MPI_SUM, MPI_COMM_WORLD);
    fputs("the call returned\n", stderr);
}

static void fault_is_an_error(void)
{
    char *buffer = device_new(KIND_DEVICE, (size_t)large_count * sizeof(float));

    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    plant_fault(true);
    REQUIRE(MPI_Allreduce(MPI_IN_PLACE, buffer, large_count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD));
}

static bool expects_messages;

static void exchange_around_call(bool is_before)
{
    enum { MESSAGES = 40 };
    static volatile int in[MESSAGES];
    static MPI_Request requests[2 * MESSAGES];
    static MPI_Status statuses[2 * MESSAGES];
    static int step;

    step += is_before;
    for (int i = 0; is_before && i < MESSAGES; i++) {
        MPI_Irecv((int *)&in[i], 1, MPI_INT, 1 - world_rank, 0, MPI_COMM_WORLD, &requests[i]);
        MPI_Isend(&step, 1, MPI_INT, 1 - world_rank, 0, MPI_COMM_WORLD, &requests[MESSAGES + i]);
    }
    if (is_before)
        return;
    REQUIRE(!expects_messages || in[MESSAGES - 1] == step);
    MPI_Waitall(2 * MESSAGES, requests, statuses);
}

static bool hears_other_rank(const struct trial *trial)
{
    if (core_coll_scans(trial->coll))
        return world_rank == 1;
    return !core_coll_has_root(trial->coll) ||
           core_coll_is_to_root(trial->coll) == (world_rank == trial->root);
}

/* On two ranks. Receives are read with no Wait: on a GPU route, then staged beside a host rank. */
static void messages_land(void)
{
    struct trial trial = large(CORE_ALLREDUCE, engine);

    trial.comm = staircase_over(MPI_COMM_WORLD);
    trial_hook = exchange_around_call;
    for (int turn = 0; turn < 2; turn++) {
        trial.kind = turn == 1 && world_rank == 0 ? KIND_HOST : KIND_DEVICE;
        for (trial.coll = 0; trial.coll < CORE_COLL_COUNT; trial.coll++) {
            trial.engine = trial.kind == KIND_HOST                    ? NULL
                           : turn == 1 || core_coll_scans(trial.coll) ? STAGED
                                                                      : engine;
            expects_messages = hears_other_rank(&trial);
            if (trial.coll != CORE_BARRIER)
                run_trial(&trial);
        }
    }
    trial_hook = NULL;
    MPI_Comm_free(&trial.comm);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {CASE(start),
                                             CASE(every_collective),
                                             CASE(some_in_place),
                                             CASE(every_reduction),
                                             CASE(small_calls),
                                             CASE(memory_kinds),
                                             CASE(mixed_with_host),
                                             CASE(what_nccl_lacks),
                                             CASE(staged_collectives),
                                             CASE(users_ops),
                                             CASE(fresh_communicator),
                                             CASE(separate_blocks),
                                             CASE(intercommunicator),
                                             CASE(alone),
                                             CASE(derived_types),
                                             CASE(bcast_from_a_shorter_root),
                                             CASE(more_room_on_one_rank),
                                             CASE(scattered_beside_devices),
                                             CASE(pairs_with_holes),
                                             CASE(without_a_current_context),
                                             CASE(messages_land),
                                             CASE(host_calls),
                                             CASE(huge_call),
                                             CASE(late_start),
                                             CASE(two_communicators),
                                             CASE(threads),
                                             CASE(reset),
                                             CASE(fault_is_survived),
                                             CASE(fault_in_staging),
                                             CASE(fault_is_an_error),
                                             {0}};
    int thread_level = MPI_THREAD_SINGLE;

    REQUIRE(argc > 2);
    engine = argv[1];
    if (getenv("TEST_COUNT"))
        large_count = number(getenv("TEST_COUNT"));
    for (int i = 2; i < argc; i++)
        if (strcmp(argv[i], "threads") == 0)
            thread_level = MPI_THREAD_MULTIPLE;
    return run_cases(cases, argv + 2, thread_level);
}
