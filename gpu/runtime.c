#include "gpu/runtime.h"

const struct gpu_runtime *gpu_runtime = &gpu_cuda_runtime;
