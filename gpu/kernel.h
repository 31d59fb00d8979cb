/* Reductions on the GPU. The driver compiles them from PTX, so the build needs no CUDA compiler. */
#pragma once

#include "gpu/lane.h"

#include <stdio.h>

#define GPU_KERNEL_BUFFERS 64

/* A reduction as the kernels and NCCL see it: a complex sum is a sum of twice as many reals. */
struct gpu_math {
    enum core_type type;
    enum gpu_op op;
    size_t element_bytes;
};

/* False if a GPU cannot do this reduction. */
bool gpu_math_find(const struct core_reduction *reduction, struct gpu_math *out_math);

/* The kernel's one parameter. */
struct gpu_combination {
    uint64_t bytes;
    uint64_t vector_bytes; /* the leading part that may be moved 16 bytes at a time */
    uint32_t input_count, output_count;
    const void *inputs[GPU_KERNEL_BUFFERS];
    void *outputs[GPU_KERNEL_BUFFERS];
};

/* The caller frees the text. NULL if out of memory. */
char *gpu_kernel_source(const struct gpu_math *math);

static inline bool gpu_kernel_is_loaded(const struct gpu_lane *lane, const struct gpu_math *math)
{
    return lane->kernels[math->type][math->op] != NULL;
}

int gpu_kernel_load(struct gpu_lane *lane, const struct gpu_math *math);

/* Enqueues every output = inputs[0] op inputs[1] op ..., of two or more. An output may be an
 * input. The kernel must be loaded, and all buffers aligned to the element. */
void gpu_kernel_run(struct gpu_lane *lane, const struct gpu_math *math,
                    struct gpu_combination *combination);

/* What all kernels share. PTX's name for a type, as "s8" or "bf16". */
const char *gpu_kernel_type_name(enum core_type type);

/* Opens a kernel with one parameter, `job`. It sets %thread and %threads, and declares %n and %p.
 */
void gpu_kernel_write_head(FILE *out, enum core_type type, size_t job_bytes);

/* Ends the kernel, and closes the memory stream. Returns its text, or NULL if out of memory. */
char *gpu_kernel_end_source(FILE *out, char **text);

/* In the current context. Frees the text, which may be NULL. */
int gpu_kernel_compile(char *text, void **out_kernel);

void gpu_kernel_launch(struct gpu_lane *lane, void *kernel, size_t threads, void *job);
