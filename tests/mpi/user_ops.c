/* Ops as programs really write them. */
#include "tests/mpi/calls.h"

#include <pthread.h>
#include <setjmp.h>
#include <sys/resource.h>

#define WORLD MPI_COMM_WORLD

/* NOLINTBEGIN(readability-non-const-parameter): the signature is MPI's */

static int expected_count;

/* The first word says how many follow. It also leaves its left operand in ruins. */
static void append_list(void *in, void *inout, int *count, MPI_Datatype *type)
{
    int *left = in, *right = inout;

    (void)type;
    REQUIRE_EQUAL(*count, expected_count);
    memmove(right + 1 + *left, right + 1, (size_t)*right * sizeof(int));
    memcpy(right + 1, left + 1, (size_t)*left * sizeof(int));
    *right += *left;
    memset(left, 0x7f, (size_t)*count * sizeof(int));
}

static void require_list(const int *list, int length)
{
    REQUIRE_EQUAL(*list, length);
    for (int rank = 0; rank < length; rank++)
        REQUIRE_EQUAL(list[1 + rank], rank);
}

static void takes_its_buffer_whole(void)
{
    static int send[300000], recv[CORE_LENGTH(send)];
    MPI_Op op;

    MPI_Op_create(append_list, 0, &op);
    send[0] = 1;
    send[1] = world_rank;
    for (expected_count = 30; expected_count <= (int)CORE_LENGTH(send); expected_count *= 100) {
        MPI_Allreduce(send, recv, expected_count, MPI_INT, op, WORLD);
        require_list(recv, world_size);
        MPI_Reduce(send, recv, expected_count, MPI_INT, op, 0, WORLD);
        require_list(recv, world_size);
        MPI_Scan(send, recv, expected_count, MPI_INT, op, WORLD);
        require_list(recv, world_rank + 1);
        REQUIRE(send[0] == 1 && send[1] == world_rank && send[2] == 0);
    }
    MPI_Op_free(&op);
}

static MPI_Comm inner_comm;
static pthread_t caller;

/* Both ranks call it equally often. */
static void add_after_collectives(void *in, void *inout, int *count, MPI_Datatype *type)
{
    REQUIRE(pthread_equal(pthread_self(), caller));
    check_plain(inner_comm, ALLREDUCE, 20000, 1);
    check_plain(inner_comm, ALLTOALLV, 20000, 2);
    MPI_Reduce_local(in, inout, *count, *type, MPI_SUM);
}

static void calls_mpi(void)
{
    enum { COUNT = 3000 };
    int values[COUNT];
    MPI_Op op;

    caller = pthread_self();
    MPI_Comm_dup(world_size == 2 ? WORLD : MPI_COMM_SELF, &inner_comm);
    MPI_Op_create(add_after_collectives, 0, &op);
    for (int i = 0; i < COUNT; i++)
        values[i] = i * world_rank;
    MPI_Allreduce(MPI_IN_PLACE, values, COUNT, MPI_INT, op, WORLD);
    for (int i = 0; i < COUNT; i++)
        REQUIRE_EQUAL(values[i], i * world_size * (world_size - 1) / 2);
    MPI_Op_free(&op);
    MPI_Comm_free(&inner_comm);
}

struct best {
    double value;
    int index;
};

/* Assigning a struct writes its padding too. */
static void keep_best(void *in, void *inout, int *count, MPI_Datatype *type)
{
    struct best *left = in, *right = inout;

    (void)type;
    REQUIRE((uintptr_t)left % _Alignof(struct best) == 0 &&
            (uintptr_t)right % _Alignof(struct best) == 0);
    for (int i = 0; i < *count; i++)
        if (left[i].value > right[i].value)
            memcpy(&right[i], &left[i], sizeof *right);
}

static void on_padded_structs(void)
{
    static struct best send[5000], recv[CORE_LENGTH(send)];
    MPI_Datatype kinds[] = {MPI_DOUBLE_INT, MPI_DATATYPE_NULL};
    MPI_Op op;

    MPI_Op_create(keep_best, 1, &op);
    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, sizeof(double)},
                           (MPI_Datatype[]){MPI_DOUBLE, MPI_INT}, &kinds[1]);
    MPI_Type_commit(&kinds[1]);
    for (size_t i = 0; i < CORE_LENGTH(send); i++)
        send[i] =
            (struct best){(double)((i + (size_t)world_rank) % (size_t)world_size), world_rank};
    for (int call = 0; call < 80; call++) {
        int count = call < 78 ? 1 : (int)CORE_LENGTH(send);

        memset(recv, 0, sizeof recv);
        MPI_Allreduce(send, recv, count, kinds[call % 2], op, WORLD);
        for (int i = 0; i < count; i++)
            REQUIRE(recv[i].value == world_size - 1 &&
                    (i + recv[i].index) % world_size == world_size - 1);
    }
    MPI_Type_free(&kinds[1]);
    MPI_Op_free(&op);
}

static long far_away[3];

static void add_far_away(void *in, void *inout, int *count, MPI_Datatype *type)
{
    (void)count, (void)type;
    for (int i = 0; i < 3; i += 2)
        *(long *)((uintptr_t)inout + (uintptr_t)&far_away[i]) +=
            *(long *)((uintptr_t)in + (uintptr_t)&far_away[i]);
}

static void from_the_bottom(void)
{
    MPI_Datatype type;
    MPI_Op op;

    MPI_Op_create(add_far_away, 1, &op);
    MPI_Type_create_hindexed_block(2, 1, (MPI_Aint[]){(MPI_Aint)far_away, (MPI_Aint)&far_away[2]},
                                   MPI_LONG, &type);
    MPI_Type_commit(&type);
    for (int call = 0; call < 40; call++) {
        far_away[0] = far_away[1] = 1;
        far_away[2] = 2;
        if (call % 2)
            MPI_Allreduce(MPI_IN_PLACE, MPI_BOTTOM, 1, type, op, WORLD);
        else
            MPI_Reduce(world_rank == 0 ? MPI_IN_PLACE : MPI_BOTTOM, MPI_BOTTOM, 1, type, op, 0,
                       WORLD);

        long ranks = call % 2 || world_rank == 0 ? world_size : 1;
        REQUIRE(far_away[0] == ranks && far_away[1] == 1 && far_away[2] == 2 * ranks);
    }
    MPI_Type_free(&type);
    MPI_Op_free(&op);
}

enum { ROWS = 200, ROW_LONGS = 1 << 18 };

static void add_columns(void *in, void *inout, int *count, MPI_Datatype *type)
{
    (void)count, (void)type;
    for (size_t row = 0; row < ROWS; row++)
        ((long *)inout)[row * ROW_LONGS] += ((long *)in)[row * ROW_LONGS];
}

/* One column of a matrix of 400 MiB. There is address space for little more than two copies. */
static void on_a_sparse_type(void)
{
    size_t bytes = sizeof(long) * ROWS * ROW_LONGS;
    long *matrix = allocate(bytes), pages;
    struct rlimit before, limit;
    FILE *statm = fopen("/proc/self/statm", "r");
    char text[64];
    MPI_Datatype column;
    MPI_Op op;

    MPI_Op_create(add_columns, 1, &op);
    MPI_Type_vector(ROWS, 1, ROW_LONGS, MPI_LONG, &column);
    MPI_Type_commit(&column);
    for (size_t row = 0; row < ROWS; row++)
        matrix[row * ROW_LONGS] = (long)row;
    REQUIRE(statm && fgets(text, sizeof text, statm) && getrlimit(RLIMIT_AS, &before) == 0);
    pages = strtol(text, NULL, 10);
    limit = (struct rlimit){(rlim_t)(pages * getpagesize()) + 3 * bytes, before.rlim_max};
    REQUIRE(setrlimit(RLIMIT_AS, &limit) == 0);
    MPI_Allreduce(MPI_IN_PLACE, matrix, 1, column, op, WORLD);
    setrlimit(RLIMIT_AS, &before);
    for (size_t row = 0; row < ROWS; row++)
        REQUIRE_EQUAL(matrix[row * ROW_LONGS], (long)row * world_size);
    fclose(statm);
    free(matrix);
    MPI_Type_free(&column);
    MPI_Op_free(&op);
}

static jmp_buf landing;

static void jump(void *in, void *inout, int *count, MPI_Datatype *type)
{
    (void)in, (void)inout, (void)count, (void)type;
    longjmp(landing, 1);
}

/* NOLINTEND(readability-non-const-parameter) */

static void never_returns(void)
{
    int sum;
    MPI_Op op;

    MPI_Op_create(jump, 1, &op);
    if (setjmp(landing) == 0) {
        MPI_Allreduce(&world_rank, &sum, 1, MPI_INT, op, WORLD);
        REQUIRE(false);
    }
    check_every_collective(WORLD, 3, 1);
    MPI_Op_free(&op);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        CASE(takes_its_buffer_whole),
        CASE(calls_mpi),
        CASE(on_padded_structs),
        CASE(from_the_bottom),
        CASE(on_a_sparse_type),
        CASE(never_returns),
        {0},
    };

    (void)argc;
    return run_cases(cases, argv + 1, MPI_THREAD_SINGLE);
}
