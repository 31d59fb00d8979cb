/* What the user or the site has chosen for the program's MPI, wherever that MPI would look. */
#pragma once

#include "mpi/transport/transport.h"

/* Before MPI_Init. Fails, with the variable and its place, if one that bears on the transport's is
 * set, or if that cannot be told. Open MPI's fault tolerance counts as one. */
int mpi_transport_require_defaults(const struct mpi_transport *transport);

/* The part of that which needs no file and no child process. */
int mpi_transport_check_environment(const struct mpi_transport *transport);
