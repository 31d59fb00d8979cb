/* Puts ranks in an order behind MPI's back, through files in the directory that they share. */
#pragma once

#include "tests/mpi/harness.h"

/* Every rank calls this, and only `to` waits: outside MPI, until `from` has come here. */
static inline void signal_between(int from, int to)
{
    static int serial;
    char name[32];

    snprintf(name, sizeof name, "signal.%d", serial++);
    if (world_rank == from)
        REQUIRE(symlink(".", name) == 0);
    while (world_rank == to && access(name, F_OK) != 0)
        usleep(100);
}
