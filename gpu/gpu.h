/* The host's GPUs, for callers that were asked to use one: most of this starts the runtime. In a
 * build without its headers that fails with CORE_ERR_UNAVAILABLE, and says so. */
#pragma once

#include "core/status.h"
#include "core/vendor.h"

struct gpu_info {
    char name[96];
    char uuid[41]; /* as nvidia-smi prints it; an AMD GPU's is followed by its bus */
    size_t memory_bytes;
};

/* A process drives the GPUs of the first vendor that it uses. Neither of these starts anything, and
 * no other thread may be in gpu/ when the vendor changes. */
bool gpu_vendor_may_be(enum core_vendor vendor);
void gpu_vendor_use(enum core_vendor vendor);

/* As gpu_count and gpu_describe, for any vendor. */
int gpu_vendor_count(enum core_vendor vendor, int *out_count);
int gpu_vendor_describe(enum core_vendor vendor, int gpu, struct gpu_info *out_info);

/* Whether ranks on one GPU can lend each other buffers, and reduce them there. */
bool gpu_can_be_shared(void);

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
