/* Communicators, datatypes and processes that come and go. */
#include "tests/mpi/calls.h"
#include "tests/mpi/process.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>

static const char *program;

static MPI_Comm duplicate(MPI_Comm comm)
{
    MPI_Comm copy;

    MPI_Comm_dup(comm, &copy);
    return copy;
}

/* The new communicator gets a freed handle on one rank only, and numbers the ranks otherwise. */
static void communicator_handles_are_reused(void)
{
    for (int round = 0; round < 8; round++) {
        MPI_Comm comm, alone = MPI_COMM_NULL;

        if (world_rank == round % world_size)
            alone = duplicate(MPI_COMM_SELF);
        MPI_Comm_split(MPI_COMM_WORLD, 0, round % 2 ? world_rank : -world_rank, &comm);
        if (alone != MPI_COMM_NULL) {
            check_every_collective(alone, 3, 1);
            PMPI_Comm_free(&alone);
        }
        for (int i = 0; i < 100; i++)
            check_sum(comm, i);
        check_every_collective(comm, 3, 2);
        (round % 4 < 2 ? PMPI_Comm_free : MPI_Comm_free)(&comm);
    }
}

/* Each type has the last one's size and handle, and another layout. */
static void datatype_handles_are_reused(void)
{
    for (int round = 0; round < 12; round++) {
        int data[12], stride = (round + world_rank) % 3 + 1;
        MPI_Datatype type;

        if (stride == 1)
            MPI_Type_contiguous(4, MPI_INT, &type);
        else
            MPI_Type_vector(4, 1, stride, MPI_INT, &type);
        MPI_Type_commit(&type);
        for (int i = 0; i < 12; i++)
            data[i] = world_rank == 0 ? i / stride + round : -1;
        MPI_Bcast(data, 1, type, 0, MPI_COMM_WORLD);
        for (int i = 0; world_rank != 0 && i < 12; i++)
            REQUIRE_EQUAL(data[i], i % stride == 0 && i < 4 * stride ? i / stride + round : -1);
        (round % 2 ? PMPI_Type_free : MPI_Type_free)(&type);
    }
}

/* A duplicate copies attributes, but must not share its parent's state. */
static void duplicate_outlives_parent(void)
{
    MPI_Comm parent = duplicate(MPI_COMM_WORLD), child;

    check_sum(parent, 1);
    child = duplicate(parent);
    check_sum(child, 2);
    check_sum(parent, 3);
    MPI_Comm_free(&parent);
    check_every_collective(child, 3, 4);
    MPI_Comm_free(&child);
}

/* The root is gone, and has used its next communicator, before the other rank reads. */
static void freeing_waits_for_nobody(void)
{
    MPI_Comm comm = duplicate(MPI_COMM_WORLD), next = duplicate(MPI_COMM_WORLD);

    check_sum(comm, 1);
    if (world_rank == 0) {
        check_plain(comm, BCAST, 100, 0);
        MPI_Comm_free(&comm);
    }
    check_every_collective(next, 100, 1);
    if (world_rank != 0) {
        check_plain(comm, BCAST, 100, 0);
        MPI_Comm_free(&comm);
    }
    MPI_Comm_free(&next);
}

static void thousands_of_communicators(void)
{
    static MPI_Comm comms[2000];
    struct rlimit files;
    long descriptors;

    REQUIRE(getrlimit(RLIMIT_NOFILE, &files) == 0);
    files.rlim_cur = core_min(files.rlim_cur, 1024);
    REQUIRE(setrlimit(RLIMIT_NOFILE, &files) == 0);
    check_sum(MPI_COMM_WORLD, 0);
    descriptors = open_descriptors();
    for (size_t i = 0; i < CORE_LENGTH(comms); i++) {
        comms[i] = duplicate(MPI_COMM_WORLD);
        check_sum(comms[i], (long)i);
    }
    REQUIRE_EQUAL(open_descriptors(), descriptors);
    REQUIRE(arena_bytes() <= world_size * 8 * (long)CORE_MIB);
    for (size_t i = 0; i < CORE_LENGTH(comms); i++) {
        check_sum(comms[i], -(long)i);
        MPI_Comm_free(&comms[i]);
    }
    /* There is room again. */
    MPI_Barrier(duplicate(MPI_COMM_WORLD));
}

static void hundred_thousand_cycles(void)
{
    long descriptors = 0, kib = 0, shared_bytes = arena_bytes();

    for (long i = 0; i < 100000; i++) {
        MPI_Comm comm = duplicate(MPI_COMM_WORLD);

        check_plain(comm, i % 2 ? BCAST : ALLREDUCE, i % 3 ? 1 : 100, (uint64_t)i / 2);
        MPI_Comm_free(&comm);
        if (i == 10000) {
            descriptors = open_descriptors();
            kib = private_kib();
        }
    }
    REQUIRE_EQUAL(open_descriptors(), descriptors);
    REQUIRE(arena_bytes() < shared_bytes + 256 * (long)CORE_KIB);
    REQUIRE_THAT(private_kib() < kib + 1024 || getenv("ASAN_OPTIONS") || getenv("TSAN_OPTIONS"),
                 "memory grew from %ld to %ld KiB", kib, private_kib());
}

/* Calls Allreduce and Bcast on communicators old and new. */
static int at_finalize(MPI_Comm self, int key, void *used, void *extra)
{
    MPI_Comm fresh = duplicate(MPI_COMM_WORLD);

    (void)key;
    (void)extra;
    check_sum(self, 1);
    check_sum(MPI_COMM_WORLD, 2);
    check_sum(*(MPI_Comm *)used, 3);
    check_plain(fresh, BCAST, 100, 4);
    MPI_Comm_free(&fresh);
    if (world_rank == 0)
        puts("the callback ran");
    return MPI_SUCCESS;
}

/* One callback is set before any collective, and one after. */
static void collectives_inside_finalize(void)
{
    static MPI_Comm used;

    used = duplicate(MPI_COMM_WORLD);
    for (int i = 0; i < 2; i++) {
        int key;

        MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, at_finalize, &key, NULL);
        MPI_Comm_set_attr(MPI_COMM_SELF, key, &used);
        MPI_Barrier(MPI_COMM_SELF);
        MPI_Barrier(used);
    }
}

static void fork_and_system(void)
{
    for (uint64_t round = 0; round < 3; round++) {
        pid_t child;
        int status;

        check_every_collective(MPI_COMM_WORLD, 20000, round);
        fflush(NULL);
        child = fork();
        if (child == 0)
            exit(7);
        REQUIRE(waitpid(child, &status, 0) == child && WIFEXITED(status));
        REQUIRE_EQUAL(WEXITSTATUS(status), 7);
        /* No child may write the report. */
        REQUIRE_EQUAL(system("test ! -e report.json"), 0); /* NOLINT(cert-env33-c) */
    }
    check_every_collective(MPI_COMM_WORLD, 20000, 9);
}

/* The parents make 9 calls with the children, and each side 9 on its own. */
static void spawn_and_merge(void)
{
    MPI_Comm inter, merged;
    bool child;

    MPI_Comm_get_parent(&inter);
    child = inter != MPI_COMM_NULL;
    if (!child) {
        MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
        if (MPI_Comm_spawn(program, (char *[]){"spawn_and_merge", NULL}, 1, MPI_INFO_NULL, 0,
                           MPI_COMM_WORLD, &inter, MPI_ERRCODES_IGNORE) != MPI_SUCCESS) {
            puts("this MPI cannot spawn");
            return;
        }
    }
    MPI_Intercomm_merge(inter, child, &merged);
    check_every_collective(merged, 3, 1);
    check_every_collective(MPI_COMM_WORLD, 3, 2);
    MPI_Comm_free(&merged);
    MPI_Comm_disconnect(&inter);
}

static void ignore(int signal)
{
    (void)signal;
}

/* As under a sampling profiler. */
static void interrupted_by_a_timer(void)
{
    struct itimerval often = {{0, 200}, {0, 200}};

    sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore}, NULL);
    setitimer(ITIMER_REAL, &often, NULL);
    for (uint64_t i = 0; i < 20; i++) {
        MPI_Comm comm = duplicate(MPI_COMM_WORLD);

        check_every_collective(comm, i % 4 ? 3 : 100000, i);
        MPI_Comm_free(&comm);
    }
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
}

/* For comparing with a run on stock MPI. */
static void print_footprint(void)
{
    check_every_collective(MPI_COMM_WORLD, 100000, 1);
    if (world_rank == 0)
        printf("threads %ld, descriptors %ld, caught %lx, ignored %lx, blocked %lx\n",
               count_entries("/proc/self/task"), open_descriptors(),
               proc_value("/proc/self/status", "SigCgt:", 16),
               proc_value("/proc/self/status", "SigIgn:", 16),
               proc_value("/proc/self/status", "SigBlk:", 16));
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        CASE(communicator_handles_are_reused),
        CASE(datatype_handles_are_reused),
        CASE(duplicate_outlives_parent),
        CASE(freeing_waits_for_nobody),
        CASE(thousands_of_communicators),
        CASE(hundred_thousand_cycles),
        CASE(collectives_inside_finalize),
        CASE(fork_and_system),
        CASE(spawn_and_merge),
        CASE(interrupted_by_a_timer),
        CASE(print_footprint),
        {0},
    };

    program = argv[0];
    (void)argc;
    return run_cases(cases, argv + 1, MPI_THREAD_SINGLE);
}
