/* The forms of the kernels. Every form gives the same bits; core/reduce/reduce.c chooses among
 * them. */
#pragma once

#include "core/reduce/reduce.h"

typedef core_kernel_fn *const core_kernel_table[CORE_TYPE_COUNT][CORE_OP_COUNT];

struct core_kernel_form {
    const char *name;
    bool (*runs_here)(void);
    void (*copy)(void *out, const void *in, size_t bytes); /* of 64 bytes or more */
    core_kernel_table kernels;
};

extern const struct core_kernel_form core_kernels_portable, core_kernels_avx2, core_kernels_avx512;

/* The forms that this build holds, best first. Ends with NULL. */
extern const struct core_kernel_form *const core_kernel_forms[];

/* What vectors do not help with. One form, so that no two can round differently. */
extern core_kernel_table core_kernels_scalar;

/* The best form for this CPU. */
const struct core_kernel_form *core_kernel_form_best(void);
