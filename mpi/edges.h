/* The calls with edges of libpg's mpi backend. A rank has at most one block and one room a peer. */
#pragma once

#include "core/call.h"
#include "mpi/pmpi.h"

struct mpi_edges;

/* Collective over a communicator that has no other messages. No block has more than INT_MAX
 * elements of `type`. The call's edges must last until it is done. */
int mpi_edges_start(MPI_Comm comm, const struct core_call *call, MPI_Datatype type,
                    size_t element_bytes, struct mpi_edges **out_edges) PER_ABI(mpi_edges_start);

/* Sets `edges` to NULL once the call is done, or has failed. Unless it `blocks`, it may return
 * before. A block that is not as long as its room stays behind, and fails the call at both ends. */
int mpi_edges_advance(struct mpi_edges **edges, bool blocks) PER_ABI(mpi_edges_advance);
