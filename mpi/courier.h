/* Carries the shm engine's messages over the program's MPI when the arena has no room for them. */
#pragma once

#include "mpi/pmpi.h"

/* Errors on `world` must return. Its tags from `first_tag` on are the courier's, between ranks of
 * one host. Gives their number. */
size_t mpi_courier_start(MPI_Comm world, int first_tag) PER_ABI(mpi_courier_start);

/* As struct shm_sharing wants them. */
int mpi_courier_send(int rank, int tag, uint32_t label, const void *data, size_t bytes)
    PER_ABI(mpi_courier_send);
int mpi_courier_receive(int rank, int tag, uint32_t label, void *out, size_t bytes)
    PER_ABI(mpi_courier_receive);
bool mpi_courier_has_sent_all(void) PER_ABI(mpi_courier_has_sent_all);
void mpi_courier_give_up(void) PER_ABI(mpi_courier_give_up);
