/* The link over the program's MPI: point-to-point messages on a private duplicate of the world. */
#pragma once

#include "core/link.h"
#include "mpi/pmpi.h"

/* Before any link is opened. Errors on `world` must return, and its tags from `first_tag` on are
 * the links' to use, between ranks of different hosts. */
void mpi_link_start(MPI_Comm world, int first_tag) PER_ABI(mpi_link_start);

/* After all ranks have met for the last time. Some MPIs warn of messages that nobody has taken. */
void mpi_link_finish(void) PER_ABI(mpi_link_finish);

/* Local, for a member of a team that has `job_ranks` in that world. It must be followed by a vote:
 * after CORE_ERR_BUSY on any rank, all close the link, and try again with another id. */
core_link_open_fn mpi_link_open PER_ABI(mpi_link_open);
