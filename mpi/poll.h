/*
 * Runs the MPI's progress engine once, by asking after a request that nobody completes.
 *
 * A probe would not do: PSM2's runs no progress, UCX's does one time in 100, and MPICH's walks the
 * whole queue of unexpected messages. MPI_Request_get_status changes nothing, so threads that may
 * call MPI need no lock for it.
 */
#pragma once

#include "mpi/pmpi.h"

int mpi_poll_open(MPI_Request *out_request) PER_ABI(mpi_poll_open);
void mpi_poll_close(MPI_Request *request) PER_ABI(mpi_poll_close);

static inline void mpi_poll(MPI_Request request)
{
    int is_complete;

    pmpi.Request_get_status(request, &is_complete, MPI_STATUS_IGNORE);
}
