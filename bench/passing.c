/*
 * What the preload adds to the cheapest calls that it only counts or times, on one rank:
 *
 *     make pgshim-passing.mpich && ./pgshim run -- mpirun.mpich -n 1 ./pgshim-passing.mpich
 */
#include "bench/timing.h"

#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>

/* Only a pointer from dlsym leads past the shim. Both sides call through one. */
#define CALL(name, ...)                                                   \
    static void name(void *context, bool stock, size_t calls)             \
    {                                                                     \
        __typeof__(MPI_##name) *volatile function =                       \
            stock ? dlsym(RTLD_NEXT, "PMPI_" #name) : (void *)MPI_##name; \
                                                                          \
        (void)context;                                                    \
        for (size_t i = 0; i < calls; i++)                                \
            function(__VA_ARGS__);                                        \
    }

static int word;
static MPI_Request request;
static MPI_Win window;
static MPI_File file;

CALL(Send, &word, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD)
CALL(Probe, MPI_PROC_NULL, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
CALL(Iprobe, MPI_PROC_NULL, 0, MPI_COMM_WORLD, &word, MPI_STATUS_IGNORE)
CALL(Wait, &request, MPI_STATUS_IGNORE)
CALL(Test, &request, &word, MPI_STATUS_IGNORE)
CALL(Put, &word, 1, MPI_INT, MPI_PROC_NULL, 0, 1, MPI_INT, window)
CALL(Win_sync, window)
CALL(File_seek, file, 0, MPI_SEEK_SET)

static double own(void *context, double value)
{
    (void)context;
    return value;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void *context, bool stock, size_t calls);
    } calls[] = {{"Send", Send},         {"Probe", Probe},        {"Iprobe", Iprobe},
                 {"Wait", Wait},         {"Test", Test},          {"Put", Put},
                 {"Win_sync", Win_sync}, {"File_seek", File_seek}};
    void *memory;

    MPI_Init(&argc, &argv);
    request = MPI_REQUEST_NULL;
    MPI_Win_allocate(sizeof word, 1, MPI_INFO_NULL, MPI_COMM_SELF, &memory, &window);
    MPI_Win_lock_all(0, window);
    if (MPI_File_open(MPI_COMM_SELF, argv[0], MPI_MODE_RDONLY, MPI_INFO_NULL, &file) != MPI_SUCCESS)
        return fprintf(stderr, "cannot open %s\n", argv[0]), 1;
    printf("%-10s %10s %10s\n", "call", "stock ns", "added ns");
    for (size_t i = 0; i < CORE_LENGTH(calls); i++) {
        struct bench_times times = bench_time(&(struct bench_timer){
            calls[i].run, own, .has_stock = true, .rounds = 21, .batch_s = 0.005});

        printf("%-10s %10.1f %10.1f\n", calls[i].name, times.stock_s * 1e9,
               (times.ours_s - times.stock_s) * 1e9);
    }
    MPI_File_close(&file);
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
    return MPI_Finalize();
}
