/* Programs with a known number of calls, so that a script can check where each went. */
#include "tests/mpi/calls.h"

/* Each collective once with 3 ints a block, and once with 20,000. */
static void each_twice(void)
{
    check_every_collective(MPI_COMM_WORLD, 3, 1);
    check_every_collective(MPI_COMM_WORLD, 20000, 2);
}

static void hundred_sums(void)
{
    for (int i = 0; i < 100; i++)
        check_sum(MPI_COMM_WORLD, i);
}

static void two_hundred_bcasts(void)
{
    for (uint64_t i = 0; i < 200; i++)
        check_plain(MPI_COMM_WORLD, BCAST, 2, i);
}

/* PMPI always means stock MPI. */
static void through_pmpi(void)
{
    int one = 1, sum = 0;

    PMPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    REQUIRE_EQUAL(sum, world_size);
}

/* Does not commute: it appends digits. */
static void append(void *in, void *inout, int *count, MPI_Datatype *type)
{
    (void)type;
    for (int i = 0; i < *count; i++) {
        long *right = (long *)inout + i, shift = 10;

        while (shift <= *right)
            shift *= 10;
        *right += ((long *)in)[i] * shift;
    }
}

static void user_op(void)
{
    long mine[MAX_RANKS], got = 0, want = 0;
    int ones[MAX_RANKS];
    MPI_Op op;

    MPI_Op_create(append, 0, &op);
    for (int rank = 0; rank < world_size; rank++) {
        mine[rank] = world_rank + 1;
        ones[rank] = 1;
        want = want * 10 + rank + 1;
    }
    MPI_Allreduce(mine, &got, 1, MPI_LONG, op, MPI_COMM_WORLD);
    REQUIRE_EQUAL(got, want);
    got = 0;
    MPI_Reduce(mine, &got, 1, MPI_LONG, op, 0, MPI_COMM_WORLD);
    REQUIRE_EQUAL(got, world_rank == 0 ? want : 0);
    got = 0;
    MPI_Reduce_scatter(mine, &got, ones, MPI_LONG, op, MPI_COMM_WORLD);
    REQUIRE_EQUAL(got, want);
    got = 0;
    MPI_Reduce_scatter_block(mine, &got, 1, MPI_LONG, op, MPI_COMM_WORLD);
    REQUIRE_EQUAL(got, want);
    MPI_Op_free(&op);
}

/* Needs 2 ranks. Makes 3 calls between them, then 9 on their union. */
static void intercommunicator(void)
{
    MPI_Comm inter, merged;
    int mine = 10 + world_rank, got = 0;

    MPI_Intercomm_create(MPI_COMM_SELF, 0, MPI_COMM_WORLD, 1 - world_rank, 0, &inter);
    MPI_Allreduce(&mine, &got, 1, MPI_INT, MPI_SUM, inter);
    REQUIRE_EQUAL(got, 11 - world_rank);
    MPI_Bcast(&mine, 1, MPI_INT, world_rank == 0 ? MPI_ROOT : 0, inter);
    REQUIRE_EQUAL(mine, 10);
    MPI_Barrier(inter);
    MPI_Intercomm_merge(inter, 0, &merged);
    check_every_collective(merged, 3, 1);
}

/* Each collective but Barrier once, with nothing to move. */
static void empty_calls(void)
{
    MPI_Comm world = MPI_COMM_WORLD;
    int zeros[MAX_RANKS] = {0};

    REQUIRE_EQUAL(MPI_Allreduce(NULL, NULL, 0, MPI_INT, MPI_SUM, world), MPI_SUCCESS);
    REQUIRE_EQUAL(MPI_Reduce(NULL, NULL, 0, MPI_INT, MPI_SUM, 0, world), MPI_SUCCESS);
    REQUIRE_EQUAL(MPI_Reduce_scatter(NULL, NULL, zeros, MPI_INT, MPI_SUM, world), MPI_SUCCESS);
    REQUIRE_EQUAL(MPI_Reduce_scatter_block(NULL, NULL, 0, MPI_INT, MPI_SUM, world), MPI_SUCCESS);
    REQUIRE_EQUAL(MPI_Bcast(NULL, 0, MPI_INT, 0, world), MPI_SUCCESS);
    REQUIRE_EQUAL(MPI_Allgather(NULL, 0, MPI_INT, NULL, 0, MPI_INT, world), MPI_SUCCESS);
    REQUIRE_EQUAL(MPI_Allgatherv(NULL, 0, MPI_INT, NULL, zeros, zeros, MPI_INT, world),
                  MPI_SUCCESS);
    REQUIRE_EQUAL(MPI_Alltoall(NULL, 0, MPI_INT, NULL, 0, MPI_INT, world), MPI_SUCCESS);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        CASE(each_twice), CASE(hundred_sums),      CASE(two_hundred_bcasts), CASE(through_pmpi),
        CASE(user_op),    CASE(intercommunicator), CASE(empty_calls),        {0},
    };

    (void)argc;
    return run_cases(cases, argv + 1, MPI_THREAD_SINGLE);
}
