#include "shim/describe/alias.h"

#include "mpi/errors.h"
#include "shim/stock/stock.h"
#include "shim/world.h"

#include <pthread.h>

/* On this rank alone. */
static bool try_call(enum core_coll coll)
{
    int buffer = 0, count = 1;
    struct shim_args args = {.coll = coll,
                             .send = &buffer,
                             .recv = &buffer,
                             .count = count,
                             .counts = &count,
                             .type = MPI_INT,
                             .op = MPI_SUM};

    /* Unlike a duplicate, this runs none of the program's attribute callbacks. */
    if (pmpi.Comm_split(pmpi.comm_self, 0, 0, &args.comm) != MPI_SUCCESS)
        return false;
    pmpi.Comm_set_errhandler(args.comm, mpi_errors_return());

    int code = shim_stock_plain(&args);
    pmpi.Comm_free(&args.comm);
    return code != MPI_SUCCESS;
}

bool shim_alias_is_refused(enum core_coll coll, MPI_Count count)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static _Atomic enum { UNKNOWN, ACCEPTED, REFUSED } answers[CORE_COLL_COUNT];

    /* Open MPI lets one element pass in an Allreduce. */
    if (!pmpi.quirks.alias_check_varies)
        return shim_world.checks_arguments &&
               (coll == CORE_REDUCE || (coll == CORE_ALLREDUCE && count > 1));
    if (answers[coll] == UNKNOWN) {
        pthread_mutex_lock(&lock);
        answers[coll] = try_call(coll) ? REFUSED : ACCEPTED;
        pthread_mutex_unlock(&lock);
    }
    return answers[coll] == REFUSED;
}
