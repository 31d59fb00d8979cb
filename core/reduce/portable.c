/* Vectors of 16 bytes, which the compiler maps to SSE2, NEON or plain registers. */
#include <stdbool.h>

static bool runs_here(void)
{
    return true;
}

#define FORM core_kernels_portable
#define FORM_NAME "portable"
#define VECTOR_BYTES 16
#define TARGET
#include "core/reduce/form.h"
