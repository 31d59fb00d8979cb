#include "nccl/gpu.h"

#include "nccl/driver.h"

#include <stdio.h>

int nccl_gpu_count(int *out_count)
{
    int status = nccl_driver_start();

    if (status == CORE_OK)
        status = nccl_driver_check(nccl_driver.cuDeviceGetCount(out_count), "count the GPUs");
    if (status == CORE_OK && *out_count == 0)
        return core_fail(CORE_ERR_UNAVAILABLE, "no GPU is visible; check CUDA_VISIBLE_DEVICES");
    return status;
}

int nccl_gpu_describe(int gpu, struct nccl_gpu_info *out_info)
{
    CUdevice device;
    CUuuid uuid;
    CUresult result;
    int status = nccl_driver_start();

    if (status != CORE_OK)
        return status;
    if ((result = nccl_driver.cuDeviceGet(&device, gpu)) ||
        (result = nccl_driver.cuDeviceGetName(out_info->name, sizeof out_info->name, device)) ||
        (result = nccl_driver.cuDeviceTotalMem(&out_info->memory_bytes, device)) ||
        (result = nccl_driver.cuDeviceGetUuid(&uuid, device)))
        return nccl_driver_check(result, "describe a GPU");

    char *text = out_info->uuid, *end = text + sizeof out_info->uuid;
    text += snprintf(text, (size_t)(end - text), "GPU");
    for (int i = 0; i < 16; i++)
        text += snprintf(text, (size_t)(end - text), "%s%02x",
                         i <= 10 && i % 2 == 0 && i != 2 ? "-" : "", (unsigned char)uuid.bytes[i]);
    return CORE_OK;
}

int nccl_gpu_select(int local_rank, int *out_gpu)
{
    CUdevice device;
    CUcontext context;
    CUresult result;
    int count, status = nccl_gpu_count(&count);

    if (status != CORE_OK)
        return status;
    *out_gpu = local_rank % count;
    if ((result = nccl_driver.cuDeviceGet(&device, *out_gpu)) == CUDA_SUCCESS &&
        (result = nccl_driver.cuDevicePrimaryCtxRetain(&context, device)) == CUDA_SUCCESS)
        result = nccl_driver.cuCtxSetCurrent(context);
    return nccl_driver_check(result, "select a GPU");
}

bool nccl_gpu_current(int *out_gpu)
{
    CUcontext context = NULL;

    nccl_driver.cuCtxGetCurrent(&context);
    return context && nccl_driver.cuCtxGetDevice(out_gpu) == CUDA_SUCCESS;
}

int nccl_gpu_alloc(size_t bytes, void **out_pointer)
{
    CUdeviceptr address = 0;
    CUresult result = nccl_driver.cuMemAlloc(&address, core_max(bytes, 1));

    *out_pointer = (void *)(uintptr_t)address;
    return nccl_driver_check(result, "allocate GPU memory");
}

void nccl_gpu_free(void *pointer)
{
    if (pointer)
        nccl_driver.cuMemFree(nccl_address(pointer));
}

int nccl_gpu_copy(void *to, const void *from, size_t bytes)
{
    CUresult result =
        nccl_driver.cuMemcpyAsync(nccl_address(to), nccl_address(from), bytes, CU_STREAM_LEGACY);

    if (result == CUDA_SUCCESS)
        result = nccl_driver.cuStreamSynchronize(CU_STREAM_LEGACY);
    return nccl_driver_check(result, "copy GPU memory");
}
