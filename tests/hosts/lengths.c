/* Alltoalls between hosts in which ranks differ in length, and so in how they would send. */
#include "tests/mpi/calls.h"

enum { GAP = -7 };

static int value_of(int from, int to, int index)
{
    return (index * MAX_RANKS + from) * MAX_RANKS + to;
}

/* Each rank sends as much as it has room for. */
static void check_alltoall(const int *counts, bool in_place)
{
    int count = counts[world_rank], total = count * world_size;
    int *send = allocate((size_t)total * sizeof *send),
        *recv = allocate((size_t)total * sizeof *recv);
    bool is_cut = false;

    for (int i = 0; i < total; i++) {
        send[i] = value_of(world_rank, i / count, i % count);
        recv[i] = in_place ? send[i] : GAP;
    }

    int code = MPI_Alltoall(in_place ? MPI_IN_PLACE : send, count, MPI_INT, recv, count, MPI_INT,
                            MPI_COMM_WORLD);

    for (int i = 0; i < total; i++) {
        int from = i / count, before = in_place ? send[i] : GAP;

        is_cut |= counts[from] > count;
        REQUIRE_EQUAL(recv[i],
                      i % count < counts[from] ? value_of(from, world_rank, i % count) : before);
    }
    REQUIRE_EQUAL(code, is_cut ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
    free(send);
    free(recv);
}

/* Every way to give some ranks the one count, and the rest the other. */
static void mix_counts(int one, int other)
{
    int counts[MAX_RANKS] = {0};

    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    for (int some = 0; some < 1 << world_size; some++) {
        for (int rank = 0; rank < world_size; rank++)
            counts[rank] = some >> rank & 1 ? one : other;
        DOING("%d ints on the ranks %#x, and %d on the rest", one, some, other);
        check_alltoall(counts, false);
        check_alltoall(counts, true);
        check_alltoall(counts, world_rank % 2);
    }
}

static void bundled_beside_straight(void)
{
    mix_counts(10, 5000);
}

/* The longer block needs more than its frame. */
static void two_straight_lengths(void)
{
    mix_counts(5000, 35000);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        CASE(bundled_beside_straight), CASE(two_straight_lengths), {0}};

    (void)argc;
    return run_cases(cases, argv + 1, MPI_THREAD_SINGLE);
}
