/*
 * Start-up from RANK and WORLD_SIZE, with no mpirun: the shim stands in for the process manager.
 * Under a real launcher, or without the variables, these do nothing. A failure ends the process.
 */
#pragma once

#include "core/util.h"

struct launch_job;

enum launch_protocol { LAUNCH_PMI, LAUNCH_PMIX };

/* Before PMPI_Init. `mpi_function` is any function of the MPI library. */
void launch_begin(enum launch_protocol protocol, const void *mpi_function);

/* NULL unless the shim has launched it. */
const struct launch_job *launch_own_job(void);

/* After PMPI_Init, with the rank and size of MPI_COMM_WORLD. True if the shim launched it. */
bool launch_confirm(int rank, int size);

/* After PMPI_Finalize. Until then, the end of one rank ends them all. */
void launch_end(void);
