/* The steps of core/mean.h, as GPU kernels. */
#pragma once

#include "nccl/lane.h"

/* The caller frees the text. NULL if out of memory. */
char *nccl_mean_source(enum core_type type, enum core_mean_step step);

/* Enqueues a step, and first loads its kernel if need be. The buffers must be aligned. */
void nccl_mean_run(struct nccl_lane *lane, enum core_type type, enum core_mean_step step,
                   struct core_mean_job job);
