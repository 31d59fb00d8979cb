/*
 * What pgshim needs of a vendor's GPU runtime. All else in gpu/ is written once, on top of this.
 * A NULL stream is the default one. An entry that returns a status has set the message.
 */
#pragma once

#include "gpu/gpu.h"
#include "gpu/lane.h"

#define GPU_HANDLE_BYTES 64

struct gpu_runtime {
    /* Whether the program has loaded it, and a query would not start it. Cheap. */
    bool (*is_loaded)(void);
    /* Loads and starts it. The entries below need one of these two to have succeeded. */
    int (*start)(void);
    bool (*is_started)(void);

    /* Where a process can hold several versions: whether an opened library uses this one. */
    bool (*is_called_by)(void *library);

    int (*count)(int *out_count);
    int (*describe)(int gpu, struct gpu_info *out_info);
    int (*select)(int gpu);
    bool (*current)(int *out_gpu);

    bool (*is_device)(const void *pointer);
    /* Of a pointer that is a device's. `out_memory` comes in as zeros. */
    void (*find)(const void *pointer, struct gpu_memory *out_memory);
    uint64_t (*id)(const void *pointer);

    int (*alloc)(size_t bytes, void **out_pointer);
    void (*free)(void *pointer);
    bool (*pin)(void *pages, size_t bytes);
    void (*unpin)(void *pages);
    bool pins_outlive_lanes; /* a dead lane can still be entered, and must be, to unpin */

    /* Fills in the context, GPU and stream, and a canary: an allocation that dies with them. */
    int (*open_lane)(const struct gpu_memory *memory, struct gpu_lane *lane);
    /* These nest. */
    void (*enter)(const struct gpu_lane *lane);
    void (*leave)(void);

    int (*copy)(void *to, const void *from, size_t bytes, void *stream);
    /* False if it refuses, and has enqueued nothing. */
    bool (*copy_rows)(void *to, const void *from, size_t bytes, size_t pitch_bytes, size_t rows,
                      void *stream);
    int (*poll)(void *stream, bool *out_idle);
    int (*synchronize)(void *stream);

    /* Makes the event if it is NULL. */
    int (*record_event)(void **event, void *stream);
    int (*await_event)(void *event, void *stream);
    void (*free_event)(void *event);

    /* For ranks that share a GPU. All five are NULL, or none. */
    int (*share)(void *base, char out_handle[GPU_HANDLE_BYTES]);
    int (*map)(const char handle[GPU_HANDLE_BYTES], char **out_base);
    void (*unmap)(char *base);
    int (*compile)(const char *ptx, void **out_kernel);
    int (*launch)(void *kernel, unsigned blocks, unsigned block_threads, void *job, void *stream);
};

extern const struct gpu_runtime gpu_cuda_runtime CORE_HIDDEN, gpu_hip_runtime CORE_HIDDEN;
extern const struct gpu_runtime *const gpu_runtimes[CORE_VENDOR_COUNT];

/* That of core_vendor. */
extern const struct gpu_runtime *gpu_runtime CORE_HIDDEN;
