/* What one ABI gives for each name, and its functions that are not collectives. */
#include "core/pcontrol.h"
#include "shim/abi/abi.h"
#include "shim/comm/comm.h"
#include "shim/launch/launch.h"
#include "shim/start/start.h"
#include "shim/start/transport/transport.h"
#include "shim/stock/stock.h"
#include "shim/world.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* These go to the next definition, not to PMPI, so that a tool after us starts too. */
static int init(int *argc, char ***argv)
{
    return shim_init(mpi_library_next("MPI_Init").function, argc, argv, 0, NULL);
}

static int init_thread(int *argc, char ***argv, unsigned required, int *provided)
{
    return shim_init(mpi_library_next("MPI_Init_thread").function, argc, argv, required, provided);
}

/* Fortran's binding has start-up work of its own, so Init goes on to the name that the program
 * used. */
static shim_function *next_fortran_init, *next_fortran_init_thread;

static void fortran_init(void *out_error)
{
    shim_init(next_fortran_init, out_error, NULL, 0, NULL);
}

static void fortran_init_thread(void *required, void *out_provided, void *out_error)
{
    shim_init(next_fortran_init_thread, required, out_provided, (uintptr_t)out_error, NULL);
}

static shim_function *fortran_adapter(struct shim_entry entry, shim_function *next)
{
    if (entry.kind == SHIM_ENTRY_COLLECTIVE)
        return shim_fortran_adapter(entry);
    *(entry.kind == SHIM_ENTRY_INIT ? &next_fortran_init : &next_fortran_init_thread) = next;
    return entry.kind == SHIM_ENTRY_INIT ? (shim_function *)fortran_init
                                         : (shim_function *)fortran_init_thread;
}

static int finalize(void)
{
    int (*next)(void) = mpi_library_next("MPI_Finalize").function;
    int code = next();

    if (code == MPI_SUCCESS)
        launch_end();
    return code;
}

/* Other levels are another tool's, whose arguments we pass on as far as registers hold them. */
static int pcontrol(int level, void *subject, const char **out_text, void *d, void *e, void *f)
{
    static int (*_Atomic cached_next)(int, ...);

    if (level == CORE_PCONTROL_TRANSPORT) {
        *(const char **)subject = shim_transport.applied.text;
        *out_text = shim_transport.obstacle;
        return MPI_SUCCESS;
    }
    if (level != CORE_PCONTROL_ROUTE) {
        int (*next)(int, ...) = cached_next;

        if (!next)
            cached_next = next = mpi_library_next("MPI_Pcontrol").function;
        return next(level, subject, out_text, d, e, f);
    }

    const MPI_Comm *handle = subject;
    const struct shim_comm *comm = shim_world.mode < SHIM_PLAIN ? NULL : shim_comm_find(*handle);
    if (comm || shim_world.mode == SHIM_ASIDE)
        *out_text = core_engine_names[comm ? comm->last_route.engine : CORE_ENGINE_STOCK];
    return MPI_SUCCESS;
}

/* msync fails on a page that is not mapped. */
static inline bool is_object(uintptr_t word)
{
    return word % sizeof(void *) == 0 &&
           msync((void *)(word & -(uintptr_t)getpagesize()), 1, MS_ASYNC) == 0;
}

/* Bits 26 to 29 give the kind of object, and no job has 2^20 communicators. */
#define IS_MPICH_COMM(handle) (((handle)&0x3ff00000) == 0x04000000)

static bool is_comm(uintptr_t word)
{
#ifdef OPEN_MPI
    /* Its objects begin with their class. */
    return is_object(word) && memcmp((void *)word, pmpi.comm_world, sizeof(void *)) == 0;
#elif defined MPI_ABI_VERSION
    /* Those of MPICH's family begin with their handle in its own ABI. */
    return (MPI_Comm)word == MPI_COMM_NULL || (MPI_Comm)word == MPI_COMM_WORLD ||
           (MPI_Comm)word == MPI_COMM_SELF ||
           (is_object(word) && IS_MPICH_COMM(*(const int *)word));
#else
    return IS_MPICH_COMM(word);
#endif
}

static shim_function *adapter(struct shim_entry entry, shim_function *next)
{
    static shim_function *const others[] = {
        [SHIM_ENTRY_INIT] = (shim_function *)init,
        [SHIM_ENTRY_INIT_THREAD] = (shim_function *)init_thread,
        [SHIM_ENTRY_FINALIZE] = (shim_function *)finalize,
        [SHIM_ENTRY_PCONTROL] = (shim_function *)pcontrol,
    };
    static shim_function *const collectives[CORE_COLL_COUNT][SHIM_BINDING_LARGE + 1] = {
#define COLLECTIVE(coll, c_name, name, NAME, large, ...) \
    {(shim_function *)shim_##name, SHIM_IF(large, (shim_function *)shim_##name##_c)},
#include "core/collectives.def"
#undef COLLECTIVE
    };

    if (entry.binding >= SHIM_BINDING_FORTRAN)
        return next ? fortran_adapter(entry, next) : NULL;
    return entry.kind == SHIM_ENTRY_COLLECTIVE ? collectives[entry.coll][entry.binding]
                                               : others[entry.kind];
}

static bool load(void)
{
    return mpi_load() && shim_stock_load();
}

const struct shim_abi ABI_NAME(shim_abi) = {load, adapter, shim_init, is_comm};
