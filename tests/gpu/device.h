/* A GPU as a test program uses it: the real runtime or its double, loaded only when asked for. It
 * is NVIDIA's, or AMD's if TEST_ROCM is set. */
#pragma once

#include "gpu/runtime.h"
#include "tests/gpu/calls.h"

#ifdef HAVE_CUDA
#include "tests/gpu/calls_cuda.h"
#endif
#ifdef HAVE_HIP
#include "tests/gpu/calls_hip.h"
#endif

#include <string.h>

#define GPU_BACKEND (core_vendors[core_vendor].engine)
#define STAGED (core_vendors[core_vendor].staged_engine)

__attribute__((constructor)) static void device_choose(void)
{
#ifdef HAVE_CUDA
    device_calls = &cuda_calls;
#endif
#ifdef HAVE_HIP
    const char *rocm = getenv("TEST_ROCM");

    if (rocm && rocm[0]) {
        device_calls = &hip_calls;
        gpu_vendor_use(CORE_AMD);
    }
#endif
}

/* Deals out TEST_HOSTIDS values of NCCL_HOSTID, so that one GPU counts as that many. */
static inline void device_take_host_id(int rank)
{
    const char *hosts = getenv("TEST_HOSTIDS");
    char text[24];

    if (!hosts)
        return;
    snprintf(text, sizeof text, "%ld", rank % strtol(hosts, NULL, 10));
    setenv("NCCL_HOSTID", text, 1);
}

static inline char *device_new(enum kind kind, size_t bytes)
{
    return kind == KIND_HOST ? malloc(bytes) : device_calls->allocate(kind, bytes);
}

static inline void device_delete(enum kind kind, char *buffer)
{
    if (kind == KIND_HOST)
        free(buffer);
    else
        device_calls->release(kind, buffer);
}

/* Leaves the copy pending on the default stream, as cudaMemcpy may. `from` must outlive it. */
static inline void device_write(enum kind kind, void *to, const void *from, size_t bytes)
{
    if (kind >= KIND_PINNED)
        memcpy(to, from, bytes);
    else
        GPU(gpu_runtime->copy(to, from, bytes, NULL));
}

static inline void device_read(enum kind kind, void *to, const void *from, size_t bytes)
{
    if (kind >= KIND_PINNED)
        memcpy(to, from, bytes);
    else
        GPU(gpu_copy(to, from, bytes));
}
