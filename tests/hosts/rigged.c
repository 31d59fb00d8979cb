/*
 * A preload that decides pgshim's measurements. The clock of libpgshim.so jumps, by more than a job
 * may last, at each event that PGTEST_SLOW names:
 *
 *   stock          one of MPI's own collectives
 *   rdma           a doorbell of Soft-RoCE
 *   uncut          a message through MPI of over 64 KiB
 *   small, large   a message through MPI of up to 32 KiB, or of more; these jump much further
 */
#include "core/clock.h"

#include <dlfcn.h>
#include <mpi.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { JUMP_S = 600, FAR_JUMP_S = 100 * JUMP_S, SMALL_BYTES = 32 << 10 };

static atomic_long ahead_s;

static void jump_at(const char *event, long seconds)
{
    const char *slow = getenv("PGTEST_SLOW");

    if (slow && strstr(slow, event))
        ahead_s += seconds;
}

static bool is_in(const void *address, const char *library)
{
    Dl_info caller;

    return dladdr(address, &caller) && strstr(caller.dli_fname, library);
}

int clock_gettime(clockid_t clock, struct timespec *out)
{
    int result = (int)syscall(SYS_clock_gettime, clock, out);

    if (ahead_s > 0 && is_in(__builtin_return_address(0), "libpgshim"))
        out->tv_sec += ahead_s;
    return result;
}

ssize_t write(int fd, const void *data, size_t bytes)
{
    if (is_in(__builtin_return_address(0), "librxe"))
        jump_at("rdma", JUMP_S);
    return syscall(SYS_write, fd, data, bytes);
}

#define PASS_ON(name, ...) return ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))(__VA_ARGS__)

int PMPI_Isend(const void *buffer, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm,
               MPI_Request *request)
{
    if (count > 2 * SMALL_BYTES)
        jump_at("uncut", JUMP_S);
    jump_at(count > SMALL_BYTES ? "large" : "small", FAR_JUMP_S);
    PASS_ON(PMPI_Isend, buffer, count, type, to, tag, comm, request);
}

int PMPI_Allreduce(const void *in, void *out, int count, MPI_Datatype type, MPI_Op op,
                   MPI_Comm comm)
{
    jump_at("stock", JUMP_S);
    PASS_ON(PMPI_Allreduce, in, out, count, type, op, comm);
}

int PMPI_Bcast(void *buffer, int count, MPI_Datatype type, int root, MPI_Comm comm)
{
    jump_at("stock", JUMP_S);
    PASS_ON(PMPI_Bcast, buffer, count, type, root, comm);
}

int PMPI_Allgather(const void *in, int count, MPI_Datatype type, void *out, int room,
                   MPI_Datatype room_type, MPI_Comm comm)
{
    jump_at("stock", JUMP_S);
    PASS_ON(PMPI_Allgather, in, count, type, out, room, room_type, comm);
}

int PMPI_Alltoall(const void *in, int count, MPI_Datatype type, void *out, int room,
                  MPI_Datatype room_type, MPI_Comm comm)
{
    jump_at("stock", JUMP_S);
    PASS_ON(PMPI_Alltoall, in, count, type, out, room, room_type, comm);
}

int PMPI_Gather(const void *in, int count, MPI_Datatype type, void *out, int room,
                MPI_Datatype room_type, int root, MPI_Comm comm)
{
    jump_at("stock", JUMP_S);
    PASS_ON(PMPI_Gather, in, count, type, out, room, room_type, root, comm);
}
