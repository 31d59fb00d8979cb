/*
 * The on-host transports of the MPIs, and the only variables of theirs that pgshim may set.
 * Free of mpi.h.
 *
 * Turning single copy off is not among them: a large message would then need its sender to be
 * inside MPI, and a program that runs on the MPI's defaults could hang.
 */
#pragma once

#include "core/status.h"

enum { MPI_MOST_KNOBS = 3, MPI_MOST_TRIALS = 3 };

struct mpi_knob {
    const char *variable;
    size_t min, max;
    size_t shm_factor; /* a rank may take this many times the value in /dev/shm */
};

struct mpi_transport {
    const char *mpis;   /* a pattern for the names of the MPIs that may have it */
    const char *theirs; /* and one for all variables that bear on ours, under any synonym */
    enum mpi_config { MPI_CONFIG_NONE, MPI_CONFIG_MCA, MPI_CONFIG_MPICH, MPI_CONFIG_UCX } config;
    bool reaches_network;                  /* so it is left alone in a job on several hosts */
    bool reaches_other_jobs;               /* and in a program that may join one */
    struct mpi_knob knobs[MPI_MOST_KNOBS]; /* any that are left over have no variable */
    int (*check)(const size_t *values);    /* that they suit each other; may be NULL */
    /* For `pgshim tune`, the smallest change first. Any that are left over start with 0. */
    size_t trials[MPI_MOST_TRIALS][MPI_MOST_KNOBS];
};

extern const struct mpi_transport mpi_transports[];
extern const size_t mpi_transport_count;

struct mpi_name {
    char text[48];
};

/* From MPI_Get_library_version: "openmpi-4.1.4", "mpich-5.0.2-ch4:ucx" or "intel-2021.17". Empty
 * for any other MPI. */
struct mpi_name mpi_name_of(const char *library_version);

bool mpi_transport_suits(const struct mpi_transport *transport, const char *mpi_name);

/* Whether any does. */
bool mpi_has_transport(const char *mpi_name);
