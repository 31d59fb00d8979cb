#include "bench/pg_start.h"

#include "core/net/socket.h"

#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* The same in Open MPI and in the MPICH family. */
enum { THREAD_MULTIPLE = 3 };

static int (*finalize)(void);

static void find_free_port(struct core_address_text *out_address)
{
    union core_address address = {.v4 = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}}};
    int fd = core_socket_listen(&address);

    *out_address = core_address_text(&address);
    core_socket_close(&fd);
}

/* Once one rank has failed, the others may still be waiting for it to come. */
static int reap(pid_t *children, int count, bool has_failed)
{
    for (int left = count; left > 0; left--) {
        int status, rank = 0;

        for (int i = 0; has_failed && i < count; i++)
            if (children[i] > 0)
                kill(children[i], SIGTERM);

        pid_t child = wait(&status);
        while (rank < count && children[rank] != child)
            rank++;
        if (rank == count)
            return EXIT_FAILURE;
        children[rank] = 0;
        if (!has_failed && WIFSIGNALED(status) && WTERMSIG(status) != SIGPIPE)
            fprintf(stderr, "pg-bench: rank %d ended: %s\n", rank, strsignal(WTERMSIG(status)));
        has_failed |= status != 0;
    }
    return has_failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

int bench_pg_start_ranks(struct bench_pg_plan *plan, int (*run_rank)(const struct bench_pg_plan *))
{
    static struct core_address_text address;
    pid_t children[BENCH_PG_MAX_LOCAL_RANKS], parent = getpid();

    if (!plan->address) {
        find_free_port(&address);
        plan->address = address.text;
    }
    unsetenv("LOCAL_RANK");
    signal(SIGCHLD, SIG_DFL);
    plan->size = plan->local_ranks;
    for (plan->rank = 0; plan->rank < plan->size; plan->rank++) {
        children[plan->rank] = fork();
        if (children[plan->rank] == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            exit(getppid() == parent ? run_rank(plan) : EXIT_FAILURE);
        }
        if (children[plan->rank] < 0) {
            fprintf(stderr, "pg-bench: cannot start rank %d: %s\n", plan->rank, strerror(errno));
            return reap(children, plan->rank, true);
        }
    }
    return reap(children, plan->size, false);
}

static void *load_launchers_mpi(void)
{
    static const char *const sonames[] = {"libmpi.so.40", "libmpi.so.12", "libmpich.so.12"};
    void *handle = NULL;

    /* Hydra sets PMI_RANK, and Open MPI never does. */
    for (size_t i = getenv("PMI_RANK") ? 1 : 0; !handle && i < CORE_LENGTH(sonames); i++)
        handle = dlopen(sonames[i], RTLD_NOW | RTLD_GLOBAL);
    return handle;
}

int bench_pg_start_mpi(const char *library)
{
    void *handle = library ? dlopen(library, RTLD_NOW | RTLD_GLOBAL) : load_launchers_mpi();

    if (!handle)
        return core_fail(CORE_ERR_UNAVAILABLE, "cannot load MPI: %s; name it with --mpi-library",
                         dlerror());

    int (*init)(int *, char ***, int, int *) = dlsym(handle, "MPI_Init_thread");
    finalize = dlsym(handle, "MPI_Finalize");
    if (!init || !finalize || init(NULL, NULL, THREAD_MULTIPLE, &(int){0}) != 0)
        return core_fail(CORE_ERR_UNAVAILABLE, "cannot initialise MPI; check --mpi-library");
    return CORE_OK;
}

void bench_pg_stop_mpi(void)
{
    finalize();
}
