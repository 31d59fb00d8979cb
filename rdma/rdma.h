/* The link over InfiniBand and RoCE. Without verbs in the build or on the host, it is unavailable.
 */
#pragma once

#include "core/link.h"

#include <stdio.h>

enum { RDMA_SMALL_BYTES = 16 << 10 }; /* 1.3 us at 100 Gb/s */

/* On any usable device. For a forced engine, and for groups that have no MPI to fall back on. */
core_link_open_fn rdma_link_open;

/* The same, for a job whose MPI could serve instead. Unless PGSHIM_RDMA_DEVICE names it, it takes
 * no software device, no port that the site leaves out, and none beside a faster fabric. */
core_link_open_fn rdma_link_open_hardware;

/* Lists this host's ports, with those that would be chosen and why. Returns whether
 * rdma_link_open_hardware would find one. */
bool rdma_describe(FILE *out);
