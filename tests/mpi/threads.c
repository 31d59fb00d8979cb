/* Collectives from threads other than the one that started MPI. */
#include "tests/mpi/calls.h"

#include <pthread.h>

#define THREADS 4

static MPI_Comm comms[THREADS];
static int rounds;

/* Each rank delays its threads differently, so first calls come in another order on each. */
static void *work(void *comm)
{
    int index = (int)((MPI_Comm *)comm - comms);

    usleep((unsigned)(world_rank % 2 ? index : THREADS - 1 - index) * 3000);
    for (int round = 0; round < rounds; round++) {
        uint64_t seed = mix((uint64_t)round, (uint64_t)index);

        DOING("thread %d, round %d", index, round);
        for (enum coll coll = 0; coll < COLL_COUNT; coll++)
            check_call(&(struct plan){comms[index], coll, type_of(MPI_INT), SUM,
                                      round % 8 == 7 ? 40000 : 1 + round, .seed = mix(seed, coll)});
    }
    MPI_Comm_free(&comms[index]);
    return NULL;
}

static void at_once(void)
{
    rounds = 16;
    for (int generation = 0; generation < 3; generation++) {
        pthread_t threads[THREADS];

        for (int i = 0; i < THREADS; i++)
            MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]);
        for (int i = 0; i < THREADS; i++)
            REQUIRE(pthread_create(&threads[i], NULL, work, &comms[i]) == 0);
        for (int i = 0; i < THREADS; i++)
            pthread_join(threads[i], NULL);
    }
}

static void *use_all_sizes(void *comm)
{
    static const int counts[] = {1, 100, 3000, 70000};

    for (size_t i = 0; i < CORE_LENGTH(counts); i++)
        check_every_collective(*(MPI_Comm *)comm, counts[i], i);
    return NULL;
}

/* Rank 0 runs ahead, and then waits in an Alltoall. Its peers come only once its other thread has
 * done its work. */
static void *get_stuck(void *comm)
{
    for (uint64_t i = 0; i < 40; i++)
        check_plain(*(MPI_Comm *)comm, BCAST, 100, i * (uint64_t)world_size);
    check_plain(*(MPI_Comm *)comm, ALLTOALL, 20000, 1);
    return NULL;
}

static void one_is_stuck(void)
{
    pthread_t stuck, free_to_go;

    for (int i = 0; i < 2; i++) {
        MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]);
        check_sum(comms[i], i);
    }
    if (world_rank == 0)
        REQUIRE(pthread_create(&stuck, NULL, get_stuck, &comms[0]) == 0);
    REQUIRE(pthread_create(&free_to_go, NULL, use_all_sizes, &comms[1]) == 0);
    pthread_join(free_to_go, NULL);
    if (world_rank == 0)
        pthread_join(stuck, NULL);
    else
        get_stuck(&comms[0]);
    for (int i = 0; i < 2; i++)
        MPI_Comm_free(&comms[i]);
}

static void *use_world(void *unused)
{
    check_every_collective(MPI_COMM_WORLD, 100, (uint64_t)rounds);
    return unused;
}

/* One communicator passes from thread to thread, and each thread ends before the next starts. */
static void in_turn(void)
{
    for (rounds = 0; rounds < 10; rounds++) {
        pthread_t thread;

        REQUIRE(pthread_create(&thread, NULL, use_world, NULL) == 0);
        pthread_join(thread, NULL);
    }
}

/* Every other element, and enough of them to be packed a chunk at a time. */
static void *swap_strided(void *comm)
{
    enum { COUNT = 20000 };
    int *data = calloc((size_t)world_size * 2 * COUNT, sizeof *data);
    MPI_Datatype strided;

    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &strided);
    MPI_Type_commit(&strided);
    for (int i = 0; i < world_size * 2 * COUNT; i++)
        data[i] = world_rank;
    MPI_Alltoall(MPI_IN_PLACE, 0, MPI_INT, data, COUNT, strided, *(MPI_Comm *)comm);
    for (int i = 0; i < world_size * 2 * COUNT; i++)
        REQUIRE_EQUAL(data[i], i % 2 ? world_rank : i / (2 * COUNT));
    MPI_Type_free(&strided);
    free(data);
    return NULL;
}

static void first_call_packs(void)
{
    pthread_t thread;

    MPI_Comm_dup(MPI_COMM_WORLD, &comms[0]);
    REQUIRE(pthread_create(&thread, NULL, swap_strided, &comms[0]) == 0);
    pthread_join(thread, NULL);
    swap_strided(&comms[0]);
    MPI_Comm_free(&comms[0]);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        CASE(at_once), CASE(one_is_stuck), CASE(in_turn), CASE(first_call_packs), {0}};
    bool serialized = argc == 2 && strcmp(argv[1], "in_turn") == 0;

    return run_cases(cases, argv + 1, serialized ? MPI_THREAD_SERIALIZED : MPI_THREAD_MULTIPLE);
}
