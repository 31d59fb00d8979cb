#include "gpu/runtime.h"

#if !defined HAVE_CUDA || !defined HAVE_HIP
static bool is_never_loaded(void)
{
    return false;
}

/* Its other entries are never reached, as gpu/gpu.c refuses to start it. */
static const struct gpu_runtime unbuilt = {.is_loaded = is_never_loaded};
#endif

#ifdef HAVE_CUDA
#define CUDA_RUNTIME (&gpu_cuda_runtime)
#else
#define CUDA_RUNTIME (&unbuilt)
#endif

#ifdef HAVE_HIP
#define HIP_RUNTIME (&gpu_hip_runtime)
#else
#define HIP_RUNTIME (&unbuilt)
#endif

const struct gpu_runtime *const gpu_runtimes[CORE_VENDOR_COUNT] = {
    [CORE_NVIDIA] = CUDA_RUNTIME, [CORE_AMD] = HIP_RUNTIME};

const struct gpu_runtime *gpu_runtime = CUDA_RUNTIME;
