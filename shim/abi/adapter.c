/* The C functions of one ABI. shim/names/entry.c jumps here. */
#include "core/pcontrol.h"
#include "shim/abi/large.h"
#include "shim/dispatch.h"
#include "shim/launch/launch.h"
#include "shim/names/entry.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* These go to the next definition, not to PMPI, so that a tool after us starts too. */
static int init(int *argc, char ***argv)
{
    return ABI_NAME(shim_init)(mpi_library_next("MPI_Init").function, argc, argv, 0, NULL);
}

static int init_thread(int *argc, char ***argv, unsigned required, int *provided)
{
    return ABI_NAME(shim_init)(mpi_library_next("MPI_Init_thread").function, argc, argv, required,
                               provided);
}

static int finalize(void)
{
    __typeof__(MPI_Finalize) *next = mpi_library_next("MPI_Finalize").function;
    int code = next();

    if (code == MPI_SUCCESS)
        launch_end();
    return code;
}

/* Other levels are another tool's, whose arguments we pass on as far as registers hold them. */
static int pcontrol(int level, const MPI_Comm *handle, const char **out_engine, void *d, void *e,
                    void *f)
{
    static __typeof__(MPI_Pcontrol) *_Atomic cached_next;

    if (level != CORE_PCONTROL_ROUTE) {
        __typeof__(MPI_Pcontrol) *next = cached_next;

        if (!next)
            cached_next = next = mpi_library_next("MPI_Pcontrol").function;
        return next(level, handle, out_engine, d, e, f);
    }

    const struct shim_comm *comm = shim_world.mode < SHIM_PLAIN ? NULL : shim_comm_find(*handle);
    if (comm || shim_world.mode == SHIM_ASIDE)
        *out_engine = core_routes[comm ? comm->last_route : CORE_STOCK_FORCED].engine;
    return MPI_SUCCESS;
}

#define DISPATCH(...) shim_dispatch(&(const struct shim_args){.comm = comm, .coll = __VA_ARGS__})

static int allreduce(const void *send, void *recv, int count, MPI_Datatype type, MPI_Op op,
                     MPI_Comm comm)
{
    return DISPATCH(CORE_ALLREDUCE, .send = send, .recv = recv, .count = count, .type = type,
                    .op = op);
}

static int reduce(const void *send, void *recv, int count, MPI_Datatype type, MPI_Op op, int root,
                  MPI_Comm comm)
{
    return DISPATCH(CORE_REDUCE, .send = send, .recv = recv, .count = count, .type = type, .op = op,
                    .root = root);
}

static int reduce_scatter(const void *send, void *recv, const int *counts, MPI_Datatype type,
                          MPI_Op op, MPI_Comm comm)
{
    return DISPATCH(CORE_REDUCE_SCATTER, .send = send, .recv = recv, .counts = counts, .type = type,
                    .op = op);
}

static int reduce_scatter_block(const void *send, void *recv, int count, MPI_Datatype type,
                                MPI_Op op, MPI_Comm comm)
{
    return DISPATCH(CORE_REDUCE_SCATTER_BLOCK, .send = send, .recv = recv, .count = count,
                    .type = type, .op = op);
}

static int bcast(void *buffer, int count, MPI_Datatype type, int root, MPI_Comm comm)
{
    return DISPATCH(CORE_BCAST, .recv = buffer, .count = count, .type = type, .root = root);
}

static int barrier(MPI_Comm comm)
{
    return DISPATCH(CORE_BARRIER);
}

static int allgather(const void *send, int send_count, MPI_Datatype send_type, void *recv,
                     int count, MPI_Datatype type, MPI_Comm comm)
{
    return DISPATCH(CORE_ALLGATHER, .send = send, .send_count = send_count, .send_type = send_type,
                    .recv = recv, .count = count, .type = type);
}

static int allgatherv(const void *send, int send_count, MPI_Datatype send_type, void *recv,
                      const int *counts, const int *displacements, MPI_Datatype type, MPI_Comm comm)
{
    return DISPATCH(CORE_ALLGATHERV, .send = send, .send_count = send_count, .send_type = send_type,
                    .recv = recv, .counts = counts, .displacements = displacements, .type = type);
}

static int alltoall(const void *send, int send_count, MPI_Datatype send_type, void *recv, int count,
                    MPI_Datatype type, MPI_Comm comm)
{
    return DISPATCH(CORE_ALLTOALL, .send = send, .send_count = send_count, .send_type = send_type,
                    .recv = recv, .count = count, .type = type);
}

bool ABI_NAME(shim_is_comm)(uintptr_t word)
{
#ifdef OPEN_MPI
    /* Its objects begin with their class. msync fails on a page that is not mapped. */
    return word % sizeof(void *) == 0 &&
           msync((void *)(word & -(uintptr_t)getpagesize()), 1, MS_ASYNC) == 0 &&
           memcmp((void *)word, pmpi.comm_world, sizeof(void *)) == 0;
#else
    /* Bits 26 to 29 give the kind of object, and no job has 2^20 communicators. */
    return (word & 0x3ff00000) == (uintptr_t)MPI_COMM_NULL;
#endif
}

shim_function *ABI_NAME(shim_adapter)(enum shim_entry entry)
{
    static shim_function *const functions[SHIM_ENTRY_COUNT] = {
        [SHIM_MPI_Init] = (shim_function *)init,
        [SHIM_MPI_Init_thread] = (shim_function *)init_thread,
        [SHIM_MPI_Finalize] = (shim_function *)finalize,
        [SHIM_MPI_Pcontrol] = (shim_function *)pcontrol,
        [SHIM_MPI_Allgather] = (shim_function *)allgather,
        [SHIM_MPI_Allgatherv] = (shim_function *)allgatherv,
        [SHIM_MPI_Allreduce] = (shim_function *)allreduce,
        [SHIM_MPI_Alltoall] = (shim_function *)alltoall,
        [SHIM_MPI_Barrier] = (shim_function *)barrier,
        [SHIM_MPI_Bcast] = (shim_function *)bcast,
        [SHIM_MPI_Reduce] = (shim_function *)reduce,
        [SHIM_MPI_Reduce_scatter] = (shim_function *)reduce_scatter,
        [SHIM_MPI_Reduce_scatter_block] = (shim_function *)reduce_scatter_block,
    };

    if (!mpi_load())
        return NULL;
    return functions[entry] ? functions[entry] : shim_large_adapter(entry);
}
