/*
 * The Fortran functions of one ABI. shim/entry.c jumps here.
 *
 * Open MPI's bindings call PMPI, so we convert their arguments ourselves. All three pass plain
 * addresses: its mpi_f08 has the compiler copy array sections, and a handle there holds one
 * integer.
 *
 * The MPICH family's bindings convert sentinels and descriptors and then call the C names, which we
 * intercept, so we leave those alone. Only its mpi_f08 calls that take no buffer go to PMPI.
 */
#include "shim/dispatch.h"
#include "shim/entry.h"
#include "shim/start.h"
#include "shim/unserved.h"

#include <pthread.h>

/* The binding has start-up work of its own, so Init goes on to the name that the program used. */
static shim_function *next_init;

/* Not from `ierror`, which may be absent, or wider than an int. */
static int init_code(void)
{
    int initialized = 0;

    pmpi.Initialized(&initialized);
    return initialized ? MPI_SUCCESS : MPI_ERR_OTHER;
}

static void init(void *out_error)
{
    shim_before_init();
    ((void (*)(void *))next_init)(out_error);
    shim_after_init(init_code());
}

static void init_thread(const void *required, void *out_provided, void *out_error)
{
    shim_before_init();
    ((void (*)(const void *, void *, void *))next_init)(required, out_provided, out_error);
    shim_after_init(init_code());
}

static void give(int *out_error, int code)
{
    if (out_error)
        *out_error = code;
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
    bool usable;
} fortran;

/* It is spelled as the Fortran compiler of the MPI's build spells it. */
#define SENTINEL(name, NAME) find_sentinel((const char *[]){name "_", name, name "__", NAME, NULL})

static struct sentinel find_sentinel(const char *const *names)
{
    for (; *names; names++) {
        const void *global = mpi_library_symbol(*names),
                   *local = mpi_library_beside_fortran(*names);

        if (global)
            return (struct sentinel){global, local ? local : global};
    }
    return (struct sentinel){0};
}

static void load(void)
{
    MPI_Datatype integer = mpi_library_symbol("ompi_mpi_integer");
    MPI_Count integer_bytes = 0;

    fortran.comm = mpi_library_symbol("PMPI_Comm_f2c");
    fortran.type = mpi_library_symbol("PMPI_Type_f2c");
    fortran.op = mpi_library_symbol("PMPI_Op_f2c");
    fortran.in_place = SENTINEL("mpi_fortran_in_place", "MPI_FORTRAN_IN_PLACE");
    fortran.bottom = SENTINEL("mpi_fortran_bottom", "MPI_FORTRAN_BOTTOM");
    pmpi.Type_size_x(integer, &integer_bytes);
    fortran.usable =
        integer_bytes == sizeof(int) && fortran.in_place.global && fortran.bottom.global;
    if (!fortran.usable)
        shim_unserved_warn("this Open MPI was built for 8-byte Fortran integers or for a compiler "
                           "that pgshim does not know, so Fortran's calls go to stock MPI");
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
    DISPATCH(CORE_REDUCE_SCATTER, BUFFERS, .counts = counts, .op = OP(*op));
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
    DISPATCH(CORE_ALLGATHERV, BUFFERS, SENT, .counts = counts, .displacements = displacements);
}

static void alltoall(void *send, const int *send_count, const int *send_type, void *recv,
                     const int *count, const int *type, const int *comm, int *out_error)
{
    DISPATCH(CORE_ALLTOALL, BUFFERS, SENT, .count = *count);
}
#else
#define COMM (MPI_Comm)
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
    return fortran.usable ? functions[entry] : NULL;
#else
    return entry == SHIM_MPI_Barrier && is_f08 ? (shim_function *)barrier : NULL;
#endif
}

shim_function *ABI_NAME(shim_fortran)(enum shim_entry entry, bool is_f08, shim_function *next)
{
    if (entry != SHIM_MPI_Init && entry != SHIM_MPI_Init_thread)
        return collective(entry, is_f08);
    next_init = next;
    return entry == SHIM_MPI_Init ? (shim_function *)init : (shim_function *)init_thread;
}
