/*
 * Doubles of libcuda and libnccl, and of libamdhip64 and librccl, for machines without a GPU. They
 * are strict where the real ones forgive: host code faults on device memory, work is done only
 * after its stream has been polled a few times, and any misuse aborts. This is the GPU behind them
 * all. The environment is read at each use:
 *
 *   FAKE_GPUS             how many GPUs each host has (default 1)
 *   CUDA_VISIBLE_DEVICES  one number: the only GPU that this process sees; or HIP_VISIBLE_DEVICES
 *   FAKE_READABLE         if set, host code can reach device memory, as a CUDA-aware MPI can
 *   FAKE_FAULT            alloc, pin, copy, ipc or kernel; or one of NCCL:
 *                           as it joins          nccl-old, nccl-init or nccl-hang
 *                           before it launches   nccl-refuse, nccl-connect or nccl-stall
 *                           after that           nccl-run or nccl-die
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REQUIRE(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "%s: misuse: %s\n", __func__, #condition), abort()))

static inline bool fake_fault(const char *name)
{
    const char *fault = getenv("FAKE_FAULT");

    return fault && strcmp(fault, name) == 0;
}

/* One lock serves both libraries. LOCKED holds it to the end of the block. */
int fake_lock(void);
void fake_unlock(const int *held);
#define LOCKED __attribute__((cleanup(fake_unlock), unused)) const int held = fake_lock()

enum { FAKE_MAX_GPUS = 16 };

int fake_gpu_count(void);

/* Equal in two processes for the same GPU. The second word is its place on the host. */
void fake_gpu_identity(int gpu, uint64_t out_words[2]);

/* Of the calling thread, which starts with -1 and must have one to ask. */
void fake_make_current(int gpu);
int fake_current_gpu(void);

/* FAKE_FOREIGN is device memory from the layer below the runtime. */
enum fake_kind { FAKE_PLAIN, FAKE_MANAGED, FAKE_POOLED, FAKE_PINNED, FAKE_BORROWED, FAKE_FOREIGN };

struct fake_allocation {
    char *address, *view;
    size_t bytes;
    enum fake_kind kind;
    int gpu, fd;
    unsigned long long id;
    struct fake_allocation *next;
};

/* On the current GPU. NULL under a fault. */
void *fake_allocate(enum fake_kind kind, size_t bytes);
void *fake_map(enum fake_kind kind, int fd, size_t bytes);
void fake_free(void *address);

/* All that this process has allocated or mapped on its GPUs. */
size_t fake_used_bytes(void);

/* NULL for plain host memory. Hold the lock. */
struct fake_allocation *fake_find(const void *pointer);

/* Where the host can reach a range of device memory, which must be on this GPU. */
void *fake_device_view(const void *pointer, size_t bytes, int gpu);

/* Ends the GPU's memory and streams. */
void fake_reset(int gpu, bool keeps_pinned);

/* On the current GPU. Elsewhere, NULL and 1 are that GPU's default stream. */
void *fake_stream_new(void);
int fake_stream_gpu(void *stream);
bool fake_stream_is_idle(void *stream);
void fake_stream_finish(void *stream);

/* All streams of the current GPU but the default one. */
void fake_gpu_finish(void);

/* `step` is called until it returns true, and then `work` is freed. */
void fake_enqueue(void *stream, bool (*step)(void *work), void *work);

void *fake_duplicate(const void *data, size_t bytes);

struct fake_rows {
    char *to;
    const char *from;
    size_t bytes, to_pitch_bytes, from_pitch_bytes, count;
};

/* False under a fault. */
bool fake_copy(struct fake_rows rows, void *stream);

/* `free` ends an event. */
void *fake_event_new(void);
void fake_event_record(void *event, void *stream);
void fake_event_await(void *event, void *stream);
