/* tests/gpu/calls.h on HIP. */
#pragma once

#include "gpu/hip/driver.h"
#include "tests/gpu/calls.h"

#define HIP(name, ...) device_check((int)DEVICE_FUNCTION(name)(__VA_ARGS__), #name)

/* The one that is loaded, or else the one that pgshim would load. */
static inline void *hip_open(int flags)
{
    void *handle = gpu_hip_open(RTLD_NOLOAD);

    return handle ? handle : gpu_hip_open(flags);
}

static inline bool hip_has_started(void)
{
    int (*ask_hsa)(int attribute, void *out_value) = device_function("hsa_system_get_info");

    return ask_hsa(0, &(uint16_t){0}) == 0;
}

static inline void *hip_allocate(enum kind kind, size_t bytes)
{
    void *buffer = NULL;

    if (kind == KIND_PINNED)
        HIP(hipHostMalloc, &buffer, bytes, 0);
    else if (kind == KIND_MANAGED)
        HIP(hipMallocManaged, &buffer, bytes, hipMemAttachGlobal);
    else if (kind == KIND_POOLED)
        HIP(hipMallocAsync, &buffer, bytes, NULL);
    else
        HIP(hipMalloc, &buffer, bytes);
    return buffer;
}

static inline void hip_release(enum kind kind, void *buffer)
{
    if (kind == KIND_PINNED)
        HIP(hipHostFree, buffer);
    else
        HIP(hipFree, buffer);
}

static inline void *hip_new_stream(void)
{
    hipStream_t stream;

    HIP(hipStreamCreateWithFlags, &stream, hipStreamNonBlocking);
    return stream;
}

static inline void hip_reset(void)
{
    HIP(hipDeviceReset, );
}

/* A thread always has a GPU, so it goes to the next one. */
static inline void hip_step_away(bool is_before)
{
    static int own;
    int count, now;

    HIP(hipGetDeviceCount, &count);
    HIP(hipGetDevice, is_before ? &own : &now);
    device_check(!is_before && now != (own + 1) % count, "the thread's GPU");
    HIP(hipSetDevice, is_before ? (own + 1) % count : own);
}

static const struct device_calls hip_calls = {hip_open,     hipStreamPerThread, hip_has_started,
                                              hip_allocate, hip_release,        hip_new_stream,
                                              hip_reset,    hip_step_away};
