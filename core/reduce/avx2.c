/* Vectors of 32 bytes, on x86-64. */
#include <stdbool.h>

#ifdef __x86_64__
static bool runs_here(void)
{
    return __builtin_cpu_supports("avx2");
}

#define FORM core_kernels_avx2
#define FORM_NAME "avx2"
#define VECTOR_BYTES 32
#define TARGET __attribute__((target("avx2")))
#include "core/reduce/form.h"
#endif
