/* Shared memory: how much of it, and what happens when one rank cannot have it. */
#include "tests/mpi/calls.h"
#include "tests/mpi/process.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>

static void work(void)
{
    check_every_collective(MPI_COMM_WORLD, 3, 1);
    check_every_collective(MPI_COMM_WORLD, 300000, 2);
}

static void live_communicators(void)
{
    work();
    REQUIRE(arena_bytes() > 0 && arena_bytes() <= 2 * (long)CORE_MIB * world_size);
    for (uint64_t i = 0; i < 300; i++) {
        MPI_Comm comm;

        MPI_Comm_dup(MPI_COMM_WORLD, &comm);
        check_plain(comm, (enum coll)(i % COLL_COUNT), i % 10 ? 1000 : 30000, i);
    }
    REQUIRE_THAT(arena_bytes() <= 4 * (long)CORE_MIB * world_size, "%ld bytes", arena_bytes());
}

/* Runs the calls on stock MPI first, so that it has what it needs before things get scarce. */
static void warm_up_stock(void)
{
    static char data[MAX_RANKS * 256];

    for (int i = 0; i < 100; i++)
        PMPI_Allgather(MPI_IN_PLACE, 0, MPI_BYTE, data, 256, MPI_BYTE, MPI_COMM_WORLD);
}

static void small_work(void)
{
    MPI_Comm comm;

    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    for (int i = 0; i < 20; i++)
        check_sum(comm, i);
}

static void fill_dev_shm(void)
{
    struct statvfs room;

    warm_up_stock();
    REQUIRE(statvfs("/dev/shm", &room) == 0);
    REQUIRE_THAT(room.f_blocks * room.f_frsize <= 64 * CORE_MIB,
                 "this /dev/shm is not the test's own");
    if (world_rank == 0)
        REQUIRE(posix_fallocate(open("/dev/shm", O_TMPFILE | O_RDWR, 0600), 0,
                                (off_t)(room.f_bavail * room.f_frsize - 256 * CORE_KIB)) == 0);
    PMPI_Barrier(MPI_COMM_WORLD);
}

/* Stock MPI touches its own shared memory late, and gets SIGBUS if pgshim has left it no room. */
static void many_communicators_then_messages(void)
{
    static char data[400][4000];
    MPI_Request requests[CORE_LENGTH(data)];
    MPI_Comm comm;

    for (int i = 0; i < 1900; i++) {
        MPI_Comm_dup(MPI_COMM_WORLD, &comm);
        check_sum(comm, i);
    }
    for (size_t i = 0; i < CORE_LENGTH(data); i++) {
        data[i][0] = (char)(world_rank == 0);
        if (world_rank == 0)
            MPI_Isend(data[i], sizeof(*data), MPI_BYTE, 1, 0, comm, &requests[i]);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    for (size_t i = 0; i < CORE_LENGTH(data); i++) {
        if (world_rank == 0)
            MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
        else
            MPI_Recv(data[i], sizeof(*data), MPI_BYTE, 0, 0, comm, MPI_STATUS_IGNORE);
        REQUIRE_EQUAL(data[i][0], 1);
    }
}

/* Once MPI has started, pgshim needs no descriptor, file size or locked memory. */
static void work_with_limits_on_rank_1(void)
{
    static const int resources[] = {RLIMIT_NOFILE, RLIMIT_FSIZE, RLIMIT_MEMLOCK};
    struct rlimit usual[CORE_LENGTH(resources)];
    MPI_Comm comm;

    warm_up_stock();
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    for (size_t i = 0; world_rank == 1 && i < CORE_LENGTH(resources); i++) {
        REQUIRE(getrlimit(resources[i], &usual[i]) == 0);
        REQUIRE(setrlimit(resources[i], &(struct rlimit){3, usual[i].rlim_max}) == 0);
    }
    check_every_collective(comm, 3000, 1);
    for (size_t i = 0; world_rank == 1 && i < CORE_LENGTH(resources); i++)
        REQUIRE(setrlimit(resources[i], &usual[i]) == 0);
}

/* As Docker's default profile once did. */
static void deny_single_copy_on_rank_1(void)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_writev, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
    };

    if (world_rank == 1) {
        REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
        REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
                      &(struct sock_fprog){CORE_LENGTH(filter), filter}) == 0);
    }
}

/* Leaves "pid.RANK" once shared memory is in use, and never ends. */
static void run_until_killed(void)
{
    char name[32], pid[32];

    work();
    REQUIRE(arena_bytes() > 0);
    snprintf(name, sizeof(name), "pid.%d", world_rank);
    snprintf(pid, sizeof(pid), "%d", getpid());
    REQUIRE(symlink(pid, name) == 0);
    for (;;)
        work();
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        CASE(work),
        CASE(small_work),
        CASE(live_communicators),
        CASE(fill_dev_shm),
        CASE(many_communicators_then_messages),
        CASE(work_with_limits_on_rank_1),
        CASE(deny_single_copy_on_rank_1),
        CASE(run_until_killed),
        {0},
    };

    (void)argc;
    return run_cases(cases, argv + 1, MPI_THREAD_SINGLE);
}
