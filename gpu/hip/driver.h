/*
 * HIP, found at run time. It may be ROCm 5's, 6's or 7's, whichever header this was built with, so
 * nothing here depends on hipMemoryType, hipPointerAttribute_t or hipDeviceProp_t, which changed.
 */
#pragma once

#include "core/status.h"

#include <hip/hip_runtime_api.h>

#define GPU_HIP_FUNCTIONS(X)      \
    X(hipDeviceGetName)           \
    X(hipDeviceGetPCIBusId)       \
    X(hipDeviceGetUuid)           \
    X(hipDeviceTotalMem)          \
    X(hipDrvPointerGetAttributes) \
    X(hipEventCreateWithFlags)    \
    X(hipEventDestroy)            \
    X(hipEventRecord)             \
    X(hipFree)                    \
    X(hipGetDevice)               \
    X(hipGetDeviceCount)          \
    X(hipGetErrorString)          \
    X(hipGetLastError)            \
    X(hipHostRegister)            \
    X(hipHostUnregister)          \
    X(hipInit)                    \
    X(hipMalloc)                  \
    X(hipMemGetAddressRange)      \
    X(hipMemcpy2DAsync)           \
    X(hipMemcpyAsync)             \
    X(hipSetDevice)               \
    X(hipStreamCreateWithFlags)   \
    X(hipStreamQuery)             \
    X(hipStreamSynchronize)       \
    X(hipStreamWaitEvent)

struct gpu_hip {
#define GPU_HIP_FIELD(name) __typeof__(name) *name;
    GPU_HIP_FUNCTIONS(GPU_HIP_FIELD)
#undef GPU_HIP_FIELD
};

/* Filled once gpu_hip_is_running or gpu_hip_start has succeeded. */
extern struct gpu_hip gpu_hip CORE_HIDDEN;

/* As dlopen with these further flags, under each name that the runtime has had. */
void *gpu_hip_open(int flags);

/* Whether the program has loaded and started HIP. Cheap; does neither. Thread-safe. */
bool gpu_hip_is_running(void);

/* Loads and starts HIP, for callers that were asked to use a GPU. */
int gpu_hip_start(void);

/* Whether it was not running until then. */
bool gpu_hip_was_started_here(void);

/* A failure is taken back from hipGetLastError, where the program would find it. */
bool gpu_hip_succeeds(hipError_t result);

/* The same as a status. A failure's message reads "cannot WHAT: cause". */
int gpu_hip_check(hipError_t result, const char *what);
