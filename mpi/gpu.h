/* Whether the program's MPI takes buffers on a GPU. Free of mpi.h. Ask after MPI_Init. */
#pragma once

#include "core/util.h"

/* For the GPUs of core_vendor. */
bool mpi_gpu_is_aware(void);

/* Whether a buffer may be on a GPU that we cannot reach: any but core_vendor's, and those too
 * unless `serves_ours`. */
bool mpi_gpu_is_out_of_reach(bool serves_ours);
