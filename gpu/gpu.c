#include "gpu/gpu.h"

#include "gpu/runtime.h"

int gpu_count(int *out_count)
{
    int status = gpu_runtime->start();

    return status == CORE_OK ? gpu_runtime->count(out_count) : status;
}

int gpu_describe(int gpu, struct gpu_info *out_info)
{
    int status = gpu_runtime->start();

    return status == CORE_OK ? gpu_runtime->describe(gpu, out_info) : status;
}

int gpu_select(int local_rank, int *out_gpu)
{
    int count, status = gpu_count(&count);

    if (status != CORE_OK)
        return status;
    *out_gpu = local_rank % count;
    return gpu_runtime->select(*out_gpu);
}

bool gpu_current(int *out_gpu)
{
    return gpu_runtime->current(out_gpu);
}

int gpu_alloc(size_t bytes, void **out_pointer)
{
    return gpu_runtime->alloc(core_max(bytes, 1), out_pointer);
}

void gpu_free(void *pointer)
{
    if (pointer)
        gpu_runtime->free(pointer);
}

int gpu_copy(void *to, const void *from, size_t bytes)
{
    int status = gpu_runtime->copy(to, from, bytes, NULL);

    return status == CORE_OK ? gpu_runtime->synchronize(NULL) : status;
}
