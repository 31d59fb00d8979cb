/* Makes the calls that wait_tool.c counts: messages alone, and beside collectives. */
#include "tests/mpi/harness.h"
#include "tests/mpi/persistent.h"

enum { RECEIVE, SUM, SEND, KEPT_SUM, KEPT_RECEIVE, REQUEST_COUNT };
enum { ALL_AT_ONCE, ONE_BY_ONE, BY_TESTS, ANY, WAY_COUNT };

static void end_all(int way, MPI_Request *requests)
{
    MPI_Status statuses[REQUEST_COUNT];
    int index = 0;

    if (way == ALL_AT_ONCE)
        MPI_Waitall(REQUEST_COUNT, requests, statuses);
    for (int i = 0; i < REQUEST_COUNT; i++) {
        if (way == ONE_BY_ONE)
            MPI_Wait(&requests[i], statuses);
        if (way == ANY)
            MPI_Waitany(REQUEST_COUNT, requests, &index, statuses);
        REQUIRE(index != MPI_UNDEFINED);
        for (int flag = way != BY_TESTS; !flag;)
            MPI_Test(&requests[i], &flag, statuses);
    }
}

int main(void)
{
    start_mpi(MPI_THREAD_SINGLE);

    MPI_Request requests[REQUEST_COUNT];
    int peer = world_rank ^ 1, mine, got[REQUEST_COUNT];

    MPI_Allreduce_init(&mine, &got[KEPT_SUM], 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, MPI_INFO_NULL,
                       &requests[KEPT_SUM]);
    for (int turn = 0; turn < 2 * WAY_COUNT; turn++) {
        mine = 10 * turn + world_rank;
        MPI_Irecv(&got[RECEIVE], 1, MPI_INT, peer, 0, MPI_COMM_WORLD, &requests[RECEIVE]);
        /* Every other turn has no persistent request of MPI's. */
        (turn % 2 ? MPI_Recv_init : PMPI_Irecv)(&got[KEPT_RECEIVE], 1, MPI_INT, peer, 1,
                                                MPI_COMM_WORLD, &requests[KEPT_RECEIVE]);
        if (turn % 2)
            MPI_Start(&requests[KEPT_RECEIVE]);
        MPI_Send(&mine, 1, MPI_INT, peer, 1, MPI_COMM_WORLD);
        /* So that the peer has to wait. The case passes in any order. */
        if (world_rank == turn % 2)
            usleep(2000);
        MPI_Isend(&mine, 1, MPI_INT, peer, 0, MPI_COMM_WORLD, &requests[SEND]);
        MPI_Iallreduce(&mine, &got[SUM], 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &requests[SUM]);
        MPI_Start(&requests[KEPT_SUM]);
        end_all(turn / 2, requests);
        REQUIRE_EQUAL(got[RECEIVE], 10 * turn + peer);
        REQUIRE_EQUAL(got[SUM], 20 * turn + 1);
        REQUIRE_EQUAL(got[KEPT_SUM], 20 * turn + 1);
        REQUIRE_EQUAL(got[KEPT_RECEIVE], 10 * turn + peer);
        if (turn % 2)
            MPI_Request_free(&requests[KEPT_RECEIVE]);
    }
    MPI_Request_free(&requests[KEPT_SUM]);

    MPI_Irecv(&got[RECEIVE], 1, MPI_INT, peer, 0, MPI_COMM_WORLD, &requests[RECEIVE]);
    MPI_Send(&mine, 1, MPI_INT, peer, 0, MPI_COMM_WORLD);
    MPI_Wait(&requests[RECEIVE], MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
