/* Whom the blocks of a call are for, as MPI has it for any communicator. */
#pragma once

#include "shim/args.h"

/* How many blocks a buffer has that has one for each peer. */
struct shim_degrees {
    int sends, recvs;
};

/* Local, and needs no state of ours. Both are 0 if MPI is going to refuse the communicator. */
struct shim_degrees shim_degrees_of(MPI_Comm handle, enum core_coll coll) PER_ABI(shim_degrees_of);

/* Which room a block lands in, where two ranks have several edges between them. MPIs differ. */
enum shim_pairing {
    SHIM_PAIRING_IN_ORDER,
    SHIM_PAIRING_BY_DIRECTION, /* on a grid, what goes up comes from below */
    SHIM_PAIRING_REVERSED,
    SHIM_PAIRING_COUNT
};

/* In the order of core/edges.h, and without MPI_PROC_NULL. */
struct shim_neighbours {
    int count;
    struct shim_neighbour {
        int peer, block, turn;
    } * items;
};

/* One allocation. */
struct shim_topology {
    struct shim_degrees degrees;
    struct shim_neighbours sends, recvs[SHIM_PAIRING_COUNT];
};

/* NULL if the communicator has none. */
struct shim_topology *shim_topology_make(MPI_Comm handle) PER_ABI(shim_topology_make);

/* Those of the program's MPI. */
extern enum shim_pairing shim_pairings[CORE_FORM_COUNT][CORE_COLL_COUNT] PER_ABI(shim_pairings);

/* In MPI_Init: later, Open MPI would make it wait for any pending MPI_Comm_idup. */
void shim_pairings_find(void) PER_ABI(shim_pairings_find);
