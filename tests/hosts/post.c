/* Calls with edges between hosts: how many messages they take, who waits, and failures. */
#include "tests/mpi/calls.h"
#include "tests/mpi/order.h"

#include <dlfcn.h>

#define WORLD MPI_COMM_WORLD
enum { SMALL_INTS = 128, LARGE_INTS = 50000, HUGE_INTS = (9 << 20) / 4 };

static int sends;
static bool fails_to_send;

int PMPI_Isend(const void *buffer, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm,
               MPI_Request *request)
{
    __typeof__(PMPI_Isend) *next = dlsym(RTLD_NEXT, "PMPI_Isend");
    bool fails = fails_to_send;

    fails_to_send = false;
    sends++;
    return fails ? MPI_ERR_OTHER : next(buffer, count, type, to, tag, comm, request);
}

typedef int count_fn(int from, int to);

static int value_of(int from, int to, int index)
{
    return (from * MAX_RANKS + to) * 1000 + index % 1000;
}

static int alltoallv(MPI_Comm comm, count_fn *count_of, bool in_place)
{
    int counts[2][MAX_RANKS], places[2][MAX_RANKS], totals[2] = {0};

    for (int peer = 0; peer < world_size; peer++) {
        for (int side = 0; side < 2; side++) {
            places[side][peer] = totals[side];
            totals[side] += counts[side][peer] =
                side ? count_of(peer, world_rank) : count_of(world_rank, peer);
        }
    }

    int *send = allocate((size_t)totals[0] * sizeof *send),
        *recv = in_place ? send : allocate((size_t)totals[1] * sizeof *recv);

    for (int peer = 0; peer < world_size; peer++)
        for (int i = 0; i < counts[0][peer]; i++)
            send[places[0][peer] + i] = value_of(world_rank, peer, i);

    int code = MPI_Alltoallv(in_place ? MPI_IN_PLACE : send, counts[0], places[0], MPI_INT, recv,
                             counts[1], places[1], MPI_INT, comm);

    /* A peer that has yet to hear of a failure may still fetch its block. */
    if (code != MPI_SUCCESS)
        return code;
    for (int peer = 0; peer < world_size; peer++)
        for (int i = 0; i < counts[1][peer]; i++)
            REQUIRE_EQUAL(recv[places[1][peer] + i], value_of(peer, world_rank, i));
    if (!in_place)
        free(recv);
    free(send);
    return code;
}

static int all_small(int from, int to)
{
    return 1 + (from + to) % SMALL_INTS;
}

static int all_large(int from, int to)
{
    return LARGE_INTS + from + to;
}

static int one_large_pair(int from, int to)
{
    return from + to == world_size - 1 && from * to == 0 ? HUGE_INTS : all_small(from, to);
}

/* Ranks 1 and 2 have nothing for each other. */
static int one_pair_missing(int from, int to)
{
    return from * to == 2 ? 0 : all_small(from, to);
}

/* Sent by all ranks since the last time. */
static int messages(void)
{
    int all;

    PMPI_Allreduce(&sends, &all, 1, MPI_INT, MPI_SUM, WORLD);
    sends = 0;
    return all;
}

/* On three hosts. The huge pair's blocks each take a frame and three pieces. */
static void messages_go_with_hosts(void)
{
    messages();
    check_plain(WORLD, ALLTOALL, SMALL_INTS, 1);
    REQUIRE_EQUAL(messages(), 3 * 2);
    alltoallv(WORLD, all_small, false);
    REQUIRE_EQUAL(messages(), 3 * 2);
    for (int in_place = 0; in_place < 2; in_place++) {
        alltoallv(WORLD, one_large_pair, in_place);
        REQUIRE_EQUAL(messages(), 3 * 2 + 2 * 4);
    }
    check_plain(WORLD, GATHER, SMALL_INTS, 1);
    REQUIRE_EQUAL(messages(), 2);
    check_plain(WORLD, SCATTER, SMALL_INTS, 1);
    REQUIRE_EQUAL(messages(), 2);
}

/* On hosts of 3, 2 and 2 ranks. A message takes up to 61 KiB. */
static void no_message_goes_ahead(void)
{
    enum { INTS_IN_32_KIB = 8192, FAR_PAIRS = 7 * 7 - (3 * 3 + 2 * 2 + 2 * 2) };

    messages();
    for (int each = 1; each <= 2; each++) {
        check_plain(WORLD, ALLTOALL, each * INTS_IN_32_KIB, 1);
        REQUIRE_EQUAL(messages(), each * FAR_PAIRS);
    }
    check_plain(WORLD, GATHER, INTS_IN_32_KIB, 1);
    REQUIRE_EQUAL(messages(), 2 * 2);
    check_plain(WORLD, SCATTER, INTS_IN_32_KIB, 1);
    REQUIRE_EQUAL(messages(), 2 * 2);
}

/* The narrowest host has two ranks. */
static void large_calls_take_several_leaders(void)
{
    static const enum coll colls[] = {ALLREDUCE, ALLGATHER};

    for (size_t i = 0; i < CORE_LENGTH(colls); i++) {
        messages();
        check_plain(WORLD, colls[i], LARGE_INTS, 1);

        int senders = sends > 0;

        PMPI_Allreduce(MPI_IN_PLACE, &senders, 1, MPI_INT, MPI_SUM, WORLD);
        REQUIRE_EQUAL(senders, 3 * 2);
    }
}

static uint64_t pattern;

/* Most ranks could bundle. It is symmetric, so that it may be in place. */
static int mixed(int from, int to)
{
    uint64_t choice =
        mix(pattern, (uint64_t)from * (uint64_t)to * 64 + (uint64_t)from + (uint64_t)to) % 24;

    return choice == 0 ? 0 : choice == 1 ? LARGE_INTS : (int)choice;
}

static void some_hosts_bundle(void)
{
    for (pattern = 0; pattern < 200; pattern++)
        alltoallv(WORLD, mixed, pattern % 2);
}

/* Rank 2 comes only once rank 1 is through, whose other senders would bundle with rank 2's blocks.
 */
static void late_rank_holds_no_bystander(void)
{
    if (world_rank == 2)
        MPI_Recv(NULL, 0, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
    alltoallv(WORLD, one_pair_missing, false);
    if (world_rank == 1)
        MPI_Send(NULL, 0, MPI_INT, 2, 0, WORLD);
    alltoallv(WORLD, all_small, false);
}

static int chain(int from, int to)
{
    return from == 0 && to == world_size - 1 ? HUGE_INTS : from == 1 && to == 0;
}

/* Rank 0 waits for rank 1 of its own host, which waits for the reader of rank 0's block. */
static void blocks_move_during_a_local_wait(void)
{
    if (world_rank == 1)
        MPI_Recv(NULL, 0, MPI_INT, world_size - 1, 0, WORLD, MPI_STATUS_IGNORE);
    alltoallv(WORLD, chain, false);
    if (world_rank == world_size - 1)
        MPI_Send(NULL, 0, MPI_INT, 1, 0, WORLD);
}

/* The first host's ranks do not agree on bundles, and rank 1's plea is served while they vote. */
static int second_rank_lacks_one(int from, int to)
{
    return from == 1 && to == world_size - 1 ? 0 : all_small(from, to);
}

/* Rank 2 is late, so that the last rank is likely to plead. */
static void a_vote_stays_on_its_host(void)
{
    if (world_rank == 2)
        usleep(700 * 1000);
    alltoallv(WORLD, second_rank_lacks_one, false);
    check_sum(WORLD, 1);
    check_plain(WORLD, ALLGATHER, 1, 1);
}

static int last_rank_sends_more(int from, int to)
{
    return from == world_size - 1 ? LARGE_INTS / 10 : all_small(from, to);
}

/* Only the first host bundles, and the last rank's peers there outnumber its first lanes. */
static void many_peers_wait_for_their_agent(void)
{
    alltoallv(WORLD, last_rank_sends_more, false);
}

static int star(int from, int to)
{
    return (from == world_size - 1) != (to == world_size - 1);
}

/* The last rank's peers on the first host come only after the one that gets a lane last. */
static void late_peers_hold_no_lanes(void)
{
    if (world_rank > 0 && world_rank < world_size - 2)
        MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    alltoallv(WORLD, star, false);
    for (int rank = 1; world_rank == 0 && rank < world_size - 2; rank++)
        MPI_Send(NULL, 0, MPI_INT, rank, 0, WORLD);
}

/* Open MPI runs these. Nobody sends anything, though some leave room. */
static void rooms_for_nothing(void)
{
    int got[MAX_RANKS] = {-1};

    check_plain(WORLD, SCATTER, 1, 0);
    MPI_Scatter(NULL, 0, MPI_INT, got, 1, MPI_INT, 0, WORLD);
    MPI_Gather(NULL, 0, MPI_INT, got, 1, MPI_INT, 0, WORLD);
    REQUIRE_EQUAL(got[0], -1);
}

/* The root passes over a block. Neither other collectives mind, nor later communicators. */
static void a_block_is_left_behind(void)
{
    int counts[MAX_RANKS] = {0}, got;

    MPI_Gatherv(&world_rank, world_rank == world_size - 1, MPI_INT, &got, counts, counts, MPI_INT,
                0, WORLD);
    check_plain(WORLD, ALLTOALL, LARGE_INTS, 1);
}

/* MPI refuses one message: a leader's in a sum, and then another rank's in an Alltoallv. */
static void every_rank_gets_the_error(void)
{
    for (int culprit = 0; culprit < 2; culprit++) {
        MPI_Comm comm;

        MPI_Comm_dup(WORLD, &comm);
        MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
        fails_to_send = world_rank == culprit;
        REQUIRE(MPI_SUCCESS !=
                (culprit == 0 ? MPI_Allreduce(MPI_IN_PLACE, &(int){0}, 1, MPI_INT, MPI_SUM, comm)
                              : alltoallv(comm, all_large, false)));
        REQUIRE(MPI_Barrier(comm) != MPI_SUCCESS);
        PMPI_Barrier(WORLD);
        MPI_Comm_free(&comm);
    }
    check_sum(WORLD, 1);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {CASE(messages_go_with_hosts),
                                             CASE(no_message_goes_ahead),
                                             CASE(large_calls_take_several_leaders),
                                             CASE(some_hosts_bundle),
                                             CASE(late_rank_holds_no_bystander),
                                             CASE(blocks_move_during_a_local_wait),
                                             CASE(a_vote_stays_on_its_host),
                                             CASE(many_peers_wait_for_their_agent),
                                             CASE(late_peers_hold_no_lanes),
                                             CASE(rooms_for_nothing),
                                             CASE(a_block_is_left_behind),
                                             CASE(every_rank_gets_the_error),
                                             {0}};

    (void)argc;
    return run_cases(cases, argv + 1, MPI_THREAD_SINGLE);
}
