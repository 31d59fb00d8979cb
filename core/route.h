/* Where a call goes: to one of our engines, or to stock MPI for a reason. */
#pragma once

#include "core/util.h"

enum __attribute__((packed)) core_engine_id {
    CORE_ENGINE_STOCK,
    CORE_ENGINE_SHM,
    CORE_ENGINE_RDMA,
    CORE_ENGINE_TCP,
    CORE_ENGINE_SHM_RDMA,
    CORE_ENGINE_SHM_MPI,
    CORE_ENGINE_SHM_TCP,
    CORE_ENGINE_MPI_LINK, /* one rank a host, until RDMA is connected or where it is slower */
    CORE_ENGINE_NCCL,
    CORE_ENGINE_CUDA_IPC,
    CORE_ENGINE_CUDA_STAGED,
    CORE_ENGINE_ORDERED, /* PGSHIM_REPRODUCIBLE: stock MPI moves the bytes, and we reduce */
    CORE_ENGINE_COUNT
};

enum __attribute__((packed)) core_reason {
    CORE_REASON_NONE,
    CORE_REASON_BEFORE_SETUP, /* the one that passes */
    CORE_REASON_FORCED,
    CORE_REASON_LEFT_OUT,
    CORE_REASON_DESELECTED,
    CORE_REASON_TABLE,
    CORE_REASON_MEASURED,
    CORE_REASON_SAME_BITS,
    CORE_REASON_USER_OP,
    CORE_REASON_TYPE,
    CORE_REASON_EMPTY,
    CORE_REASON_ARGUMENT,
    CORE_REASON_INTERCOMM,
    CORE_REASON_OUTSIDE_WORLD,
    CORE_REASON_NO_SHM,
    CORE_REASON_MEMORY_CAP,
    CORE_REASON_NO_FABRIC,
    CORE_REASON_NO_OFFER,
    CORE_REASON_TOO_LARGE,
    CORE_REASON_UNSEEN_WAITS,
    CORE_REASON_SESSION,
    CORE_REASON_GPU_AWARE,
    /* For the whole job; see shim/start/aside.h. */
    CORE_REASON_FAULT_TOLERANCE,
    CORE_REASON_OTHER_GPU,
    CORE_REASON_WIDE_FORTRAN,
    CORE_REASON_PRELOAD_ORDER,
    CORE_REASON_COUNT
};

struct core_route {
    enum core_engine_id engine;
    enum core_reason reason; /* it has one if, and only if, it goes to stock MPI */
};

struct core_reason_words {
    const char *text;
    const char *advice; /* what a user can do about it */
    bool has_remedy;    /* the advice would let an engine take the call */
};

/* Those of the GPU engines follow the vendor: gpu_vendor_use sets them. */
extern const char *core_engine_names[CORE_ENGINE_COUNT];
extern const struct core_reason_words core_reasons[CORE_REASON_COUNT];

/* The job runs as under PGSHIM_ENGINE=mpi. */
CORE_INLINE bool core_reason_is_forced(enum core_reason reason)
{
    return reason == CORE_REASON_FORCED || reason == CORE_REASON_LEFT_OUT;
}

CORE_INLINE struct core_route core_route_on(enum core_engine_id engine)
{
    return (struct core_route){engine, CORE_REASON_NONE};
}

CORE_INLINE struct core_route core_route_stock(enum core_reason reason)
{
    return (struct core_route){CORE_ENGINE_STOCK, reason};
}

CORE_INLINE bool core_route_is_stock(struct core_route route)
{
    return route.reason != CORE_REASON_NONE;
}
