/* Keeps the errors of our own calls from ending the job. Use it after MPI_Init. */
#pragma once

#include "mpi/pmpi.h"

/* MPI_ERRORS_RETURN, as this MPI has it. Thread-safe. */
MPI_Errhandler mpi_errors_return(void) PER_ABI(mpi_errors_return);

/* Calls `run` while the handler takes the errors that belong to no communicator. */
void mpi_errors_divert(MPI_Errhandler handler, void (*run)(void)) PER_ABI(mpi_errors_divert);
