/*
 * Rank 0 starts something that needs its MPI to run, and enters a collective. Rank 1 joins only
 * when that has ended. Each case hangs unless waiting drives MPI.
 *
 * A sleep here only makes a fault likelier to show. Each case passes in any order of the ranks.
 */
#include "tests/mpi/calls.h"
#include "tests/mpi/order.h"

#define INTS (16 * 1024)
#define MANY_INTS (256 * 1024)

static int sent[2 * MANY_INTS], received[MANY_INTS];
static MPI_Request request;
static MPI_Win window;
static MPI_Comm between_groups;

static void receive_late(int count, int stride)
{
    memset(received, 0, sizeof(received));
    MPI_Recv(received, count, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < count; i++)
        REQUIRE_EQUAL(received[i], i * stride);
}

/* Runs `start` with every collective, on communicators in use and on ones yet to be set up. */
static void with_each_collective(void (*start)(void))
{
    for (int i = 0; i < 2 * MANY_INTS; i++)
        sent[i] = i;
    for (enum coll coll = 0; coll < COLL_COUNT; coll++) {
        MPI_Comm comm;

        MPI_Comm_dup(MPI_COMM_WORLD, &comm);
        for (int round = 0; round < 3; round++) {
            request = MPI_REQUEST_NULL;
            if (world_rank == 1)
                usleep(2000);
            start();
            /* In the last round rank 0 is the root, and waits for room. */
            check_plain(comm, coll, round < 2 ? 1 : 2 * MANY_INTS, round < 2 ? 1 : 0);
            MPI_Wait(&request, MPI_STATUS_IGNORE);
        }
        MPI_Comm_free(&comm);
    }
}

static void start_irecv(void)
{
    if (world_rank == 0)
        MPI_Irecv(received, INTS, MPI_INT, 1, 0, MPI_COMM_WORLD, &request);
    else if (world_rank == 1)
        MPI_Ssend(sent, INTS, MPI_INT, 0, 0, MPI_COMM_WORLD);
}

static void pending_irecv(void)
{
    with_each_collective(start_irecv);
    REQUIRE(world_rank != 0 || memcmp(received, sent, INTS * sizeof(int)) == 0);
}

static void start_strided_isend(void)
{
    MPI_Datatype strided;

    MPI_Type_vector(MANY_INTS, 1, 2, MPI_INT, &strided);
    MPI_Type_commit(&strided);
    if (world_rank == 0)
        MPI_Isend(sent, 1, strided, 1, 0, MPI_COMM_WORLD, &request);
    else
        receive_late(MANY_INTS, 2);
    MPI_Type_free(&strided);
}

static void strided_isend(void)
{
    with_each_collective(start_strided_isend);
}

static void start_bsend(void)
{
    if (world_rank == 0)
        MPI_Bsend(sent, MANY_INTS, MPI_INT, 1, 0, MPI_COMM_WORLD);
    else
        receive_late(MANY_INTS, 1);
}

static void bsend(void)
{
    int bytes = 32 * (MANY_INTS * (int)sizeof(int) + MPI_BSEND_OVERHEAD);
    void *room = allocate((size_t)bytes);

    MPI_Buffer_attach(room, bytes);
    with_each_collective(start_bsend);
    MPI_Buffer_detach(&room, &bytes);
    free(room);
}

static void start_rma(void)
{
    static int added;
    int one = 1, before = -1;

    if (world_rank == 0)
        return;
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    MPI_Fetch_and_op(&one, &before, MPI_INT, 0, 0, MPI_SUM, window);
    MPI_Win_unlock(0, window);
    REQUIRE_EQUAL(before, added++);
}

static void passive_rma(void)
{
    int *counter = allocate(4096);

    MPI_Win_create(counter, 4096, sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    with_each_collective(start_rma);
    MPI_Win_free(&window);
    free(counter);
}

/* Calls between two groups stay with MPI, whose Iallreduce takes several rounds. */
static void start_nonblocking(void)
{
    static int turn;
    MPI_Comm comm = turn / 2 % 2 ? MPI_COMM_WORLD : between_groups;

    if (turn++ % 2 == 0)
        MPI_Ibarrier(comm, &request);
    else
        MPI_Iallreduce(sent, received, MANY_INTS, MPI_INT, MPI_MAX, comm, &request);
    if (world_rank == 1)
        MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* Needs 2 ranks. */
static void nonblocking_collective(void)
{
    MPI_Intercomm_create(MPI_COMM_SELF, 0, MPI_COMM_WORLD, 1 - world_rank, 0, &between_groups);
    with_each_collective(start_nonblocking);
    MPI_Comm_free(&between_groups);
    REQUIRE(memcmp(received, sent, sizeof(received)) == 0);
}

/* Long enough for the waiting rank to have gone from spinning to sleeping. */
static void irecv_after_long_wait(void)
{
    request = MPI_REQUEST_NULL;
    check_sum(MPI_COMM_WORLD, 1);
    if (world_rank == 1)
        usleep(500 * 1000);
    start_irecv();
    check_sum(MPI_COMM_WORLD, 2);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void wildcards_match_nothing_of_ours(void)
{
    MPI_Comm comms[] = {MPI_COMM_WORLD, MPI_COMM_SELF, MPI_COMM_NULL};
    MPI_Request requests[CORE_LENGTH(comms)];
    MPI_Status status;

    MPI_Comm_dup(MPI_COMM_WORLD, &comms[2]);
    for (size_t i = 0; i < CORE_LENGTH(comms); i++)
        MPI_Irecv(received + i * INTS, INTS, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comms[i],
                  &requests[i]);
    for (size_t i = 0; i < CORE_LENGTH(comms); i++)
        check_every_collective(comms[i], 1000, i);
    for (size_t i = 0; i < CORE_LENGTH(comms); i++) {
        MPI_Send(sent, 1, MPI_INT, rank_in(comms[i]), 77, comms[i]);
        MPI_Wait(&requests[i], &status);
        REQUIRE(status.MPI_TAG == 77 && status.MPI_SOURCE == rank_in(comms[i]));
    }
    MPI_Comm_free(&comms[2]);
}

/* The standard lets this hang, but it does not on stock MPI, and programs rely on that. */
static void small_bcast_does_not_wait(void)
{
    check_sum(MPI_COMM_WORLD, 1);
    for (int count = 1; count <= 256; count *= 4) {
        if (world_rank == 1)
            MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        for (int i = 0; i < 4; i++)
            check_plain(MPI_COMM_WORLD, BCAST, count, 0);
        if (world_rank == 0)
            MPI_Send(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD);
        check_sum(MPI_COMM_WORLD, 2);
    }
}

/* A rank that is always last never waits, but its MPI must still run now and then, also for
 * requests that pgshim has not seen. */
static void loop_until_delivered(void)
{
    int delivered = 0;

    check_sum(MPI_COMM_WORLD, 1);
    if (world_rank == 0)
        PMPI_Irecv(received, INTS, MPI_INT, 1, 0, MPI_COMM_WORLD, &request);
    signal_between(0, 1);
    if (world_rank == 1)
        PMPI_Issend(sent, INTS, MPI_INT, 0, 0, MPI_COMM_WORLD, &request);
    /* Rank 0 enters each call only when rank 1 has left it. */
    for (int calls = 0; !delivered; calls++) {
        REQUIRE(calls < 3000);
        if (world_rank == 0)
            signal_between(1, 0);
        else
            PMPI_Test(&request, &delivered, MPI_STATUS_IGNORE);
        MPI_Bcast(&delivered, 1, MPI_INT, 1, MPI_COMM_WORLD);
        if (world_rank == 1)
            signal_between(1, 0);
    }
    PMPI_Wait(&request, MPI_STATUS_IGNORE);
}

enum query { IPROBE, IMPROBE, TEST, TESTALL, TESTANY, TESTSOME, GET_STATUS, CANCEL, QUERY_COUNT };
enum { MESSAGES = 40 };

/* Takes what the query finds of message `i` and those after it, and says how many that was. */
static int take_arrived(enum query query, MPI_Request *requests, int i)
{
    int found = 0, indices[MESSAGES];
    MPI_Status statuses[MESSAGES];
    MPI_Message message;

    switch (query) {
    case IPROBE:
        MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &found, statuses);
        if (found)
            MPI_Recv(received, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, statuses);
        return found;
    case IMPROBE:
        MPI_Improbe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &found, &message, statuses);
        if (found)
            MPI_Mrecv(received, 1, MPI_INT, &message, statuses);
        return found;
    case TEST:
        MPI_Test(&requests[i], &found, statuses);
        return found;
    case TESTALL:
        MPI_Testall(MESSAGES, requests, &found, statuses);
        return found ? MESSAGES : 0;
    case TESTANY:
        MPI_Testany(MESSAGES, requests, indices, &found, statuses);
        return found;
    case TESTSOME:
        MPI_Testsome(MESSAGES, requests, &found, indices, statuses);
        return found;
    case GET_STATUS:
        MPI_Request_get_status(requests[i], &found, statuses);
        MPI_Wait(&requests[i], statuses);
        return found;
    default:
        MPI_Cancel(&requests[i]);
        MPI_Wait(&requests[i], statuses);
        MPI_Test_cancelled(statuses, &found);
        return !found;
    }
}

/* The standard does not promise this, but on one host stock MPI does it, and programs rely on it.
 * Rank 1 comes last, so that it never waits. */
static void sent_before_is_found_after(void)
{
    for (int round = 0; round < 2 * QUERY_COUNT; round++) {
        enum query query = (enum query)(round / 2);
        MPI_Request requests[MESSAGES];

        DOING("query %d", query);
        for (int i = 0; world_rank == 1 && query >= TEST && i < MESSAGES; i++)
            MPI_Irecv(received + i, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &requests[i]);
        MPI_Barrier(MPI_COMM_WORLD);
        for (int i = 0; world_rank == 0 && i < MESSAGES; i++)
            MPI_Send(sent, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
        if (world_rank == 1)
            usleep(5000);
        check_plain(MPI_COMM_WORLD, round % 2 ? ALLREDUCE : BARRIER, 1, 0);
        for (int i = 0, taken; world_rank == 1 && i < MESSAGES; i += taken) {
            taken = take_arrived(query, requests, i);
            REQUIRE_THAT(taken > 0, "message %d was not found", i);
        }
    }
}

/* Nobody leaves before the last rank, a different one each time, has entered. */
static void barrier_holds(void)
{
    for (int late = 0; late < world_size; late++) {
        char name[32];

        snprintf(name, sizeof(name), "entered.%d", late);
        MPI_Barrier(MPI_COMM_WORLD);
        if (world_rank == late) {
            usleep(20 * 1000);
            REQUIRE(symlink(".", name) == 0);
        }
        MPI_Barrier(MPI_COMM_WORLD);
        REQUIRE(access(name, F_OK) == 0);
    }
}

/*
 * The large message connects UCX's TCP lane. Stock MPICH 4.0 hangs too if rank 0 is still in its
 * receive when rank 1 disconnects.
 */
static void late_to_finalize(void)
{
    MPI_Barrier(MPI_COMM_WORLD);
    if (world_rank == 1)
        MPI_Send(sent, MANY_INTS, MPI_INT, 0, 0, MPI_COMM_WORLD);
    else
        MPI_Recv(received, MANY_INTS, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    signal_between(0, 1);
    if (world_rank == 0)
        usleep(20 * 1000);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        CASE(pending_irecv),
        CASE(strided_isend),
        CASE(bsend),
        CASE(passive_rma),
        CASE(nonblocking_collective),
        CASE(irecv_after_long_wait),
        CASE(wildcards_match_nothing_of_ours),
        CASE(small_bcast_does_not_wait),
        CASE(loop_until_delivered),
        CASE(sent_before_is_found_after),
        CASE(barrier_holds),
        CASE(late_to_finalize),
        {0},
    };

    (void)argc;
    return run_cases(cases, argv + 1, MPI_THREAD_SINGLE);
}
