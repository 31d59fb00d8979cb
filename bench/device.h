/* A case's buffers on a GPU, for --memory cuda and hip. No MPI. */
#pragma once

#include "bench/case.h"
#include "core/status.h"
#include "core/vendor.h"

struct bench_device {
    void *send, *recv; /* `send` is NULL where the case's is */
};

/* On the calling thread's GPU. Must be closed even after a failure. */
int bench_device_open(struct bench_device *device, const struct bench_case *test);
void bench_device_close(struct bench_device *device);

/* Copies the case's input to the GPU or back; likewise its output. */
int bench_device_copy_input(const struct bench_device *device, struct bench_case *test,
                            bool to_gpu);
int bench_device_copy_output(const struct bench_device *device, struct bench_case *test,
                             bool to_gpu);

/* The vendor that PGSHIM_ENGINE asks pgshim to drive. */
enum core_vendor bench_device_vendor_asked_for(void);
