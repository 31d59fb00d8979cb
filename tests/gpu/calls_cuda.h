/* tests/gpu/calls.h on CUDA. */
#pragma once

#include "gpu/cuda/driver.h"
#include "tests/gpu/calls.h"

#define CU(name, ...) device_check(DEVICE_FUNCTION(name)(__VA_ARGS__), #name)

static inline void *cuda_open(int flags)
{
    return dlopen("libcuda.so.1", RTLD_LAZY | flags);
}

static inline bool cuda_has_started(void)
{
    return DEVICE_FUNCTION(cuDeviceGetCount)(&(int){0}) != CUDA_ERROR_NOT_INITIALIZED;
}

static inline void *cuda_allocate(enum kind kind, size_t bytes)
{
    CUdeviceptr address = 0;

    if (kind == KIND_PINNED)
        CU(cuMemHostAlloc, (void **)&address, bytes, 0);
    else if (kind == KIND_MANAGED)
        CU(cuMemAllocManaged, &address, bytes, CU_MEM_ATTACH_GLOBAL);
    else if (kind == KIND_POOLED)
        CU(cuMemAllocAsync, &address, bytes, CU_STREAM_LEGACY);
    else
        CU(cuMemAlloc, &address, bytes);
    return (void *)address;
}

static inline void cuda_release(enum kind kind, void *buffer)
{
    if (kind == KIND_PINNED)
        CU(cuMemFreeHost, buffer);
    else
        CU(cuMemFree, gpu_cuda_address(buffer));
}

static inline void *cuda_new_stream(void)
{
    CUstream stream;

    CU(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
    return stream;
}

static inline void cuda_reset(void)
{
    CUdevice device;

    CU(cuCtxGetDevice, &device);
    CU(cuDevicePrimaryCtxReset, device);
}

static inline void cuda_step_away(bool is_before)
{
    static CUcontext own;
    CUcontext now;

    CU(cuCtxGetCurrent, is_before ? &own : &now);
    device_check(!is_before && now, "the thread's context");
    CU(cuCtxSetCurrent, is_before ? NULL : own);
}

static const struct device_calls cuda_calls = {
    cuda_open,    CU_STREAM_PER_THREAD, cuda_has_started, cuda_allocate,
    cuda_release, cuda_new_stream,      cuda_reset,       cuda_step_away};
