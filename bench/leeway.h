/*
 * What the MPI lets a sloppy program get away with inside a host, in messages that get through:
 *
 *     unreceived   a send ends although no receive has been posted
 *     unattended   sends end while the receiver is outside MPI
 *     unaided      receives end while the sender is outside MPI
 *
 * None of these reads a clock.
 */
#pragma once

#include "bench/pair.h"

/* Collective over the world, whose rank 0 prints the least of all pairs. `buffer` has 1 MiB. */
void bench_leeway(const struct bench_pair *pair, void *buffer);
