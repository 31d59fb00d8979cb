/* Runs whose reports are known beforehand. A unit of their time is 100,000 s. */
#include "tests/report/clock.h"

#include <errno.h>
#include <setjmp.h>
#include <sys/wait.h>

enum { UNIT_S = 100000, MOST_RANKS = 4 };

/* Rank 1 keeps each other rank waiting for 30 units, and all move data for 10. */
static void one_late(void)
{
    for (int step = 0; step < 10; step++) {
        stage(1, 3L * UNIT_S, UNIT_S);
        check_sum(MPI_COMM_WORLD, step);
        check_sum(MPI_COMM_SELF, step);
    }
}

/* Each call keeps the others waiting for 2 units, for another rank. The last moves data for 1. */
static void other_shapes(void)
{
    int ones[MOST_RANKS] = {1, 1, 1, 1}, places[MOST_RANKS] = {0, 1, 2, 3}, got[MOST_RANKS];
    MPI_Comm copy;

    MPI_Comm_dup(MPI_COMM_WORLD, &copy);
    stage(2, 2L * UNIT_S, 0);
    MPI_Bcast(ones, 1, MPI_INT, 2, copy);
    MPI_Comm_free(&copy);
    stage(0, 2L * UNIT_S, UNIT_S);
    MPI_Alltoallv(ones, ones, places, MPI_INT, got, ones, places, MPI_INT, MPI_COMM_WORLD);
}

/* Only its own half waits for rank 3, and the other half is gone before it comes. */
static void late_in_one_half(void)
{
    MPI_Comm half;

    MPI_Comm_split(MPI_COMM_WORLD, world_rank / 2, 0, &half);
    if (world_rank < 2)
        check_sum(half, 0);
    stage(3, 5L * UNIT_S, 0);
    if (world_rank < 2)
        shared->entries++, is_entering = false;
    else
        check_sum(half, 0);
    await_count(&shared->entries, world_size);
}

/* Rank 1 starts the call 4 units after rank 0 has begun to wait for it. */
static void late_to_a_request(void)
{
    int mine = 1, sum;
    MPI_Request request;

    if (world_rank == 1)
        stage(1, 4L * UNIT_S, 0);
    MPI_Iallreduce(&mine, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request);
    if (world_rank == 0) {
        stage(1, 0, 0);
        readings_to_skip = 1; /* that of MPI_Wait as a whole */
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    REQUIRE_EQUAL(sum, 2);
}

/* The collective is done, and rank 0 waits 3 units for the message beside it. */
static void mixed_wait(void)
{
    int mine = 1, sum, is_done = 0;
    MPI_Request requests[2];

    MPI_Iallreduce(&mine, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &requests[0]);
    while (!is_done)
        MPI_Request_get_status(requests[0], &is_done, MPI_STATUS_IGNORE);
    if (world_rank == 0) {
        MPI_Irecv(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD, &requests[1]);
        stage(1, 0, 0);
        readings_to_skip = 2; /* the start of MPI_Waitall, and of its wait for collectives */
    } else {
        stage(1, 3L * UNIT_S, 0);
        MPI_Isend(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, &requests[1]);
    }
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

/* Communicators of the same ranks, with no parent. Rank 1 is a unit late in each. */
static void orphans(void)
{
    MPI_Group everyone;
    MPI_Comm comm;

    MPI_Comm_group(MPI_COMM_WORLD, &everyone);
    for (int step = 0; step < 5; step++) {
        MPI_Comm_create_group(MPI_COMM_WORLD, everyone, 0, &comm);
        stage(1, UNIT_S, 0);
        check_sum(comm, step);
        MPI_Comm_free(&comm);
    }
    MPI_Group_free(&everyone);
}

/* The root is held for 2 units, and gone before rank 1 comes. */
static void held_sender(void)
{
    int number = 0;

    if (world_rank == 0) {
        step_after_entry_s = 2L * UNIT_S;
        is_entering = true;
    } else {
        await_count(&shared->arrivals, 1);
    }
    MPI_Bcast(&number, 1, MPI_INT, 0, MPI_COMM_WORLD);
    shared->arrivals++;
}

/* In more calls than are kept, rank 1 is 0.01 units late, but runs ahead through 8 of them. */
static void late_after_running_ahead(void)
{
    for (int step = 0, number = 0; step < 10000; step++) {
        stage(1, 1000, 0);

        bool was_entering = is_entering;
        for (int i = 0; i < 8; i++) {
            is_entering = false;
            MPI_Bcast(&number, 1, MPI_INT, 0, MPI_COMM_WORLD);
        }
        is_entering = was_entering;
        check_sum(MPI_COMM_WORLD, step);
    }
}

static jmp_buf escape;

static void jump_out(MPI_Comm *comm, int *code, ...)
{
    (void)comm, (void)code;
    longjmp(escape, 1);
}

static __attribute__((noinline)) void probe_from_deeper(void)
{
    int flags[1024];

    MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, flags, MPI_STATUS_IGNORE);
}

/* Errors go where they would without the report, and timing goes on after them. */
static void errors(void)
{
    MPI_Errhandler handler;
    MPI_Comm comm;

    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
#ifdef MPICH
    REQUIRE(MPI_Send(&comm, 1, (MPI_Datatype)12345, 0, 0, comm) != MPI_SUCCESS);
#endif
    MPI_Comm_create_errhandler(jump_out, &handler);
    MPI_Comm_set_errhandler(comm, handler);
    if (setjmp(escape) == 0)
        MPI_Ssend(NULL, 0, MPI_INT, world_size, 0, comm);
    probe_from_deeper();
}

static void spawns(void)
{
    MPI_Comm other;

    MPI_Comm_get_parent(&other);
    if (other == MPI_COMM_NULL)
        MPI_Comm_spawn(program_invocation_name, (char *[]){"spawns", NULL}, 1, MPI_INFO_NULL, 0,
                       MPI_COMM_WORLD, &other, MPI_ERRCODES_IGNORE);
    MPI_Comm_disconnect(&other);
}

/* More calls than are kept. The two ranks wait for each other by chance, 0.003 units on average,
 * and move data for 0.001 or 0.003. Rank 0 keeps the other for 100 units once. */
static void many_calls(void)
{
    uint64_t random = 1;

    for (int step = 0; step < 50000; step++) {
        int late = draw(&random, 2);

        stage(late, draw(&random, 601), step % 2 ? 100 : 300);
        check_sum(MPI_COMM_WORLD, step);
        if (step == 777) {
            stage(0, 100L * UNIT_S, 0);
            check_sum(MPI_COMM_WORLD, step);
        }
    }
}

/* Rank 0 waits for 1, 2 and 4 units in a receive, a wait and a fence. */
static void other_calls(void)
{
    static double numbers[100];
    MPI_Datatype three;
    MPI_Request request;
    MPI_File file;
    MPI_Win window;
    int flag;

    MPI_Type_contiguous(3, MPI_DOUBLE, &three);
    MPI_Type_commit(&three);
    stage(1, UNIT_S, 0);
    if (world_rank == 0) {
        MPI_Recv(numbers, 100, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Irecv(numbers, 1, three, 1, 0, MPI_COMM_WORLD, &request);
        stage(1, 0, 0);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else {
        MPI_Send(numbers, 100, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
        stage(1, 2L * UNIT_S, 0);
        MPI_Send(numbers, 1, three, 0, 0, MPI_COMM_WORLD);
    }
    MPI_Send(numbers, 5, three, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
    MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);

    MPI_Win_create(numbers, sizeof numbers, sizeof *numbers, MPI_INFO_NULL, MPI_COMM_WORLD,
                   &window);
    MPI_Win_fence(0, window);
    MPI_Put(numbers + 50, 2, MPI_DOUBLE, 1 - world_rank, 0, 2, MPI_DOUBLE, window);
    stage(1, 4L * UNIT_S, 0);
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);

    MPI_File_open(MPI_COMM_WORLD, "numbers", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL,
                  &file);
    MPI_File_write_at_all(file, world_rank * 240L, numbers, 10, three, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    MPI_Type_free(&three);
}

static void hangs(void)
{
    check_sum(MPI_COMM_WORLD, 0);
    printf("pid %d\n", getpid());
    fflush(stdout);
    MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

/* Its child must leave the report alone. */
static void exits(void)
{
    pid_t child = fork();

    if (child == 0)
        exit(0);
    REQUIRE(waitpid(child, NULL, 0) == child);
    check_sum(MPI_COMM_WORLD, 0);
    exit(0);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {CASE(one_late),
                                             CASE(other_shapes),
                                             CASE(late_in_one_half),
                                             CASE(late_to_a_request),
                                             CASE(many_calls),
                                             CASE(other_calls),
                                             CASE(hangs),
                                             CASE(exits),
                                             CASE(mixed_wait),
                                             CASE(orphans),
                                             CASE(held_sender),
                                             CASE(late_after_running_ahead),
                                             CASE(errors),
                                             CASE(spawns),
                                             {0}};

    (void)argc;
    open_clock();
    return run_cases(cases, argv + 1, MPI_THREAD_SINGLE);
}
