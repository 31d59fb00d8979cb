/* A communicator's first calls, and its last, however it is made and freed. */
#include "tests/mpi/calls.h"

#include <dlfcn.h>

#define WORLD MPI_COMM_WORLD
/* Odd ranks take the other name. */
#define EITHER(name) (world_rank % 2 ? PMPI_##name : MPI_##name)
/* pgshim does not see such a call. */
#define UNSEEN(name) ((__typeof__(MPI_##name) *)dlsym(RTLD_DEFAULT, "PMPI_" #name))

enum { WAYS = 13, AHEAD_CALLS = 256, EAGER_INTS = 1024 };

static MPI_Comm make_from_group(int way, MPI_Comm parent)
{
    MPI_Comm comm = MPI_COMM_NULL, half, inter;
    MPI_Group group;
    int rank = rank_in(parent);

    MPI_Comm_group(parent, &group);
    if (way == 0) {
        EITHER(Comm_create)(parent, group, &comm);
    } else if (way == 1) {
        EITHER(Comm_create_group)(parent, group, 5, &comm);
    } else {
        MPI_Comm_split(parent, rank > 0, 0, &half);
        MPI_Intercomm_create(half, 0, parent, rank == 0, 5, &inter);
        EITHER(Intercomm_merge)(inter, rank == 0, &comm);
        MPI_Comm_free(&inter);
        MPI_Comm_free(&half);
    }
    MPI_Group_free(&group);
    return comm;
}

/* Each way keeps all ranks. */
static MPI_Comm make(int way, MPI_Comm parent)
{
    int rank = rank_in(parent), size = size_of(parent), zeros[MAX_RANKS] = {0}, one = 1;
    MPI_Comm comm = MPI_COMM_NULL, grid;
    MPI_Request request;

    if (way == 0) {
        EITHER(Comm_dup)(parent, &comm);
    } else if (way == 1) {
        EITHER(Comm_dup_with_info)(parent, MPI_INFO_NULL, &comm);
    } else if (way == 2) {
        EITHER(Comm_idup)(parent, &comm, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE); /* NOLINT(clang-analyzer-optin.mpi.MPI-Checker) */
    } else if (way == 3) {
        EITHER(Comm_split)(parent, 0, -rank, &comm);
    } else if (way == 4) {
        EITHER(Comm_split_type)(parent, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &comm);
    } else if (way == 5) {
        EITHER(Cart_create)(parent, 1, &size, zeros, 0, &comm);
    } else if (way == 6) {
        MPI_Cart_create(parent, 1, &size, zeros, 0, &grid);
        EITHER(Cart_sub)(grid, &one, &comm);
        MPI_Comm_free(&grid);
    } else if (way == 7) {
        EITHER(Graph_create)(parent, size, zeros, zeros, 0, &comm);
    } else if (way == 8) {
        EITHER(Dist_graph_create)
        (parent, 1, &rank, &one, zeros, &one, MPI_INFO_NULL, 0, &comm);
    } else if (way == 9) {
        EITHER(Dist_graph_create_adjacent)
        (parent, 1, &rank, &one, 1, &rank, &one, MPI_INFO_NULL, 0, &comm);
    } else {
        comm = make_from_group(way - 10, parent);
    }
    return comm;
}

static void signal_to(int rank)
{
    MPI_Send(NULL, 0, MPI_INT, rank, 0, WORLD);
}

static void await_from(int rank)
{
    MPI_Recv(NULL, 0, MPI_INT, rank, 0, WORLD, MPI_STATUS_IGNORE);
}

/* Rank 0 of the world is the root. A rank that reads starts only once the writers have freed. */
static void run_ahead(MPI_Comm comm, enum coll coll, int count, int calls)
{
    static int data[EAGER_INTS], sums[EAGER_INTS];
    bool reads = (world_rank == 0) == (coll == REDUCE);
    int root = rank_in(comm), size = size_of(comm);
    int first_peer = world_rank == 0, end_peer = world_rank == 0 ? world_size : 1;

    PMPI_Bcast(&root, 1, MPI_INT, 0, WORLD);
    for (int peer = first_peer; reads && peer < end_peer; peer++)
        await_from(peer);
    for (int call = 0; call < calls; call++) {
        for (int i = 0; i < count; i++)
            data[i] = reads && coll == BCAST ? -1 : call * 7 + i;
        if (coll == BCAST)
            MPI_Bcast(data, count, MPI_INT, root, comm);
        else
            MPI_Reduce(data, sums, count, MPI_INT, MPI_SUM, root, comm);
        for (int i = 0; reads && i < count; i++)
            REQUIRE_EQUAL(coll == BCAST ? data[i] : sums[i] / size, call * 7 + i);
    }
    EITHER(Comm_free)(&comm);
    for (int peer = first_peer; !reads && peer < end_peer; peer++)
        signal_to(peer);
}

/* Each is the parent of the next, so ranks must count alike. */
static void every_way_to_make_one(void)
{
    MPI_Comm parent = make(0, WORLD);

    for (int way = 0; way < WAYS; way++) {
        MPI_Comm next = make(way, parent);

        DOING("way %d", way);
        run_ahead(make(way, parent), BCAST, 1, 2);
        run_ahead(make(way, parent), REDUCE, 1, 2);
        check_sum(next, way);
        MPI_Comm_free(&parent);
        parent = next;
    }
}

/* Siblings take their ids from the parent's, or from a rank. Ranks start on them in opposite order,
 * so two that shared an id would swap their messages. */
static void each_has_lines_of_its_own(void)
{
    MPI_Comm comms[2 * WAYS];
    int count = (int)CORE_LENGTH(comms);

    for (int i = 0; i < count; i++)
        comms[i] = make(i % 2 ? WAYS - 2 : i / 2, WORLD);
    if (world_rank == 1)
        await_from(0);
    for (int turn = 0; turn < count; turn++) {
        int i = world_rank == 0 ? turn : count - 1 - turn, value = world_rank == 0 ? i : -1;
        int own = rank_in(comms[i]);

        MPI_Bcast(&value, 1, MPI_INT, world_rank == 0 ? own : 1 - own, comms[i]);
        REQUIRE_EQUAL(value, i);
    }
    if (world_rank == 0)
        signal_to(1);
    for (int i = 0; i < count; i++)
        MPI_Comm_free(&comms[i]);
}

static void small_calls_run_ahead(void)
{
    static const int counts[] = {1, 50, EAGER_INTS};

    for (size_t i = 0; i < CORE_LENGTH(counts); i++) {
        run_ahead(make(0, WORLD), BCAST, counts[i], AHEAD_CALLS);
        run_ahead(make(3, WORLD), REDUCE, counts[i], AHEAD_CALLS);
    }
}

/* Under a small cap, writers use up their pages and buffers on the first communicator. The calls
 * are so short that stock MPI would not wait either. */
static void many_run_ahead_at_once(void)
{
    MPI_Comm comms[4];

    for (size_t i = 0; i < CORE_LENGTH(comms); i++) {
        comms[i] = make(0, WORLD);
        MPI_Barrier(comms[i]);
    }
    for (int coll = 0; coll < 2; coll++) {
        bool reads = (world_rank == 0) == coll;

        if (reads)
            PMPI_Barrier(WORLD);
        for (size_t i = 0; i < CORE_LENGTH(comms); i++)
            for (int call = 0; call < AHEAD_CALLS; call++)
                check_call(&(struct plan){comms[i], coll ? REDUCE : BCAST, type_of(MPI_INT), SUM,
                                          call % 3 ? 1 : 50, .seed = mix(i, (uint64_t)call)});
        if (!reads)
            PMPI_Barrier(WORLD);
        for (size_t i = 0; i < CORE_LENGTH(comms); i++)
            check_every_collective(comms[i], 10, i);
    }
}

/* Open MPI copies attributes here, on the members alone. */
static void some_ranks_make_one(void)
{
    MPI_Comm comm;
    MPI_Group self;

    MPI_Comm_group(MPI_COMM_SELF, &self);
    if (world_rank == 0) {
        MPI_Comm_create_group(WORLD, self, 1, &comm);
        check_sum(comm, 1);
        MPI_Comm_free(&comm);
    }
    MPI_Group_free(&self);
    MPI_Comm_split(WORLD, world_rank == 0 ? MPI_UNDEFINED : 0, 0, &comm);
    if (comm != MPI_COMM_NULL)
        MPI_Comm_free(&comm);
    comm = make(0, WORLD);
    check_sum(comm, 2);
    MPI_Comm_free(&comm);
}

/* A hash of sums whose last bits depend on their order. */
static uint64_t rough_sums(MPI_Comm comm, enum coll coll, int count)
{
    return check_call(&(struct plan){comm, coll, type_of(MPI_DOUBLE), SUM, count, size_of(comm) - 1,
                                     .seed = 7, .tame = true, .rough = true});
}

/* Ranks take turns at being late, which changes who combines a Reduce's values. */
static void keeps_its_bits(MPI_Comm comm)
{
    static const enum coll colls[] = {REDUCE, REDUCE_SCATTER, ALLREDUCE};
    uint64_t first[2 * CORE_LENGTH(colls)];

    for (int round = 0; round < 18; round++) {
        for (size_t i = 0; i < CORE_LENGTH(first); i++) {
            if (i == 0 && round % size_of(comm) == rank_in(comm))
                usleep(1000);

            uint64_t hash = rough_sums(comm, colls[i / 2], i % 2 ? 3000 : 100);
            REQUIRE_THAT(round == 0 || hash == first[i], "sum %zu changed in round %d", i, round);
            first[i] = hash;
        }
    }
    MPI_Comm_free(&comm);
}

static void same_bits_for_life(void)
{
    keeps_its_bits(make(0, WORLD));
}

static void same_bits_after_idup(void)
{
    keeps_its_bits(make(2, WORLD));
}

static void same_bits_if_made_unseen(void)
{
    MPI_Comm comm;

    UNSEEN(Comm_split)(WORLD, 0, 0, &comm);
    keeps_its_bits(comm);
}

static int at_free(MPI_Comm comm, int key, void *ran, void *extra)
{
    char name[MPI_MAX_OBJECT_NAME];
    MPI_Comm child = make(0, comm);
    int length;

    (void)key, (void)extra;
    MPI_Comm_get_name(comm, name, &length);
    REQUIRE(strcmp(name, "mine") == 0);
    for (int i = 0; i < 70; i++)
        check_sum(comm, i);
    check_sum(child, 1);
    MPI_Comm_free(&child);
    ++*(int *)ran;
    return MPI_SUCCESS;
}

/* Rank 0 sets its attribute before the first collective, if there is any, and the others after. */
static void free_with_callback(MPI_Comm comm, bool is_used, __typeof__(MPI_Comm_free) *free_comm)
{
    int key, ran = 0;

    MPI_Comm_set_name(comm, "mine");
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, at_free, &key, NULL);
    if (world_rank == 0)
        MPI_Comm_set_attr(comm, key, &ran);
    if (is_used)
        check_sum(comm, 0);
    if (world_rank != 0)
        MPI_Comm_set_attr(comm, key, &ran);
    free_comm(&comm);
    REQUIRE_EQUAL(ran, 1);
    /* This one gets the same handle. */
    UNSEEN(Comm_split)(WORLD, world_rank % 2, 0, &comm);
    check_sum(comm, 3);
    MPI_Comm_free(&comm);
}

static void collectives_inside_comm_free(void)
{
    for (int is_used = 0; is_used < 2; is_used++) {
        MPI_Comm comm;

        free_with_callback(make(0, WORLD), is_used, EITHER(Comm_free));
        free_with_callback(make(3, WORLD), is_used, UNSEEN(Comm_free));
        UNSEEN(Comm_dup)(WORLD, &comm);
        free_with_callback(comm, is_used, EITHER(Comm_free));
    }
}

static int at_worlds_end(MPI_Comm comm, int key, void *first, void *extra)
{
    (void)key, (void)extra;
    REQUIRE(rough_sums(comm, ALLREDUCE, 100) == *(uint64_t *)first);
    puts("the callback ran");
    return MPI_SUCCESS;
}

static void same_bits_inside_finalize(void)
{
    static uint64_t first;
    int key;

    first = rough_sums(WORLD, ALLREDUCE, 100);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, at_worlds_end, &key, NULL);
    MPI_Comm_set_attr(WORLD, key, &first);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        CASE(every_way_to_make_one),
        CASE(each_has_lines_of_its_own),
        CASE(small_calls_run_ahead),
        CASE(many_run_ahead_at_once),
        CASE(some_ranks_make_one),
        CASE(same_bits_for_life),
        CASE(same_bits_after_idup),
        CASE(same_bits_if_made_unseen),
        CASE(collectives_inside_comm_free),
        CASE(same_bits_inside_finalize),
        {0},
    };

    (void)argc;
    return run_cases(cases, argv + 1, MPI_THREAD_SINGLE);
}
