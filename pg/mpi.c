/* The mpi backend and the mpi coordinator, on whichever MPI the program has loaded. */
#include "group/guards/serial.h"
#include "mpi/backend.h"
#include "mpi/library.h"
#include "pg/api.h"

#include <limits.h>
#include <stdlib.h>
#ifdef HAVE_FFI
#include <ffi.h>
#endif

struct api_mpi {
    const struct mpi_backend_ops *ops;
    struct core_coord *backend;
    const struct core_reduction *reduction; /* of the call under way */
#ifdef HAVE_FFI
    ffi_cif signature;
    ffi_closure *closure;
#endif
};

static const struct mpi_backend_ops *find_ops(void)
{
    switch (mpi_library_find().abi) {
#ifdef HAVE_OMPI
    case MPI_LIBRARY_OMPI:
        return &mpi_backend_ops_ompi;
#endif
#ifdef HAVE_MPICH
    case MPI_LIBRARY_MPICH:
        return &mpi_backend_ops_mpich;
#endif
    case MPI_LIBRARY_STANDARD:
        return &mpi_backend_ops_standard;
    default:
        return NULL;
    }
}

static int check_mpi(void)
{
    const struct mpi_backend_ops *ops = find_ops();
    const char *soname = mpi_library_find().soname;

    if (ops)
        return ops->check();
    if (soname)
        return core_fail(CORE_ERR_UNAVAILABLE,
                         "this libpg was not built for the program's MPI, %s; see --with-mpi",
                         soname);
    return core_fail(CORE_ERR_UNAVAILABLE,
                     "the program has no MPI; build it with mpicc, and call MPI_Init first");
}

/* The wait's hook serves all threads, so each says which coordinator it is waiting under. */
static _Thread_local struct core_coord *driven;
static const struct mpi_backend_ops *_Atomic driver;

/* We do not see the program's other calls, so peers may always be counting on its MPI. */
static bool drive(void)
{
    if (driven)
        driver->progress(driven);
    return driven;
}

void api_mpi_drive(const pg_coord *coord)
{
    driven = coord && coord->is_mpi ? coord->core : NULL;
}

int api_mpi_coord_open(struct core_coord **out_coord)
{
    int status = check_mpi();

    if (status != CORE_OK)
        return status;
    driver = find_ops();
    core_wait_set_progress(drive);
    return driver->open(-1, -1, out_coord);
}

#ifdef HAVE_FFI
enum { HAS_CLOSURES = true };

static void reduce(ffi_cif *signature, void *result, void **arguments, void *context)
{
    const struct core_reduction *reduction = ((const struct api_mpi *)context)->reduction;
    void *in = *(void **)arguments[0], *inout = *(void **)arguments[1];
    int count = **(int **)arguments[2];

    (void)signature;
    (void)result;
    core_reduce(reduction, inout, in, inout, (size_t)count * reduction->element_bytes);
}

/* MPI gives a user's function no context, so each group has a function of its own. */
static int bind_closure(struct api_mpi *mpi)
{
    static ffi_type *pointers[] = {&ffi_type_pointer, &ffi_type_pointer, &ffi_type_pointer,
                                   &ffi_type_pointer};
    void *code;

    if (mpi->closure)
        return CORE_OK;
    mpi->closure = ffi_closure_alloc(sizeof *mpi->closure, &code);
    if (!mpi->closure ||
        ffi_prep_cif(&mpi->signature, FFI_DEFAULT_ABI, CORE_LENGTH(pointers), &ffi_type_void,
                     pointers) != FFI_OK ||
        ffi_prep_closure_loc(mpi->closure, &mpi->signature, reduce, mpi, code) != FFI_OK)
        return core_fail(CORE_ERR_SYSTEM, "libffi cannot make a closure for the reduction");
    return mpi->ops->adopt(mpi->backend, (mpi_backend_user_fn *)code);
}

static void free_closure(struct api_mpi *mpi)
{
    if (mpi->closure)
        ffi_closure_free(mpi->closure);
}
#else
enum { HAS_CLOSURES = false };

static int bind_closure(struct api_mpi *mpi)
{
    (void)mpi;
    return core_fail(CORE_ERR_UNAVAILABLE, "users' ops and 16-bit floats on MPI need libffi; "
                                           "install libffi-dev, and rebuild libpg");
}

static void free_closure(struct api_mpi *mpi)
{
    (void)mpi;
}
#endif

/* Whether MPI lacks the reduction. Our kernels also stand in where common MPIs are wrong: they
 * compare unsigned values as signed, or saturate narrow sums. */
static bool needs_function(const struct core_reduction *reduction)
{
    if (reduction->type == CORE_TYPE_COUNT || reduction->type == CORE_FLOAT16 ||
        reduction->type == CORE_BFLOAT16)
        return true;

    bool compares = reduction->op == CORE_MIN || reduction->op == CORE_MAX;
    bool is_unsigned = reduction->type >= CORE_UINT8 && reduction->type <= CORE_UINT64;
    return HAS_CLOSURES && (reduction->element_bytes <= 2 || (compares && is_unsigned));
}

static int step_mpi(pg_group *group, struct api_call *call, bool blocks, bool *out_done)
{
    struct api_mpi *mpi = group->mpi;
    int status = CORE_OK;

    if (core_settings.reproducible && group->size > 1 && call->core.reduction &&
        !group_type_is_integer(call->type))
        return core_fail(CORE_ERR_SETTING,
                         "PGSHIM_REPRODUCIBLE: the mpi backend reduces floating-point numbers in "
                         "MPI's own order; use gloo or rdma, or unset PGSHIM_REPRODUCIBLE");
    if (!call->has_started) {
        bool uses_function = call->core.reduction && needs_function(call->core.reduction);
        struct core_call core = call->core;

        core.edges = call->edge_memory ? &call->edges : NULL;
        mpi->reduction = call->core.reduction;
        if (uses_function)
            status = bind_closure(mpi);
        if (status == CORE_OK)
            status =
                mpi->ops->start(mpi->backend, &core, call->type, uses_function, !call->is_async);
    }
    return status == CORE_OK ? mpi->ops->finish(mpi->backend, blocks, out_done) : status;
}

static int open_mpi(pg_group *group)
{
    struct core_team everyone = {group->coord->core, .rank = group->rank, .size = group->size};
    struct api_mpi *mpi = group->mpi = calloc(1, sizeof *mpi);
    int status = core_team_vote(
        &everyone, mpi ? CORE_OK : core_fail(CORE_ERR_MEMORY, "out of memory for a group"));

    if (status != CORE_OK || !mpi)
        return status;
    mpi->ops = find_ops();
    group->backend_name = "mpi";
    group->engine_name = "mpi";
    group->may_use_thread = mpi->ops->is_threaded();
    return core_team_vote(&everyone, mpi->ops->open(group->rank, group->size, &mpi->backend));
}

static void close_mpi(pg_group *group)
{
    struct api_mpi *mpi = group->mpi;

    if (!mpi)
        return;
    if (mpi->backend)
        mpi->backend->ops->close(mpi->backend);
    free_closure(mpi);
    free(mpi);
}

const struct api_backend api_backend_mpi = {"mpi",    check_mpi, open_mpi,
                                            step_mpi, close_mpi, INT_MAX};
