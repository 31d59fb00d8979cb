/*
 * usage: figures shared | nccl | host
 * The GPU figures that pgshim-bench does not give, for a float Allreduce, by the same method:
 *
 *   shared  against CUDA-aware MPI and against staging by hand; also with a kernel between calls
 *   nccl    against NCCL called directly, plus a stream wait
 *   host    a call of 8 bytes on host memory, in a program that has or has not started CUDA
 */
#include "bench/timing.h"
#include "nccl/abi.h"
#include "nccl/comm.h"
#include "tests/gpu/trial.h"

#include <sys/mman.h>

#define NCCL(name, ...) device_check(((__typeof__(name) *)dlsym(nccl, #name))(__VA_ARGS__), #name)

ncclResult_t ncclCommInitRank(ncclComm_t *out_comm, int size, ncclUniqueId id, int rank);
ncclResult_t ncclCommDestroy(ncclComm_t comm);

static const size_t sizes[] = {8, 512, 32 << 10, 256 << 10, 1 << 20, 8 << 20, 64 << 20};

static struct point {
    enum { AWARE, BY_HAND, RAW_NCCL } peer;
    bool has_kernel;
    size_t bytes;
    char *send, *recv, *pinned;
    struct gpu_lane *lane;
    ncclComm_t comm;
    __typeof__(ncclAllReduce) *all_reduce;
} point;

static double largest(void *context, double value)
{
    (void)context;
    PMPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return value;
}

static void run_kernel(void)
{
    struct gpu_math math = {CORE_FLOAT, GPU_MAX, sizeof(float)};
    struct gpu_combination job = {point.bytes, .input_count = 2, .output_count = 1,
                                  .inputs = {point.send, point.send}, .outputs = {point.send}};

    GPU(gpu_kernel_load(point.lane, &math));
    gpu_kernel_run(point.lane, &math, &job);
    GPU(gpu_runtime->synchronize(point.lane->stream));
}

static void run_peer(int count)
{
    if (point.peer == AWARE) {
        PMPI_Allreduce(point.send, point.recv, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
    } else if (point.peer == BY_HAND) {
        GPU(gpu_copy(point.pinned, point.send, point.bytes));
        PMPI_Allreduce(MPI_IN_PLACE, point.pinned, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
        GPU(gpu_copy(point.recv, point.pinned, point.bytes));
    } else {
        GPU(point.all_reduce(point.send, point.recv, (size_t)count, ncclFloat32, ncclSum,
                             point.comm, point.lane->stream));
        GPU(gpu_runtime->synchronize(point.lane->stream));
    }
}

static void run(void *context, bool stock, size_t calls)
{
    int count = (int)(point.bytes / sizeof(float));

    (void)context;
    while (calls-- > 0) {
        if (point.has_kernel)
            run_kernel();
        if (stock)
            run_peer(count);
        else
            MPI_Allreduce(point.send, point.recv, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
    }
}

static void sweep(const char *peer)
{
    struct bench_timer timer = {run, largest, NULL, true, 5, 0.01};
    float *values = (float *)point.pinned;

    if (world_rank == 0)
        printf("\n%d rank(s), against %s%s\n%10s %12s %12s %9s  engine\n", world_size, peer,
               point.has_kernel ? ", with a kernel before each call" : "", "bytes", "peer us",
               "pgshim us", "ratio");
    for (size_t i = 0; i < CORE_LENGTH(sizes); i++) {
        size_t count = (point.bytes = sizes[i]) / sizeof(float);

        for (size_t at = 0; at < count; at++)
            values[at] = (float)((at + i) % 100);
        GPU(gpu_copy(point.send, values, point.bytes));
        struct bench_times times = bench_time(&timer);

        GPU(gpu_copy(point.recv, point.send, point.bytes));
        run(NULL, false, 1);
        GPU(gpu_copy(values, point.recv, point.bytes));
        for (size_t at = 0; at < count; at++)
            REQUIRE(values[at] == (float)((at + i) % 100 * (size_t)world_size));
        if (world_rank == 0)
            printf("%10zu %12.1f %12.1f %8.2fx  %s\n", point.bytes, times.stock_s * 1e6,
                   times.ours_s * 1e6, times.stock_s / times.ours_s, last_engine(MPI_COMM_WORLD));
    }
}

static void start_gpu(int gpu)
{
    size_t bytes = sizes[CORE_LENGTH(sizes) - 1];
    struct gpu_memory memory;

    GPU(gpu_select(gpu, &gpu));
    point.send = device_new(KIND_DEVICE, bytes);
    point.recv = device_new(KIND_DEVICE, bytes);
    point.pinned = device_new(KIND_PINNED, bytes);
    REQUIRE(gpu_memory_find(point.send, &memory));
    GPU(gpu_lane_take(&memory, &point.lane));
    for (int i = 0; i < 20; i++)
        MPI_Barrier(MPI_COMM_WORLD);
}

static void shared(void)
{
    start_gpu(0);
    point.peer = BY_HAND;
    sweep("staging by hand");
    point.peer = AWARE;
    sweep("CUDA-aware MPI");
    point.has_kernel = true;
    sweep("CUDA-aware MPI");
}

static void nccl(void)
{
    void *nccl =
        dlopen(getenv("PGSHIM_NCCL_LIBRARY") ?: core_vendors[core_vendor].soname, RTLD_LAZY);
    ncclUniqueId id;

    REQUIRE(nccl);
    start_gpu(world_rank);
    if (world_rank == 0)
        NCCL(ncclGetUniqueId, &id);
    PMPI_Bcast(&id, sizeof id, MPI_BYTE, 0, MPI_COMM_WORLD);
    NCCL(ncclCommInitRank, &point.comm, world_size, id, world_rank);
    point.all_reduce = dlsym(nccl, "ncclAllReduce");
    point.peer = RAW_NCCL;
    sweep("NCCL and a stream wait");
    NCCL(ncclCommDestroy, point.comm);
}

static void run_host(void *context, bool stock, size_t calls)
{
    double **values = context;

    (void)stock;
    while (calls-- > 0)
        MPI_Allreduce(values[0], values[1], 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

static void time_host_memory(const char *state)
{
    static double in_data[2];
    double on_stack[2] = {0}, *in_heap = allocate(2 * sizeof(double));
    double *mapped =
        mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    const char *names[] = {"stack", "heap", "static", "mmap", "one page of mmap"};
    double *buffers[][2] = {{on_stack, on_stack + 1},
                            {in_heap, in_heap + 1},
                            {in_data, in_data + 1},
                            {mapped, mapped + 10000},
                            {mapped, mapped + 1}};

    for (size_t i = 0; i < CORE_LENGTH(buffers); i++) {
        struct bench_timer timer = {run_host, largest, buffers[i], false, 21, 0.005};
        double call_s = bench_time(&timer).ours_s;

        if (world_rank == 0)
            printf("%s%s %.0f ns%s", i ? "" : state, names[i], call_s * 1e9,
                   i + 1 < CORE_LENGTH(buffers) ? ", " : "\n");
    }
    free(in_heap);
}

static void host(void)
{
    time_host_memory("before the GPU: ");
    start_gpu(0);
    time_host_memory("with the GPU:   ");
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {CASE(shared), CASE(nccl), CASE(host), {0}};

    REQUIRE(argc == 2);
    return run_cases(cases, argv + 1, MPI_THREAD_SINGLE);
}
