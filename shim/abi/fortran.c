/*
 * The Fortran functions of one ABI. shim/names/entry.c jumps here.
 *
 * Open MPI's bindings call PMPI, so we convert their arguments ourselves. All three pass plain
 * addresses: its mpi_f08 has the compiler copy array sections, and a handle there holds one
 * integer.
 *
 * The MPICH family's bindings convert sentinels and descriptors and then call the C names, which we
 * intercept, so we leave those alone. Only its mpi_f08 calls that take no buffer go to PMPI.
 */
#include "shim/abi/fortran.h"
#include "shim/dispatch.h"
#include "shim/names/entry.h"

#include <pthread.h>

/* The binding has start-up work of its own, so Init goes on to the name that the program used. */
static shim_function *next_init, *next_init_thread;

static void init(void *out_error)
{
    ABI_NAME(shim_init)(next_init, out_error, NULL, 0, NULL);
}

static void init_thread(void *required, void *out_provided, void *out_error)
{
    ABI_NAME(shim_init)(next_init_thread, required, out_provided, (uintptr_t)out_error, NULL);
}

/*
 * With 8-byte integers the job stands aside, unless the bindings come after MPI_Init. Ranks in C
 * may then wait in our engines, so we serve them: a count or handle is read by its low half, as
 * Open MPI does, and arrays are those of a large-count call.
 */
static bool is_wide;

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the low half comes first");

static void give(int *out_error, int code)
{
    if (out_error)
        *out_error = code;
    if (out_error && is_wide)
        out_error[1] = 0;
}

#define DISPATCH(...) \
    give(out_error,   \
         shim_dispatch(&(const struct shim_args){.comm = COMM(*comm), .coll = __VA_ARGS__}))

#ifdef OPEN_MPI
#define COMM fortran.comm
#define TYPE fortran.type
#define OP fortran.op

/* A common block. Every library that names it has a copy; the bindings use one of these two. */
struct sentinel {
    const void *global, *local;
};

static struct {
    MPI_Comm (*comm)(int);
    MPI_Datatype (*type)(int);
    MPI_Op (*op)(int);
    struct sentinel in_place, bottom;
} fortran;

/* It is spelled as the Fortran compiler of the MPI's build spells it: Open MPI knows four ways. */
#define SENTINEL(name, NAME) find_sentinel((const char *[]){name "_", name, name "__", NAME, NULL})

static struct sentinel find_sentinel(const char *const *names)
{
    for (; *names; names++) {
        const void *global = mpi_library_symbol(*names),
                   *local = mpi_library_beside_fortran(*names);

        if (global)
            return (struct sentinel){global, local ? local : global};
    }
    return (struct sentinel){&fortran, &fortran}; /* no buffer */
}

static bool has_wide_integers(void)
{
    MPI_Count bytes = 0;

    pmpi.Type_size_x(mpi_library_symbol("ompi_mpi_integer"), &bytes);
    return bytes == sizeof(int64_t);
}

bool shim_fortran_is_wide(void)
{
    return mpi_library_beside_fortran("PMPI_Init") && has_wide_integers();
}

static void load(void)
{
    fortran.comm = mpi_library_symbol("PMPI_Comm_f2c");
    fortran.type = mpi_library_symbol("PMPI_Type_f2c");
    fortran.op = mpi_library_symbol("PMPI_Op_f2c");
    fortran.in_place = SENTINEL("mpi_fortran_in_place", "MPI_FORTRAN_IN_PLACE");
    fortran.bottom = SENTINEL("mpi_fortran_bottom", "MPI_FORTRAN_BOTTOM");
    is_wide = has_wide_integers();
}

CORE_INLINE void *buffer_of(void *address)
{
    if (address == fortran.in_place.global || address == fortran.in_place.local)
        return MPI_IN_PLACE;
    return address == fortran.bottom.global || address == fortran.bottom.local ? MPI_BOTTOM
                                                                               : address;
}

#define BUFFERS .send = buffer_of(send), .recv = buffer_of(recv), .type = TYPE(*type)
#define SENT .send_count = *send_count, .send_type = TYPE(*send_type)

static void allreduce(void *send, void *recv, const int *count, const int *type, const int *op,
                      const int *comm, int *out_error)
{
    DISPATCH(CORE_ALLREDUCE, BUFFERS, .count = *count, .op = OP(*op));
}

static void reduce(void *send, void *recv, const int *count, const int *type, const int *op,
                   const int *root, const int *comm, int *out_error)
{
    DISPATCH(CORE_REDUCE, BUFFERS, .count = *count, .op = OP(*op), .root = *root);
}

static void reduce_scatter(void *send, void *recv, const int *counts, const int *type,
                           const int *op, const int *comm, int *out_error)
{
    DISPATCH(CORE_REDUCE_SCATTER, BUFFERS, .counts = counts, .is_large = is_wide, .op = OP(*op));
}

static void reduce_scatter_block(void *send, void *recv, const int *count, const int *type,
                                 const int *op, const int *comm, int *out_error)
{
    DISPATCH(CORE_REDUCE_SCATTER_BLOCK, BUFFERS, .count = *count, .op = OP(*op));
}

static void bcast(void *buffer, const int *count, const int *type, const int *root, const int *comm,
                  int *out_error)
{
    DISPATCH(CORE_BCAST, .recv = buffer_of(buffer), .count = *count, .type = TYPE(*type),
             .root = *root);
}

static void allgather(void *send, const int *send_count, const int *send_type, void *recv,
                      const int *count, const int *type, const int *comm, int *out_error)
{
    DISPATCH(CORE_ALLGATHER, BUFFERS, SENT, .count = *count);
}

static void allgatherv(void *send, const int *send_count, const int *send_type, void *recv,
                       const int *counts, const int *displacements, const int *type,
                       const int *comm, int *out_error)
{
    DISPATCH(CORE_ALLGATHERV, BUFFERS, SENT, .counts = counts, .displacements = displacements,
             .is_large = is_wide);
}

static void alltoall(void *send, const int *send_count, const int *send_type, void *recv,
                     const int *count, const int *type, const int *comm, int *out_error)
{
    DISPATCH(CORE_ALLTOALL, BUFFERS, SENT, .count = *count);
}
#else
#define COMM (MPI_Comm)

bool shim_fortran_is_wide(void)
{
    return false;
}
#endif

static void barrier(const int *comm, int *out_error)
{
    DISPATCH(CORE_BARRIER);
}

static shim_function *collective(enum shim_entry entry, bool is_f08)
{
#ifdef OPEN_MPI
    static shim_function *const functions[SHIM_ENTRY_COUNT] = {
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
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    (void)is_f08;
    pthread_once(&once, load);
    return is_wide && shim_world.mode == SHIM_ASIDE ? NULL : functions[entry];
#else
    return entry == SHIM_MPI_Barrier && is_f08 ? (shim_function *)barrier : NULL;
#endif
}

shim_function *ABI_NAME(shim_fortran)(enum shim_entry entry, bool is_f08, shim_function *next)
{
    if (entry != SHIM_MPI_Init && entry != SHIM_MPI_Init_thread)
        return collective(entry, is_f08);
    *(entry == SHIM_MPI_Init ? &next_init : &next_init_thread) = next;
    return entry == SHIM_MPI_Init ? (shim_function *)init : (shim_function *)init_thread;
}
