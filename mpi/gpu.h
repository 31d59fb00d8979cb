/* Whether the program's MPI takes buffers on a GPU. Free of mpi.h. Ask after MPI_Init. */
#pragma once

#include "core/util.h"

bool mpi_gpu_is_cuda_aware(void);

/* Whether a buffer may be on a GPU that we cannot reach: any but NVIDIA's, and those too unless
 * `serves_cuda`. */
bool mpi_gpu_is_out_of_reach(bool serves_cuda);
