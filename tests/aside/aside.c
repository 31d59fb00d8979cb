/* usage: aside [device | kill | revoke | wide LIBRARY]. Sums, past the point of set-up. */
#include "tests/mpi/harness.h"

#include <dlfcn.h>
#include <signal.h>

enum { CALLS = 40 };

static void sum_on_device(void)
{
    int *(*allocate)(int **) = dlsym(RTLD_DEFAULT, "device_memory"), *view;
    int *device = allocate(&view);

    for (int i = 0; i < CALLS; i++) {
        *view = i;
        MPI_Allreduce(MPI_IN_PLACE, device, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
        REQUIRE_EQUAL(*view, i * world_size);
    }
}

/* The last rank dies, or revokes the communicator. The rest must notice, and go on. */
static void outlive(bool kills)
{
    int (*revoke_comm)(MPI_Comm) = dlsym(RTLD_DEFAULT, "MPIX_Comm_revoke");
    int (*shrink)(MPI_Comm, MPI_Comm *) = dlsym(RTLD_DEFAULT, "MPIX_Comm_shrink");
    int (*agree)(MPI_Comm, int *) = dlsym(RTLD_DEFAULT, "MPIX_Comm_agree");
    int one = 1, sum = 0;
    MPI_Comm comm, rest;

    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    for (int i = 0; i < CALLS; i++)
        check_sum(comm, i);
    agree(comm, &sum);
    if (world_rank < world_size - 1)
        REQUIRE(MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, comm) != MPI_SUCCESS);
    else if (kills)
        raise(SIGKILL);
    revoke_comm(comm);
    shrink(comm, &rest);
    MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, rest);
    printf("goes on with %d ranks\n", sum);
    fflush(stdout);
}

/* Rank 0 calls as Fortran with 8-byte integers would, from bindings that come after MPI_Init. */
static void gather_wide(const char *bindings)
{
    int64_t count = 1, counts[] = {1, 1}, offsets[] = {1, 0}, error = -1;
    int64_t type = MPI_Type_c2f(MPI_INT), comm = MPI_Comm_c2f(MPI_COMM_WORLD);
    int mine = 7 + world_rank, all[2];

    REQUIRE(dlopen(bindings, RTLD_NOW | RTLD_GLOBAL));

    void (*gather)(void *, void *, void *, void *, void *, void *, void *, void *, void *) =
        dlsym(RTLD_DEFAULT, "mpi_allgatherv_");
    if (world_rank == 0)
        gather(&mine, &count, &type, all, counts, offsets, &type, &comm, &error);
    else
        error = MPI_Allgatherv(&mine, 1, MPI_INT, all, (int[]){1, 1}, (int[]){1, 0}, MPI_INT,
                               MPI_COMM_WORLD);
    REQUIRE(error == MPI_SUCCESS && all[0] == 8 && all[1] == 7);
}

int main(int argc, char **argv)
{
    start_mpi(MPI_THREAD_SINGLE);
    if (argc == 1)
        for (int i = 0; i < CALLS; i++)
            check_sum(MPI_COMM_WORLD, i);
    else if (strcmp(argv[1], "device") == 0)
        sum_on_device();
    else if (strcmp(argv[1], "wide") == 0)
        gather_wide(argv[2]);
    else
        outlive(strcmp(argv[1], "kill") == 0);
    return MPI_Finalize();
}
