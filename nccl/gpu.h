/* The host's GPUs, for callers that were asked to use one: all of this starts CUDA. In a build
 * without CUDA's headers it fails with CORE_ERR_UNAVAILABLE, and says so. */
#pragma once

#include "core/status.h"

struct nccl_gpu_info {
    char name[96];
    char uuid[41]; /* as nvidia-smi prints it */
    size_t memory_bytes;
};

/* At least 1, or a failure that says why there is none. */
int nccl_gpu_count(int *out_count);

int nccl_gpu_describe(int gpu, struct nccl_gpu_info *out_info);

/* As cudaSetDevice does, for GPU `local_rank` modulo their number. */
int nccl_gpu_select(int local_rank, int *out_gpu);

/* False if the calling thread has none. The driver must have started. */
bool nccl_gpu_current(int *out_gpu);

/* On the calling thread's GPU. */
int nccl_gpu_alloc(size_t bytes, void **out_pointer);
void nccl_gpu_free(void *pointer);

/* Between any two kinds of memory. Complete on return. */
int nccl_gpu_copy(void *to, const void *from, size_t bytes);
