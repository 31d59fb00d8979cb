#include "gpu/gpu.h"

#include "core/route.h"
#include "gpu/runtime.h"

static _Atomic bool vendor_is_used;

bool gpu_vendor_may_be(enum core_vendor vendor)
{
    return !vendor_is_used || vendor == core_vendor;
}

void gpu_vendor_use(enum core_vendor vendor)
{
    vendor_is_used = true;
    if (vendor == core_vendor)
        return;
    core_vendor = vendor;
    gpu_runtime = gpu_runtimes[vendor];
    core_engine_names[CORE_ENGINE_NCCL] = core_vendors[vendor].engine;
    core_engine_names[CORE_ENGINE_CUDA_STAGED] = core_vendors[vendor].staged_engine;
}

static int start(enum core_vendor vendor)
{
    if (core_vendors[vendor].unbuilt)
        return core_fail(CORE_ERR_UNAVAILABLE, "%s", core_vendors[vendor].unbuilt);
    return gpu_runtimes[vendor]->start();
}

int gpu_vendor_count(enum core_vendor vendor, int *out_count)
{
    int status = start(vendor);

    *out_count = 0;
    if (status == CORE_OK)
        status = gpu_runtimes[vendor]->count(out_count);
    if (status == CORE_OK && *out_count == 0)
        return core_fail(CORE_ERR_UNAVAILABLE, "no GPU is visible; check %s",
                         core_vendors[vendor].visible_variable);
    return status;
}

int gpu_vendor_describe(enum core_vendor vendor, int gpu, struct gpu_info *out_info)
{
    int status = start(vendor);

    return status == CORE_OK ? gpu_runtimes[vendor]->describe(gpu, out_info) : status;
}

bool gpu_can_be_shared(void)
{
    return gpu_runtime->share != NULL;
}

int gpu_count(int *out_count)
{
    return gpu_vendor_count(core_vendor, out_count);
}

int gpu_describe(int gpu, struct gpu_info *out_info)
{
    return gpu_vendor_describe(core_vendor, gpu, out_info);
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
