/* Vectors of 64 bytes, on x86-64. */
#include <stdbool.h>

#ifdef __x86_64__
/* We use nothing of VBMI. It marks Ice Lake, Zen 4 and later: on the Xeons before them, 512-bit
 * arithmetic lowers the clock of the whole program. */
static bool runs_here(void)
{
    return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
           __builtin_cpu_supports("avx512vbmi");
}

#define FORM core_kernels_avx512
#define FORM_NAME "avx512"
#define VECTOR_BYTES 64
#define TARGET __attribute__((target("avx512f,avx512bw,avx512dq")))
#include "core/reduce/form.h"
#endif
