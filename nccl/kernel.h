/* Reductions on the GPU. The driver compiles them from PTX, so the build needs no CUDA compiler. */
#pragma once

#include "nccl/lane.h"

#include <stdio.h>

#define NCCL_KERNEL_BUFFERS 64

/* A reduction as the kernels and NCCL see it: a complex sum is a sum of twice as many reals. */
struct nccl_math {
    enum core_type type;
    enum nccl_op op;
    size_t element_bytes;
};

/* False if a GPU cannot do this reduction. */
bool nccl_math_find(const struct core_reduction *reduction, struct nccl_math *out_math);

/* The kernel's one parameter. */
struct nccl_combination {
    uint64_t bytes;
    uint64_t vector_bytes; /* the leading part that may be moved 16 bytes at a time */
    uint32_t input_count, output_count;
    const void *inputs[NCCL_KERNEL_BUFFERS];
    void *outputs[NCCL_KERNEL_BUFFERS];
};

/* The caller frees the text. NULL if out of memory. */
char *nccl_kernel_source(const struct nccl_math *math);

static inline bool nccl_kernel_is_loaded(const struct nccl_lane *lane, const struct nccl_math *math)
{
    return lane->kernels[math->type][math->op] != NULL;
}

int nccl_kernel_load(struct nccl_lane *lane, const struct nccl_math *math);

/* Enqueues every output = inputs[0] op inputs[1] op ..., of two or more. An output may be an
 * input. The kernel must be loaded, and all buffers aligned to the element. */
void nccl_kernel_run(struct nccl_lane *lane, const struct nccl_math *math,
                     struct nccl_combination *combination);

/* What all kernels share. PTX's name for a type, as "s8" or "bf16". */
const char *nccl_kernel_type_name(enum core_type type);

/* Opens a kernel with one parameter, `job`. It sets %thread and %threads, and declares %n and %p.
 */
void nccl_kernel_write_head(FILE *out, enum core_type type, size_t job_bytes);

/* Ends the kernel, and closes the memory stream. Returns its text, or NULL if out of memory. */
char *nccl_kernel_end_source(FILE *out, char **text);

/* In the current context. Frees the text, which may be NULL. */
int nccl_kernel_compile(char *text, void **out_kernel);

void nccl_kernel_launch(struct nccl_lane *lane, void *kernel, size_t threads, void *job);
