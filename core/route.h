/* Where a call went: to one of our engines, or to stock MPI for a reason. */
#pragma once

#include "core/util.h"

enum core_route {
    CORE_ROUTE_SHM,
    CORE_ROUTE_RDMA,
    CORE_ROUTE_TCP,
    CORE_ROUTE_SHM_RDMA,
    CORE_ROUTE_SHM_MPI,
    CORE_ROUTE_SHM_TCP,
    CORE_ROUTE_MPI_LINK, /* one rank a host, until RDMA is connected */
    CORE_ROUTE_NCCL,
    CORE_ROUTE_CUDA_IPC,
    CORE_ROUTE_CUDA_STAGED,
    CORE_ROUTE_MPI_ORDERED, /* PGSHIM_REPRODUCIBLE: stock MPI moves the bytes, and we reduce */

    CORE_STOCK_FORCED,
    CORE_STOCK_DESELECTED,
    CORE_STOCK_TABLE,
    CORE_STOCK_BEFORE_SETUP,
    CORE_STOCK_SAME_BITS,
    CORE_STOCK_USER_OP,
    CORE_STOCK_TYPE,
    CORE_STOCK_EMPTY,
    CORE_STOCK_ARGUMENT,
    CORE_STOCK_INTERCOMM,
    CORE_STOCK_OUTSIDE_WORLD,
    CORE_STOCK_NO_SHM,
    CORE_STOCK_MEMORY_CAP,
    CORE_STOCK_NO_FABRIC,
    CORE_STOCK_BETWEEN_HOSTS,
    /* For the whole job; see shim/start/aside.h. */
    CORE_STOCK_FAULT_TOLERANCE,
    CORE_STOCK_OTHER_GPU,
    CORE_STOCK_WIDE_FORTRAN,
    CORE_STOCK_PRELOAD_ORDER,
    CORE_ROUTE_COUNT
};

struct core_route_info {
    const char *engine;
    const char *reason; /* NULL for our engines */
    const char *advice; /* what a user can do about the reason */
};

extern const struct core_route_info core_routes[CORE_ROUTE_COUNT];

static inline bool core_route_is_stock(enum core_route route)
{
    return route >= CORE_STOCK_FORCED;
}
