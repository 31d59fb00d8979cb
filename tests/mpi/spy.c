#include "tests/mpi/spy.h"

#include <dlfcn.h>
#include <mpi.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static atomic_int stock_calls, probes, sleeps;
static char sleep_file[32]; /* made at the next sleep */

#define PASS_ON(name, ...)                 \
    static __typeof__(name) *_Atomic next; \
                                           \
    if (!next)                             \
        next = dlsym(RTLD_NEXT, #name);    \
    return next(__VA_ARGS__)

int PMPI_Allreduce(const void *in, void *out, int count, MPI_Datatype type, MPI_Op op,
                   MPI_Comm comm)
{
    stock_calls++;
    PASS_ON(PMPI_Allreduce, in, out, count, type, op, comm);
}

int PMPI_Iallreduce(const void *in, void *out, int count, MPI_Datatype type, MPI_Op op,
                    MPI_Comm comm, MPI_Request *request)
{
    stock_calls++;
    PASS_ON(PMPI_Iallreduce, in, out, count, type, op, comm, request);
}

int PMPI_Reduce(const void *in, void *out, int count, MPI_Datatype type, MPI_Op op, int root,
                MPI_Comm comm)
{
    stock_calls++;
    PASS_ON(PMPI_Reduce, in, out, count, type, op, root, comm);
}

int PMPI_Bcast(void *buffer, int count, MPI_Datatype type, int root, MPI_Comm comm)
{
    stock_calls++;
    PASS_ON(PMPI_Bcast, buffer, count, type, root, comm);
}

int PMPI_Isend(const void *buffer, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm,
               MPI_Request *request)
{
    stock_calls++;
    PASS_ON(PMPI_Isend, buffer, count, type, to, tag, comm, request);
}

int PMPI_Iprobe(int from, int tag, MPI_Comm comm, int *found, MPI_Status *status)
{
    probes++;
    PASS_ON(PMPI_Iprobe, from, tag, comm, found, status);
}

int PMPI_Improbe(int from, int tag, MPI_Comm comm, int *found, MPI_Message *message,
                 MPI_Status *status)
{
    probes++;
    PASS_ON(PMPI_Improbe, from, tag, comm, found, message, status);
}

int nanosleep(const struct timespec *length, struct timespec *left)
{
    Dl_info caller;

    if (dladdr(__builtin_return_address(0), &caller) && strstr(caller.dli_fname, "libpgshim")) {
        sleeps++;
        if (*sleep_file && symlink(".", sleep_file) == 0)
            *sleep_file = '\0';
    }
    PASS_ON(nanosleep, length, left);
}

int spy_stock_calls(void)
{
    return stock_calls;
}

int spy_probes(void)
{
    return probes;
}

int spy_sleeps(void)
{
    return sleeps;
}

void spy_await_sleeps(void)
{
    static int round;
    char name[sizeof sleep_file];
    int rank, size;

    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int sleeper = 0; sleeper < size; sleeper++) {
        snprintf(name, sizeof name, "slept.%d", round++);
        if (rank == sleeper)
            memcpy(sleep_file, name, sizeof name);
        while (rank != sleeper && access(name, F_OK) != 0)
            usleep(1000);
        MPI_Barrier(MPI_COMM_WORLD);
    }
}
