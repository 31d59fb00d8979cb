/*
 * Doubles of libcuda and libnccl, for machines without a GPU. They are strict where the real ones
 * forgive: host code faults on device memory, work is done only after its stream has been polled a
 * few times, and any misuse aborts. The environment is read at each use:
 *
 *   FAKE_GPUS             how many GPUs each host has (default 1)
 *   CUDA_VISIBLE_DEVICES  one number: the only GPU that this process sees
 *   FAKE_READABLE         if set, host code can reach device memory, as a CUDA-aware MPI can
 *   FAKE_FAULT            alloc, pin, copy, ipc or kernel; as NCCL joins, nccl-init or -hang;
 * before it launches, nccl-refuse, -connect or -stall; after, nccl-run or -die
 */
#pragma once

#include <cuda.h>
#include <stdbool.h>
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

/* `step` is called until it returns true, and then `work` is freed. */
void fake_enqueue(CUstream stream, bool (*step)(void *work), void *work);

/* Where the host can reach a range of device memory, which must be on this GPU. */
void *fake_device_view(const void *pointer, size_t bytes, int gpu);

int fake_stream_gpu(CUstream stream);
