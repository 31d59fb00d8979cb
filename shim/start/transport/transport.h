/*
 * Gives the MPI the variables of the route table's transport line, or of PGSHIM_TRANSPORT, for the
 * length of MPI_Init. Free of mpi.h.
 */
#pragma once

#include "mpi/transport/tuning.h"

struct shim_transport {
    struct mpi_tuning_text applied;    /* on this host; empty if nothing was */
    char obstacle[CORE_MESSAGE_BYTES]; /* why not, if there was something to apply */
    int untuned_ranks;                 /* of this host, if the table could have a line for it */
};

extern struct shim_transport shim_transport CORE_HIDDEN;

/* Around PMPI_Init, after launch_begin. Only the first call of each counts. */
void shim_transport_begin(void);
void shim_transport_end(void);

/* Before MPI_Session_init, which may wait for ranks that are voting. If that comes before MPI_Init,
 * this host goes without. */
void shim_transport_forgo(void);

/* Once the rank is known. */
void shim_transport_log(bool is_first_rank);
