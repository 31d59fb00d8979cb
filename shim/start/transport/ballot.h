/*
 * A host's ranks vote before MPI_Init. Ranks with different cells or segments would misread each
 * other's memory, so all take a tuning or none does.
 *
 * The first to come binds an abstract socket, and keeps it until MPI_Init is over. It says yes only
 * while it holds an equal ballot from every other rank, each of which waits for that answer with no
 * limit. Anything else is a no for all: a closed connection, or a socket that does not listen.
 */
#pragma once

#include "shim/start/transport/host.h"

/* Succeeds on all ranks or on none. */
int shim_ballot_vote(const struct shim_host *host, uint64_t choice, double limit_s);

/* Makes the others' votes fail at once. It waits for nobody. */
void shim_ballot_refuse(const struct shim_host *host);

/* After MPI_Init. */
void shim_ballot_end(void);
