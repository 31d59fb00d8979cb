/* What a rank without the shim may do first, while the others are in the handshake. */
#include "tests/mpi/harness.h"

static void nothing(void)
{
}

static void allreduce(void)
{
    check_sum(MPI_COMM_WORLD, 1);
}

/* The next three may match the handshake's own messages. */
static void start_allreduce(int count)
{
    long *values = allocate((size_t)count * sizeof *values);
    MPI_Request request;

    MPI_Iallreduce(MPI_IN_PLACE, values, count, MPI_LONG, MPI_SUM, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    free(values);
}

static void short_iallreduce(void)
{
    start_allreduce(1);
}

static void long_iallreduce(void)
{
    start_allreduce(100000);
}

static void duplicate(void)
{
    MPI_Comm copy;

    MPI_Comm_dup(MPI_COMM_WORLD, &copy);
    MPI_Comm_free(&copy);
}

/* Every rank sends the next one its rank, and must get nothing else. */
static void wildcard(void)
{
    int got = -1;

    MPI_Sendrecv(&world_rank, 1, MPI_INT, (world_rank + 1) % world_size, 0, &got, 1, MPI_INT,
                 MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    REQUIRE_EQUAL(got, (world_rank + world_size - 1) % world_size);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {CASE(nothing),
                                             CASE(allreduce),
                                             CASE(short_iallreduce),
                                             CASE(long_iallreduce),
                                             CASE(duplicate),
                                             CASE(wildcard),
                                             {0}};

    (void)argc;
    return run_cases(cases, argv + 1, MPI_THREAD_SINGLE);
}
