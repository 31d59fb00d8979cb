#include "core/reduce/kernels.h"

#include <pthread.h>

const char *const core_type_names[CORE_TYPE_COUNT] = {"int8",           "int16",
                                                      "int32",          "int64",
                                                      "uint8",          "uint16",
                                                      "uint32",         "uint64",
                                                      "float16",        "bfloat16",
                                                      "float",          "double",
                                                      "long double",    "float complex",
                                                      "double complex", "long double complex",
                                                      "(int16, int)",   "(int32, int)",
                                                      "(int64, int)",   "(float, int)",
                                                      "(double, int)",  "(long double, int)",
                                                      "(float, float)", "(double, double)"};

const char *const core_op_names[CORE_OP_COUNT] = {
    "SUM", "PROD", "MIN", "MAX", "LAND", "LOR", "LXOR", "BAND", "BOR", "BXOR", "MINLOC", "MAXLOC"};

const size_t core_type_bytes[CORE_TYPE_COUNT] = {
    [CORE_INT8] = 1,
    [CORE_INT16] = 2,
    [CORE_INT32] = 4,
    [CORE_INT64] = 8,
    [CORE_UINT8] = 1,
    [CORE_UINT16] = 2,
    [CORE_UINT32] = 4,
    [CORE_UINT64] = 8,
    [CORE_FLOAT16] = 2,
    [CORE_BFLOAT16] = 2,
    [CORE_FLOAT] = 4,
    [CORE_DOUBLE] = 8,
    [CORE_LONG_DOUBLE] = sizeof(long double),
    [CORE_FLOAT_COMPLEX] = 8,
    [CORE_DOUBLE_COMPLEX] = 16,
    [CORE_LONG_DOUBLE_COMPLEX] = 2 * sizeof(long double),
    [CORE_INT16_INT] = 6,
    [CORE_INT32_INT] = 8,
    [CORE_INT64_INT] = 12,
    [CORE_FLOAT_INT] = 8,
    [CORE_DOUBLE_INT] = 12,
    [CORE_LONG_DOUBLE_INT] = sizeof(long double) + 4,
    [CORE_FLOAT_FLOAT] = 8,
    [CORE_DOUBLE_DOUBLE] = 16,
};

const struct core_kernel_form *const core_kernel_forms[] = {
#ifdef __x86_64__
    &core_kernels_avx512, &core_kernels_avx2,
#endif
    &core_kernels_portable, NULL};

static struct core_reduction reductions[CORE_TYPE_COUNT][CORE_OP_COUNT];

const struct core_kernel_form *core_kernel_form_best(void)
{
    for (const struct core_kernel_form *const *form = core_kernel_forms; *form; form++)
        if ((*form)->runs_here())
            return *form;
    return &core_kernels_portable;
}

static void choose_kernels(void)
{
    const struct core_kernel_form *form = core_kernel_form_best();

    for (enum core_type type = 0; type < CORE_TYPE_COUNT; type++) {
        for (enum core_op op = 0; op < CORE_OP_COUNT; op++) {
            core_kernel_fn *kernel = form->kernels[type][op];

            reductions[type][op] =
                (struct core_reduction){kernel ? kernel : core_kernels_scalar[type][op],
                                        core_type_bytes[type], type, .op = op};
        }
    }
}

const struct core_reduction *core_reduction_find(enum core_type type, enum core_op op)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, choose_kernels);
    return reductions[type][op].kernel ? &reductions[type][op] : NULL;
}
