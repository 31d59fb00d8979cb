/* Planted faults for the guards. Arguments name the cases. */
#include "tests/mpi/harness.h"
#include "tests/tools/steady_clock.h"

#include <sys/mman.h>

#define WORLD MPI_COMM_WORLD

static bool is_last(void)
{
    return world_rank == world_size - 1;
}

static bool log_says(const char *words)
{
    static char text[65536];
    FILE *log = fopen("output", "r");

    REQUIRE(log);
    text[fread(text, 1, sizeof text - 1, log)] = '\0';
    fclose(log);
    return strstr(text, words);
}

static _Noreturn void stay_away(void)
{
    be_absent();
    for (;;)
        pause();
}

/* The last rank comes only once the others have complained. */
static void late(void)
{
    (is_last() ? be_absent : take_position)();
    while (is_last() && !log_says("has waited"))
        usleep(50000);
    check_sum(WORLD, 1);
}

static void absent(void)
{
    (is_last() ? stay_away : take_position)();
    check_sum(WORLD, 1);
}

/* The ranks in between do their part and leave; they are not to blame. */
static void absent_from_reduce(void)
{
    int sum;

    (is_last() ? stay_away : take_position)();
    MPI_Reduce(&world_rank, &sum, 1, MPI_INT, MPI_SUM, 0, WORLD);
    stay_away();
}

static void absent_from_gather(void)
{
    (is_last() ? stay_away : take_position)();
    MPI_Gather(&world_rank, 1, MPI_INT, (int[3]){0}, 1, MPI_INT, 0, WORLD);
    stay_away();
}

/* Rank 0's duplication gets further than the others' before each call. */
static void beside_idup(void)
{
    MPI_Comm parents[] = {WORLD, MPI_COMM_NULL};

    MPI_Comm_split(WORLD, 0, -world_rank, &parents[1]);
    for (int round = 0; round < 8; round++) {
        MPI_Comm parent = parents[round % 2], copy;
        MPI_Request request;

        MPI_Comm_idup(parent, &copy, &request);
        for (int poll = 0, done; world_rank == 0 && poll < 100; poll++)
            MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        check_sum(parent, round);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        check_sum(copy, round);
        MPI_Comm_free(&copy);
    }
}

static void leaves_early(void)
{
    take_position();
    if (!is_last())
        MPI_Barrier(WORLD);
}

static void crossed(void)
{
    MPI_Comm solver;

    MPI_Comm_dup(WORLD, &solver);
    MPI_Comm_set_name(solver, "solver");
    check_sum(solver, 1);
    take_position();
    if (is_last())
        MPI_Barrier(WORLD);
    else
        check_sum(solver, 2);
}

static void other_collective(void)
{
    if (is_last())
        MPI_Barrier(WORLD);
    else
        check_sum(WORLD, 1);
}

static void other_count(void)
{
    double values[3] = {0};

    MPI_Allreduce(MPI_IN_PLACE, values, is_last() ? 0 : 3, MPI_DOUBLE, MPI_SUM, WORLD);
}

static void other_op(void)
{
    MPI_Allreduce(MPI_IN_PLACE, &(int){1}, 1, MPI_INT, is_last() ? MPI_MAX : MPI_SUM, WORLD);
}

static void other_root(void)
{
    MPI_Bcast(&(int){1}, 1, MPI_INT, world_rank, WORLD);
}

static void other_shares(void)
{
    int counts[] = {1 + world_rank, 2 - world_rank}, values[3] = {0};

    MPI_Reduce_scatter(MPI_IN_PLACE, values, counts, MPI_INT, MPI_SUM, WORLD);
}

enum { HALF_BYTES = 65536, COUNT = 2 * HALF_BYTES / sizeof(double) };

/* Memory that cannot hold a right result: on the last rank, its two halves are the same pages. */
static double *faulty_memory(void)
{
    int fd = memfd_create("halves", 0);
    char *memory = aligned_alloc(HALF_BYTES, 2 * HALF_BYTES);

    REQUIRE(memory && fd >= 0 && ftruncate(fd, HALF_BYTES) == 0);
    for (int half = 0; half < 2 && is_last(); half++)
        REQUIRE(mmap(memory + half * HALF_BYTES, HALF_BYTES, PROT_READ | PROT_WRITE,
                     MAP_SHARED | MAP_FIXED, fd, 0) != MAP_FAILED);
    return (double *)memory;
}

/* The halves differ in element 5 alone. */
static double *nearly_even_input(void)
{
    static double input[COUNT] = {[5] = 1.5};

    return input;
}

/* Open MPI 4's mpirun may deadlock if one rank aborts while another is in MPI_Finalize. */
static void stay_for_the_verdict(void)
{
    MPI_Barrier(WORLD);
}

static void wrong_sum(void)
{
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Allreduce(nearly_even_input(), faulty_memory(), COUNT, MPI_DOUBLE, MPI_SUM, WORLD);
    stay_for_the_verdict();
}

static void wrong_copy(void)
{
    MPI_Bcast(is_last() ? faulty_memory() : nearly_even_input(), COUNT, MPI_DOUBLE, 0, WORLD);
    stay_for_the_verdict();
}

static void wrong_block(void)
{
    double *input = allocate((size_t)2 * COUNT * sizeof *input);

    input[COUNT + 5] = 1.5;
    MPI_Scatter(input, COUNT, MPI_DOUBLE, faulty_memory(), COUNT, MPI_DOUBLE, 0, WORLD);
    stay_for_the_verdict();
}

static void wrong_scan(void)
{
    MPI_Exscan(nearly_even_input(), faulty_memory(), COUNT, MPI_DOUBLE, MPI_SUM, WORLD);
    stay_for_the_verdict();
}

/* NOLINTNEXTLINE(readability-non-const-parameter) */
static void keep_right(void *in, void *in_out, int *count, MPI_Datatype *type)
{
    (void)in, (void)in_out, (void)count, (void)type;
}

static void wrong_operand(void)
{
    MPI_Op op;

    MPI_Op_create(keep_right, 0, &op);
    MPI_Exscan(nearly_even_input(), faulty_memory(), COUNT, MPI_DOUBLE, op, WORLD);
    stay_for_the_verdict();
}

static void no_room(void)
{
    MPI_Gatherv(&world_rank, world_rank, MPI_INT, &(int){0}, (int[]){0, 0}, (int[]){0, 0}, MPI_INT,
                0, WORLD);
    stay_for_the_verdict();
}

static void sum_of(MPI_Datatype type)
{
    double zeros[2] = {0};

    MPI_Allreduce(MPI_IN_PLACE, zeros, 1, type, MPI_SUM, WORLD);
}

static void odd_integers(void)
{
    MPI_Datatype type;

    MPI_Type_create_f90_integer(9, &type);
    sum_of(type);
}

static void odd_reals(void)
{
    MPI_Datatype type;

    MPI_Type_create_f90_real(15, 300, &type);
    sum_of(type);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {CASE(steady_clock),
                                             CASE(late),
                                             CASE(absent),
                                             CASE(absent_from_reduce),
                                             CASE(absent_from_gather),
                                             CASE(beside_idup),
                                             CASE(leaves_early),
                                             CASE(crossed),
                                             CASE(other_collective),
                                             CASE(other_count),
                                             CASE(other_op),
                                             CASE(other_root),
                                             CASE(other_shares),
                                             CASE(wrong_sum),
                                             CASE(wrong_copy),
                                             CASE(wrong_block),
                                             CASE(wrong_scan),
                                             CASE(wrong_operand),
                                             CASE(no_room),
                                             CASE(odd_integers),
                                             CASE(odd_reals),
                                             {0}};

    (void)argc;
    return run_cases(cases, argv + 1, MPI_THREAD_SINGLE);
}
