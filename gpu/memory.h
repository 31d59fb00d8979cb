/* What kind of memory a pointer is. None of this starts the runtime, and all of it is thread-safe.
 */
#pragma once

#include "core/util.h"

/* The device, managed or stream-ordered allocation that holds a pointer. */
struct gpu_memory {
    void *context; /* NULL for pools and mapped ranges, which belong to a GPU alone */
    int gpu;       /* its ordinal in this process */
    uint64_t id;   /* never reused in this process */
    char *base;
    size_t bytes;
    bool can_share; /* with other processes */
};

/* A page, of this size or a multiple, has one kind of memory. */
enum { GPU_PAGE_BYTES = 4096 };

static inline bool gpu_memory_holds(const struct gpu_memory *memory, uintptr_t address,
                                    size_t bytes)
{
    size_t offset_bytes = address - (uintptr_t)memory->base;

    return offset_bytes < memory->bytes && bytes <= memory->bytes - offset_bytes;
}

/* Whether the program has started CUDA or HIP. */
bool gpu_is_started(void);

/* Pinned memory counts as the host's. */
bool gpu_memory_is_device(const void *pointer);

/* False may mean either kind. It never asks the driver. */
bool gpu_memory_is_surely_host(const void *pointer);

/* As gpu_memory_is_device of a call's two buffers, for less. */
bool gpu_memory_either_is_device(const void *first, const void *second);

/* Fills `out_memory` if the pointer is a device's. */
bool gpu_memory_find(const void *pointer, struct gpu_memory *out_memory);

/* The id of the runtime's allocation, pinned ones included, that holds the pointer now; or 0. */
uint64_t gpu_memory_id(const void *pointer);
