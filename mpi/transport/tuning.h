/* A value for each variable of one transport. They hold together, or not at all. */
#pragma once

#include "mpi/transport/transport.h"

struct mpi_tuning {
    const struct mpi_transport *transport;
    size_t values[MPI_MOST_KNOBS];
};

/* "NAME=64K NAME=64K ...", which it cuts up. Refuses any other variable, a missing one, and values
 * that are out of range or do not suit each other. */
int mpi_tuning_parse(char *text, struct mpi_tuning *out_tuning);

struct mpi_tuning_text {
    char text[256];
};

/* As mpi_tuning_parse reads it. Equal for equal tunings. */
struct mpi_tuning_text mpi_tuning_text(const struct mpi_tuning *tuning);

/* The most that one rank may then take in /dev/shm. */
size_t mpi_tuning_shm_bytes(const struct mpi_tuning *tuning);

static inline size_t mpi_tuning_count(const struct mpi_tuning *tuning)
{
    size_t count = 0;

    while (count < MPI_MOST_KNOBS && tuning->transport->knobs[count].variable)
        count++;
    return count;
}
