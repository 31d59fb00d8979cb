/* The C functions of one ABI. shim/entry.c jumps here. */
#include "core/pcontrol.h"
#include "shim/dispatch.h"
#include "shim/entry.h"
#include "shim/large.h"
#include "shim/launch/launch.h"
#include "shim/start.h"

/* These go to the next definition, not to PMPI, so that a tool after us starts too. */
static int init(int *argc, char ***argv)
{
    __typeof__(MPI_Init) *next = mpi_library_next("MPI_Init").function;

    shim_before_init();
    return shim_after_init(next(argc, argv));
}

static int init_thread(int *argc, char ***argv, int required, int *provided)
{
    __typeof__(MPI_Init_thread) *next = mpi_library_next("MPI_Init_thread").function;

    shim_before_init();
    return shim_after_init(next(argc, argv, required, provided));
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

    const struct shim_comm *comm = shim_world.mode == SHIM_OFF ? NULL : shim_comm_find(*handle);
    if (comm)
        *out_engine = core_routes[comm->last_route].engine;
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
