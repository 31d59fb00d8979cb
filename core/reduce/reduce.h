/* Element types, operations, and the kernels that combine two buffers. */
#pragma once

#include "core/util.h"

enum core_type {
    CORE_INT8,
    CORE_INT16,
    CORE_INT32,
    CORE_INT64,
    CORE_UINT8,
    CORE_UINT16,
    CORE_UINT32,
    CORE_UINT64,
    CORE_FLOAT16,
    CORE_BFLOAT16,
    CORE_FLOAT,
    CORE_DOUBLE,
    CORE_LONG_DOUBLE,
    CORE_FLOAT_COMPLEX,
    CORE_DOUBLE_COMPLEX,
    CORE_LONG_DOUBLE_COMPLEX,
    /* A value and its index, packed with no hole. */
    CORE_INT16_INT,
    CORE_INT32_INT,
    CORE_INT64_INT,
    CORE_FLOAT_INT,
    CORE_DOUBLE_INT,
    CORE_LONG_DOUBLE_INT,
    CORE_FLOAT_FLOAT,
    CORE_DOUBLE_DOUBLE,
    CORE_TYPE_COUNT
};

extern const size_t core_type_bytes[CORE_TYPE_COUNT];
extern const char *const core_type_names[CORE_TYPE_COUNT];

enum core_op {
    CORE_SUM,
    CORE_PROD,
    CORE_MIN,
    CORE_MAX,
    CORE_LAND,
    CORE_LOR,
    CORE_LXOR,
    CORE_BAND,
    CORE_BOR,
    CORE_BXOR,
    CORE_MINLOC,
    CORE_MAXLOC,
    CORE_OP_COUNT
};

extern const char *const core_op_names[CORE_OP_COUNT];

struct core_reduction;

/*
 * out[i] = left[i] op right[i], over `bytes`, a multiple of the element's size. Any alignment.
 * `out` may equal either input, but not overlap one otherwise. The bits depend on which input is
 * `left` (NaN payloads, signed zeros), so ranks that compute the same result must agree on that.
 */
typedef void core_kernel_fn(void *out, const void *left, const void *right, size_t bytes,
                            const struct core_reduction *self);

/* A user's reduction embeds this first, with the type and op set to their _COUNT. */
struct core_reduction {
    core_kernel_fn *kernel;
    size_t element_bytes; /* not always a power of two */
    enum core_type type;
    enum core_op op;
    /* It may not commute, may call collectives, and may never return. So no engine runs it, but
     * group/user_op.h. Its kernel may overwrite `left`, too. */
    bool runs_apart;
    /* If it does: it need not see a rank's whole buffer at once; it leaves `left` alone. */
    bool may_split, spares_left;
};

/* The best form for this CPU, or NULL if the op is not defined on the type. Thread-safe. */
const struct core_reduction *core_reduction_find(enum core_type type, enum core_op op);

static inline void core_reduce(const struct core_reduction *reduction, void *out, const void *left,
                               const void *right, size_t bytes)
{
    reduction->kernel(out, left, right, bytes, reduction);
}
