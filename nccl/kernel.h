/* Reductions on the GPU. The driver compiles them from PTX, so the build needs no CUDA compiler. */
#pragma once

#include "nccl/lane.h"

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
    uint32_t divisor;
    const void *inputs[NCCL_KERNEL_BUFFERS];
    void *outputs[NCCL_KERNEL_BUFFERS];
};

/* The math of NCCL_DIVIDE, which takes one input. It exists for every type up to CORE_DOUBLE. */
struct nccl_math nccl_math_of_division(enum core_type type);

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
