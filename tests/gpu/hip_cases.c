/* usage: hip_cases CASE... What only HIP asks of pgshim, on its double, under PGSHIM_ENGINE=rccl.
 */
#include "tests/gpu/fake.h"
#undef REQUIRE
#include "tests/gpu/trial.h"

#include <sys/mman.h>

enum { COUNT = 10000 };

static void start(void)
{
    GPU(gpu_select(world_rank, &(int){0}));
}

static void sum(enum kind kind, void *buffer, MPI_Datatype type, const char *engine)
{
    static char values[COUNT * sizeof(int)];
    size_t bytes = type_bytes(type);

    memset(values, 1, sizeof values);
    device_write(kind, buffer, values, COUNT * bytes);
    MPI_Allreduce(MPI_IN_PLACE, buffer, COUNT, type, MPI_SUM, MPI_COMM_WORLD);
    require_engine(MPI_COMM_WORLD, engine);
    device_read(kind, values, buffer, COUNT * bytes);
    for (size_t at = 0; at < COUNT * bytes; at++)
        REQUIRE(values[at] == world_size);
}

/* A pointer that HIP does not know, a GPU route, and staging whose pages cannot be pinned. */
static void three_calls(void)
{
    size_t bytes = COUNT * sizeof(int);
    char *host = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *device = device_new(KIND_DEVICE, bytes);

    sum(KIND_HOST, host, MPI_INT, "shm");
    sum(KIND_DEVICE, device, MPI_INT, "rccl");
    sum(KIND_DEVICE, device, MPI_SHORT, STAGED);
}

static void leaves_no_error(void)
{
    setenv("FAKE_FAULT", "pin", 1);
    three_calls();
    unsetenv("FAKE_FAULT");
    REQUIRE(DEVICE_FUNCTION(hipGetLastError)() == hipSuccess);
}

/* From ROCm 7 on. */
static void keeps_an_error(void)
{
    REQUIRE(DEVICE_FUNCTION(hipSetDevice)(-1) == hipErrorInvalidDevice);
    three_calls();
    REQUIRE(DEVICE_FUNCTION(hipGetLastError)() == hipErrorInvalidDevice);
}

static void memory_from_hsa(void)
{
    void *buffer = DEVICE_FUNCTION(fake_allocate)(FAKE_FOREIGN, COUNT * sizeof(int));

    sum(KIND_DEVICE, buffer, MPI_INT, "rccl");
    sum(KIND_DEVICE, buffer, MPI_SHORT, STAGED);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        CASE(start), CASE(leaves_no_error), CASE(keeps_an_error), CASE(memory_from_hsa), {0}};

    (void)argc;
    return run_cases(cases, argv + 1, MPI_THREAD_SINGLE);
}
