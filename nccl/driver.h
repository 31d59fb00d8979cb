/* The CUDA driver API, found at run time. */
#pragma once

#include "core/status.h"

#include <cuda.h>

#define NCCL_DRIVER_FUNCTIONS(X) \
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
struct nccl_driver {
#define NCCL_DRIVER_FIELD(name) __typeof__(name) *name;
    NCCL_DRIVER_FUNCTIONS(NCCL_DRIVER_FIELD)
#undef NCCL_DRIVER_FIELD
};

/* Filled once nccl_driver_is_loaded or nccl_driver_start has succeeded. */
extern struct nccl_driver nccl_driver CORE_HIDDEN;

/* Whether the program has loaded the driver. Cheap; loads and starts nothing. Thread-safe. */
bool nccl_driver_is_loaded(void);

/* Loads and starts the driver, for callers that were asked to use a GPU. */
int nccl_driver_start(void);

/* Turns a result into a status. A failure's message reads "cannot WHAT: cause". */
int nccl_driver_check(CUresult result, const char *what);

static inline CUdeviceptr nccl_address(const void *pointer)
{
    return (CUdeviceptr)(uintptr_t)pointer;
}
