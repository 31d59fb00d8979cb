/* The CUDA driver API, found at run time. */
#pragma once

#include "core/status.h"

#include <cuda.h>

#define GPU_CUDA_FUNCTIONS(X)    \
    X(cuCtxGetCurrent)           \
    X(cuCtxGetDevice)            \
    X(cuCtxPopCurrent)           \
    X(cuCtxPushCurrent)          \
    X(cuCtxSetCurrent)           \
    X(cuDeviceGet)               \
    X(cuDeviceGetCount)          \
    X(cuDeviceGetName)           \
    X(cuDeviceGetUuid)           \
    X(cuDevicePrimaryCtxRelease) \
    X(cuDevicePrimaryCtxRetain)  \
    X(cuDeviceTotalMem)          \
    X(cuEventCreate)             \
    X(cuEventDestroy)            \
    X(cuEventRecord)             \
    X(cuGetErrorString)          \
    X(cuInit)                    \
    X(cuIpcCloseMemHandle)       \
    X(cuIpcGetMemHandle)         \
    X(cuIpcOpenMemHandle)        \
    X(cuLaunchKernel)            \
    X(cuMemAlloc)                \
    X(cuMemFree)                 \
    X(cuMemHostAlloc)            \
    X(cuMemHostRegister)         \
    X(cuMemHostUnregister)       \
    X(cuMemcpy2DAsync)           \
    X(cuMemcpyAsync)             \
    X(cuModuleGetFunction)       \
    X(cuModuleLoadData)          \
    X(cuPointerGetAttributes)    \
    X(cuStreamCreate)            \
    X(cuStreamQuery)             \
    X(cuStreamSynchronize)       \
    X(cuStreamWaitEvent)

/* cuda.h renames many functions to their current version, here and at each use alike. */
struct gpu_cuda {
#define GPU_CUDA_FIELD(name) __typeof__(name) *name;
    GPU_CUDA_FUNCTIONS(GPU_CUDA_FIELD)
#undef GPU_CUDA_FIELD
};

/* Filled once gpu_cuda_is_loaded or gpu_cuda_start has succeeded. */
extern struct gpu_cuda gpu_cuda CORE_HIDDEN;

/* Whether the program has loaded the driver. Cheap; loads and starts nothing. Thread-safe. */
bool gpu_cuda_is_loaded(void);

/* Loads and starts the driver, for callers that were asked to use a GPU. */
int gpu_cuda_start(void);

/* Turns a result into a status. A failure's message reads "cannot WHAT: cause". */
int gpu_cuda_check(CUresult result, const char *what);

static inline CUdeviceptr gpu_cuda_address(const void *pointer)
{
    return (CUdeviceptr)(uintptr_t)pointer;
}
