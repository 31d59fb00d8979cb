/* The host's GPUs, for callers that were asked to use one: all of this starts CUDA. In a build
 * without CUDA's headers it fails with CORE_ERR_UNAVAILABLE, and says so. */
#pragma once

#include "core/status.h"

struct gpu_info {
    char name[96];
    char uuid[41]; /* as nvidia-smi prints it */
    size_t memory_bytes;
};

/* At least 1, or a failure that says why there is none. */
int gpu_count(int *out_count);

int gpu_describe(int gpu, struct gpu_info *out_info);

/* As cudaSetDevice does, for GPU `local_rank` modulo their number. */
int gpu_select(int local_rank, int *out_gpu);

/* False if the calling thread has none. The driver must have started. */
bool gpu_current(int *out_gpu);

/* On the calling thread's GPU. */
int gpu_alloc(size_t bytes, void **out_pointer);
void gpu_free(void *pointer);

/* Between any two kinds of memory. Complete on return. */
int gpu_copy(void *to, const void *from, size_t bytes);
