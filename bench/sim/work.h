/*
 * The time that a simulated rank spends on its own memory. SimGrid's collectives and ours pay the
 * same for each byte that they copy or reduce. To see SimGrid's, this library is preloaded.
 */
#pragma once

#include "core/reduce/reduce.h"

/* Between these, the calling rank is charged. In a `hollow` call, only the time passes: data is
 * neither reduced nor copied. */
void sim_work_begin(bool is_hollow);
void sim_work_end(void);

/* Every rank's buffers and scratch memory in a hollow call. SMPI delivers nothing to it. */
void *sim_work_hollow(size_t bytes);

/* The sum of 32-bit integers. */
extern const struct core_reduction sim_work_sum;
