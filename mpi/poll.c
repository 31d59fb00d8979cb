#include "mpi/poll.h"

static int query(void *state, MPI_Status *status)
{
    (void)state, (void)status;
    return MPI_SUCCESS;
}

static int release(void *state)
{
    (void)state;
    return MPI_SUCCESS;
}

static int cancel(void *state, int is_complete)
{
    (void)state, (void)is_complete;
    return MPI_SUCCESS;
}

/* Unlike a receive, it sits in no matching queue, and MPI_Finalize does not mind it. */
int mpi_poll_open(MPI_Request *out_request)
{
    return mpi_status(pmpi.Grequest_start(query, release, cancel, NULL, out_request),
                      "make a request");
}

/* MPICH's MPI_Request_free would poll. */
void mpi_poll_close(MPI_Request *request)
{
    pmpi.Grequest_complete(*request);
    pmpi.Wait(request, MPI_STATUS_IGNORE);
}
