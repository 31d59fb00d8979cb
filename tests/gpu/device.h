/* CUDA as a test program uses it: the real driver or its double, loaded only when asked for. */
#pragma once

#include "gpu/cuda/driver.h"
#include "gpu/gpu.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CU_NAME(name) #name
#define CU(name, ...) \
    device_check(((__typeof__(name) *)device_function(CU_NAME(name)))(__VA_ARGS__), #name)
#define GPU(call) device_check(call, #call)

enum kind { KIND_DEVICE, KIND_MANAGED, KIND_POOLED, KIND_PINNED, KIND_HOST };

static inline void device_check(int result, const char *what)
{
    if (result != 0) {
        fprintf(stderr, "WRONG: %s gave %d: %s\n", what, result, core_error_text());
        _exit(1);
    }
}

static inline void *device_function(const char *name)
{
    return dlsym(dlopen("libcuda.so.1", RTLD_LAZY), name);
}

static inline char *device_new(enum kind kind, size_t bytes)
{
    CUdeviceptr address = 0;

    if (kind == KIND_HOST)
        return malloc(bytes);
    if (kind == KIND_PINNED)
        CU(cuMemHostAlloc, (void **)&address, bytes, 0);
    else if (kind == KIND_MANAGED)
        CU(cuMemAllocManaged, &address, bytes, CU_MEM_ATTACH_GLOBAL);
    else if (kind == KIND_POOLED)
        CU(cuMemAllocAsync, &address, bytes, CU_STREAM_LEGACY);
    else
        CU(cuMemAlloc, &address, bytes);
    return (char *)address;
}

static inline void device_delete(enum kind kind, char *buffer)
{
    if (kind == KIND_HOST)
        free(buffer);
    else if (kind == KIND_PINNED)
        CU(cuMemFreeHost, buffer);
    else
        CU(cuMemFree, gpu_cuda_address(buffer));
}

/* Leaves the copy pending on the default stream, as cudaMemcpy may. `from` must outlive it. */
static inline void device_write(enum kind kind, void *to, const void *from, size_t bytes)
{
    if (kind >= KIND_PINNED)
        memcpy(to, from, bytes);
    else
        CU(cuMemcpyAsync, gpu_cuda_address(to), gpu_cuda_address(from), bytes, CU_STREAM_LEGACY);
}

static inline void device_read(enum kind kind, void *to, const void *from, size_t bytes)
{
    if (kind >= KIND_PINNED)
        memcpy(to, from, bytes);
    else
        GPU(gpu_copy(to, from, bytes));
}
