/* What a test program asks of a vendor's runtime, beside the things that pgshim does itself. */
#pragma once

#include "core/status.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* A header may rename the function. */
#define DEVICE_NAME(name) #name
#define DEVICE_FUNCTION(name) ((__typeof__(name) *)device_function(DEVICE_NAME(name)))
#define GPU(call) device_check(call, #call)

enum kind { KIND_DEVICE, KIND_MANAGED, KIND_POOLED, KIND_PINNED, KIND_HOST };

static const struct device_calls {
    void *(*open)(int flags); /* as dlopen */
    void *per_thread_stream;
    bool (*has_started)(void);
    void *(*allocate)(enum kind kind, size_t bytes);
    void (*release)(enum kind kind, void *buffer);
    void *(*new_stream)(void);
    void (*reset)(void);
    /* Leaves the buffers' GPU before a call. After it, checks that the thread is still away. */
    void (*step_away)(bool is_before);
} * device_calls;

static inline void device_check(int result, const char *what)
{
    if (result != 0) {
        fprintf(stderr, "WRONG: %s gave %d: %s\n", what, result, core_error_text());
        _exit(1);
    }
}

static inline void *device_function(const char *name)
{
    return dlsym(device_calls->open(0), name);
}
