/* The link over the program's MPI: point-to-point messages on a private duplicate of the world. */
#pragma once

#include "core/link.h"
#include "mpi/pmpi.h"

/* Before any link is opened. Errors on `world` must return, and its tags from `first_tag` on are
 * the links' to use. */
void mpi_link_start(MPI_Comm world, int first_tag) PER_ABI(mpi_link_start);

/* The team's ranks must all be in that world. */
core_link_open_fn mpi_link_open PER_ABI(mpi_link_open);
