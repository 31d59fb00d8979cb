/* What the simulation uses of SimGrid. */
#pragma once

#include <stdio.h>
#include <stdlib.h>

#include <mpi.h>

enum { SIM_MAX_RANKS = 8192 };

/* The linters see the machine's own mpi.h, and need no SimGrid. */
#ifdef SMPI_H
#include <simgrid/actor.h>
#include <simgrid/barrier.h>
#else
typedef struct sg_barrier *sg_bar_t;

sg_bar_t sg_barrier_init(unsigned count);
int sg_barrier_wait(sg_bar_t barrier);
long sg_actor_self_get_pid(void);
void sg_actor_sleep_for(double seconds);
void *smpi_shared_malloc(size_t bytes, const char *file, int line);
#endif

static inline _Noreturn void sim_stop(const char *cause)
{
    fprintf(stderr, "simulate: %s\n", cause);
    abort();
}
