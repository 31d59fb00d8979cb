/* The steps of core/reduce/mean.h, as GPU kernels. */
#pragma once

#include "gpu/lane.h"

/* The caller frees the text. NULL if out of memory. */
char *gpu_mean_source(enum core_type type, enum core_mean_step step);

/* Enqueues a step, and first loads its kernel if need be. The buffers must be aligned. Where
 * the runtime takes no kernels, this waits for the stream and does the step on the host. */
void gpu_mean_run(struct gpu_lane *lane, enum core_type type, enum core_mean_step step,
                  struct core_mean_job job);
