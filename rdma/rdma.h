/* The link over InfiniBand and RoCE. Without verbs in the build or on the host, it is unavailable.
 */
#pragma once

#include "core/link.h"

#include <stdio.h>

enum { RDMA_SMALL_BYTES = 16 << 10 }; /* 1.3 us at 100 Gb/s */

/* On any usable device. For a forced engine, and for groups that have no MPI to fall back on. */
core_link_open_fn rdma_link_open;

/* The same, but takes a software device (rxe, siw) only if PGSHIM_RDMA_DEVICE names it. */
core_link_open_fn rdma_link_open_hardware;

/* Lists this host's ports, with the one that would be chosen and why. Returns whether
 * rdma_link_open_hardware would find one. */
bool rdma_describe(FILE *out);
