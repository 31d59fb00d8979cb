/* Whose GPUs a process drives, and what their parts are called. */
#pragma once

#include "core/util.h"

enum core_vendor { CORE_NVIDIA, CORE_AMD, CORE_VENDOR_COUNT };

struct core_vendor_facts {
    const char *name, *runtime, *library; /* in messages: "AMD", "HIP", "RCCL" */
    const char *engine, *staged_engine;
    const char *soname; /* of the library */
    const char *device_file, *visible_variable;
    const char *unbuilt; /* why this build cannot drive them, or NULL */
};

extern const struct core_vendor_facts core_vendors[CORE_VENDOR_COUNT];

/* NVIDIA, unless AMD was asked for by name. gpu_vendor_use sets it. */
extern enum core_vendor core_vendor CORE_HIDDEN;

/* The one that PGSHIM_ENGINE asks for. */
enum core_vendor core_vendor_of_settings(void);
