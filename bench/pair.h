/* Two ranks of a host that share a cache line each, so that they can meet outside MPI. */
#pragma once

#include "core/util.h"

#include <mpi.h>

struct bench_pair {
    MPI_Comm host;
    int peer; /* in `host`; MPI_PROC_NULL for the odd one out */
    bool leads;
    _Atomic int *own_step, *peer_step;
    MPI_Win window;
};

/* Collective over the world. */
void bench_pair_open(struct bench_pair *pair);
void bench_pair_close(struct bench_pair *pair);

void bench_pair_meet(const struct bench_pair *pair);

/* How long a meeting takes, which no setting of the MPI's changes. In a virtual machine, or without
 * pinning, it changes several times over when the ranks move to other cores. */
double bench_pair_distance_ns(const struct bench_pair *pair);
