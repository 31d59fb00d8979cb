/* Races the MPI's defaults against each trial of mpi/transport/transport.c, a job at a time. */
#pragma once

#include "mpi/transport/tuning.h"
#include "tools/benchmark.h"

struct tune_transport {
    const char *mpi; /* NULL if no tuning could be timed */
    int ranks_per_host;
    struct mpi_tuning winner; /* has no transport if the defaults win */
    double speed;
};

/* Prints what became of each trial. */
struct tune_transport tune_transport_find(const struct benchmark *benchmark);
