/* What remains of the GPU code in a build that had no CUDA headers. */
#include "gpu/gpu.h"

static int refuse(void)
{
    return core_fail(CORE_ERR_UNAVAILABLE,
                     "pgshim was built without CUDA's headers; configure it with --with-cuda");
}

int gpu_count(int *out_count)
{
    *out_count = 0;
    return refuse();
}

int gpu_describe(int gpu, struct gpu_info *out_info)
{
    (void)gpu, (void)out_info;
    return refuse();
}

int gpu_select(int local_rank, int *out_gpu)
{
    (void)local_rank, (void)out_gpu;
    return refuse();
}

int gpu_alloc(size_t bytes, void **out_pointer)
{
    (void)bytes, (void)out_pointer;
    return refuse();
}

void gpu_free(void *pointer)
{
    (void)pointer;
}

int gpu_copy(void *to, const void *from, size_t bytes)
{
    (void)to, (void)from, (void)bytes;
    return refuse();
}
