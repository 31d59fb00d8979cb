#include "gpu/gpu.h"

#include "gpu/cuda/driver.h"

#include <stdio.h>

int gpu_count(int *out_count)
{
    int status = gpu_cuda_start();

    if (status == CORE_OK)
        status = gpu_cuda_check(gpu_cuda.cuDeviceGetCount(out_count), "count the GPUs");
    if (status == CORE_OK && *out_count == 0)
        return core_fail(CORE_ERR_UNAVAILABLE, "no GPU is visible; check CUDA_VISIBLE_DEVICES");
    return status;
}

int gpu_describe(int gpu, struct gpu_info *out_info)
{
    CUdevice device;
    CUuuid uuid;
    CUresult result;
    int status = gpu_cuda_start();

    if (status != CORE_OK)
        return status;
    if ((result = gpu_cuda.cuDeviceGet(&device, gpu)) ||
        (result = gpu_cuda.cuDeviceGetName(out_info->name, sizeof out_info->name, device)) ||
        (result = gpu_cuda.cuDeviceTotalMem(&out_info->memory_bytes, device)) ||
        (result = gpu_cuda.cuDeviceGetUuid(&uuid, device)))
        return gpu_cuda_check(result, "describe a GPU");

    char *text = out_info->uuid, *end = text + sizeof out_info->uuid;
    text += snprintf(text, (size_t)(end - text), "GPU");
    for (int i = 0; i < 16; i++)
        text += snprintf(text, (size_t)(end - text), "%s%02x",
                         i <= 10 && i % 2 == 0 && i != 2 ? "-" : "", (unsigned char)uuid.bytes[i]);
    return CORE_OK;
}

int gpu_select(int local_rank, int *out_gpu)
{
    CUdevice device;
    CUcontext context;
    CUresult result;
    int count, status = gpu_count(&count);

    if (status != CORE_OK)
        return status;
    *out_gpu = local_rank % count;
    if ((result = gpu_cuda.cuDeviceGet(&device, *out_gpu)) == CUDA_SUCCESS &&
        (result = gpu_cuda.cuDevicePrimaryCtxRetain(&context, device)) == CUDA_SUCCESS)
        result = gpu_cuda.cuCtxSetCurrent(context);
    return gpu_cuda_check(result, "select a GPU");
}

bool gpu_current(int *out_gpu)
{
    CUcontext context = NULL;

    gpu_cuda.cuCtxGetCurrent(&context);
    return context && gpu_cuda.cuCtxGetDevice(out_gpu) == CUDA_SUCCESS;
}

int gpu_alloc(size_t bytes, void **out_pointer)
{
    CUdeviceptr address = 0;
    CUresult result = gpu_cuda.cuMemAlloc(&address, core_max(bytes, 1));

    *out_pointer = (void *)(uintptr_t)address;
    return gpu_cuda_check(result, "allocate GPU memory");
}

void gpu_free(void *pointer)
{
    if (pointer)
        gpu_cuda.cuMemFree(gpu_cuda_address(pointer));
}

int gpu_copy(void *to, const void *from, size_t bytes)
{
    CUresult result = gpu_cuda.cuMemcpyAsync(gpu_cuda_address(to), gpu_cuda_address(from), bytes,
                                             CU_STREAM_LEGACY);

    if (result == CUDA_SUCCESS)
        result = gpu_cuda.cuStreamSynchronize(CU_STREAM_LEGACY);
    return gpu_cuda_check(result, "copy GPU memory");
}
