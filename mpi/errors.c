#include "mpi/errors.h"

#include <pthread.h>

void mpi_errors_divert(MPI_Errhandler handler, void (*run)(void))
{
    const MPI_Comm comms[] = {pmpi.comm_world, pmpi.comm_self};
    MPI_Errhandler theirs[CORE_LENGTH(comms)];

    for (size_t i = 0; i < CORE_LENGTH(comms); i++) {
        pmpi.Comm_get_errhandler(comms[i], &theirs[i]);
        pmpi.Comm_set_errhandler(comms[i], handler);
    }
    run();
    for (size_t i = 0; i < CORE_LENGTH(comms); i++) {
        pmpi.Comm_set_errhandler(comms[i], theirs[i]);
        pmpi.Errhandler_free(&theirs[i]);
    }
}

#ifdef MPI_ABI_VERSION
/*
 * Intel MPI has this handle and MPI_ERRORS_ABORT the other way round, under the same version of the
 * ABI. Files start with the one that returns, so we ask for theirs. A program that uses libpg
 * may have changed it by then, and the vendor then decides.
 */
static MPI_Errhandler returning;

static void ignore(MPI_Comm *comm, int *code, ...)
{
    (void)comm, (void)code;
}

static void ask_files(void)
{
    int (*ask)(MPI_File, MPI_Errhandler *) = mpi_library_symbol("PMPI_File_get_errhandler");
    MPI_Errhandler handler = NULL;

    if (ask && ask(MPI_FILE_NULL, &handler) == MPI_SUCCESS &&
        (handler == MPI_ERRORS_ABORT || handler == MPI_ERRORS_RETURN))
        returning = handler;
}

/* To an MPI that was built without I/O, the question is an error. */
static void find_returning(void)
{
    MPI_Errhandler ignoring;

    returning =
        mpi_library_symbol("I_MPI_Check_image_status") ? MPI_ERRORS_ABORT : MPI_ERRORS_RETURN;
    pmpi.Comm_create_errhandler(ignore, &ignoring);
    mpi_errors_divert(ignoring, ask_files);
    pmpi.Errhandler_free(&ignoring);
}

MPI_Errhandler mpi_errors_return(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, find_returning);
    return returning;
}
#else
MPI_Errhandler mpi_errors_return(void)
{
    return MPI_ERRORS_RETURN;
}
#endif
