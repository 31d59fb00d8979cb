/* What a program sees of a job that started from RANK and WORLD_SIZE: world CASE... */
#include "tests/mpi/calls.h"

#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <signal.h>
#include <sys/wait.h>

static char *program;

static long number_in(const char *variable)
{
    const char *text = getenv(variable);

    REQUIRE_THAT(text, "%s is not set", variable);
    return strtol(text, NULL, 10);
}

static void identity(void)
{
    int *universe, is_set;

    REQUIRE_EQUAL(world_rank, number_in("RANK"));
    REQUIRE_EQUAL(world_size, number_in("WORLD_SIZE"));
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_UNIVERSE_SIZE, &universe, &is_set);
    REQUIRE(!is_set || *universe >= world_size);
    REQUIRE(wait(NULL) < 0 && errno == ECHILD);
}

static void size(void)
{
    printf("rank %d of %d\n", world_rank, world_size);
}

static void messages(void)
{
    enum { COUNT = 100000 };
    int *sent = allocate(COUNT * sizeof(int)), *got = allocate(COUNT * sizeof(int));
    int left = (world_rank + world_size - 1) % world_size;

    for (int i = 0; i < COUNT; i++)
        sent[i] = i + world_rank;
    MPI_Sendrecv(sent, COUNT, MPI_INT, (world_rank + 1) % world_size, 0, got, COUNT, MPI_INT,
                 MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < COUNT; i++)
        REQUIRE_EQUAL(got[i], i + left);
    free(sent);
    free(got);
}

/* MPI's idea of who shares a host must be the truth, and a window over them must work. */
static void neighbours(void)
{
    char name[64] = "", (*names)[64] = allocate(sizeof name * (size_t)world_size);
    int here = 0, *cell, *first, unit;
    MPI_Comm host;
    MPI_Win window;
    MPI_Aint bytes;

    gethostname(name, sizeof name - 1);
    PMPI_Allgather(name, sizeof name, MPI_CHAR, names, sizeof name, MPI_CHAR, MPI_COMM_WORLD);
    for (int rank = 0; rank < world_size; rank++)
        here += strcmp(names[rank], name) == 0;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    REQUIRE_EQUAL(size_of(host), here);

    MPI_Win_allocate_shared(sizeof(int), sizeof(int), MPI_INFO_NULL, host, &cell, &window);
    MPI_Win_fence(0, window);
    *cell = 100 + rank_in(host);
    MPI_Win_fence(0, window);
    MPI_Win_shared_query(window, 0, &bytes, &unit, &first);
    REQUIRE_EQUAL(*first, 100);
    MPI_Win_free(&window);
    MPI_Comm_free(&host);
    free(names);
}

static void collectives(void)
{
    for (int salt = 0; salt < 20; salt++)
        check_sum(MPI_COMM_WORLD, salt);
    check_every_collective(MPI_COMM_WORLD, 1000, 1);
}

static void child(void)
{
    if (world_rank != 1)
        return;

    int status;
    pid_t pid = fork();
    if (pid == 0) {
        unsetenv("PGSHIM_REPORT");
        setenv("TMPDIR", get_current_dir_name(),
               1); /* Open MPI 5 leaves a lone process's files behind */
        setenv("OMPI_MCA_btl", "self", 1);
        execl(program, program, "size", NULL);
        _exit(127);
    }
    REQUIRE(waitpid(pid, &status, 0) == pid);
    REQUIRE_EQUAL(status, 0);
}

/* The victim ends in its way, while the others compute, or wait for it in MPI. */
static void end_victim(void (*end)(void))
{
    collectives();
    PMPI_Barrier(MPI_COMM_WORLD);
    if (world_rank == number_in("VICTIM"))
        end();
    if (world_rank % 2 == 0)
        MPI_Barrier(MPI_COMM_WORLD);
    for (;;)
        pause();
}

static void abort_job(void)
{
    MPI_Abort(MPI_COMM_WORLD, 7);
}

static void kill_self(void)
{
    raise(SIGKILL);
}

/* The child outlives the rank, until the job's temporary files are gone. */
static void leave_orphan(void)
{
    char pattern[PATH_MAX];
    glob_t found;

    snprintf(pattern, sizeof pattern, "%s/pgshim-*", getenv("TMPDIR"));
    if (fork() != 0)
        kill_self();
    alarm(300);
    for (; glob(pattern, 0, NULL, &found) == 0; globfree(&found))
        usleep(10000);
    _exit(0);
}

static void exit_early(void)
{
    exit(0);
}

static void aborted(void)
{
    end_victim(abort_job);
}

static void killed(void)
{
    end_victim(kill_self);
}

static void orphaned(void)
{
    end_victim(leave_orphan);
}

static void exited(void)
{
    end_victim(exit_early);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {CASE(identity),
                                             CASE(size),
                                             CASE(messages),
                                             CASE(neighbours),
                                             CASE(collectives),
                                             CASE(child),
                                             CASE(aborted),
                                             CASE(killed),
                                             CASE(exited),
                                             CASE(orphaned),
                                             {0}};

    (void)argc;
    program = argv[0];
    return run_cases(cases, argv + 1, MPI_THREAD_SINGLE);
}
