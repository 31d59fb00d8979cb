#include "mpi/pmpi.h"

#include "core/wait.h"

#include <pthread.h>

struct mpi_table pmpi;
static bool complete = true;

static void *required(const char *name)
{
    void *function = mpi_library_symbol(name);

    complete = complete && function;
    return function;
}

static void load_once(void)
{
#define LOAD(name) pmpi.name = required("PMPI_" #name);
    MPI_FUNCTIONS(LOAD)
    pmpi.Type_get_envelope_c = mpi_library_symbol("PMPI_Type_get_envelope_c");
    pmpi.Type_get_contents_c = mpi_library_symbol("PMPI_Type_get_contents_c");
    pmpi.comm_world = MPI_COMM_WORLD;
    pmpi.comm_self = MPI_COMM_SELF;
    pmpi.comm_null = MPI_COMM_NULL;
    pmpi.byte = MPI_BYTE;
    pmpi.type_null = MPI_DATATYPE_NULL;
    pmpi.bit_or = MPI_BOR;
    pmpi.op_null = MPI_OP_NULL;
    pmpi.replace = MPI_REPLACE;
    pmpi.no_op = MPI_NO_OP;
    pmpi.request_null = MPI_REQUEST_NULL;
    pmpi.quirks = mpi_quirks_find();
}

bool mpi_load(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, load_once);
    return complete;
}

int mpi_status(int code, const char *action)
{
    if (code == MPI_SUCCESS)
        return CORE_OK;

    /* Another release of the same ABI may allow longer strings. */
    char text[8 * MPI_MAX_ERROR_STRING] = "";
    int length;

    pmpi.Error_string(code, text, &length);
    return core_fail(CORE_ERR_SYSTEM, "MPI failed to %s: %s", action, text);
}

int mpi_complete(int code, MPI_Request *request, const char *action)
{
    struct core_wait wait = core_wait_for(-1);
    int done = 0, status = CORE_OK;

    while (status == CORE_OK && code == MPI_SUCCESS &&
           (code = pmpi.Test(request, &done, MPI_STATUS_IGNORE)) == MPI_SUCCESS && !done) {
        if (wait.rounds == 32)
            core_wait_skip_spin(&wait);
        status = core_wait_step(&wait);
    }
    return status != CORE_OK ? status : mpi_status(code, action);
}
