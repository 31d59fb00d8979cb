/* gpu/runtime.h on the CUDA driver. */
#include "gpu/runtime.h"

#include "gpu/cuda/driver.h"

#include <stdio.h>
#include <string.h>

_Static_assert(sizeof(CUipcMemHandle) == GPU_HANDLE_BYTES, "handle size");

static bool is_started(void)
{
    int count;

    return gpu_cuda.cuDeviceGetCount(&count) == CUDA_SUCCESS;
}

static int count_gpus(int *out_count)
{
    return gpu_cuda_check(gpu_cuda.cuDeviceGetCount(out_count), "count the GPUs");
}

static int describe(int gpu, struct gpu_info *out_info)
{
    CUdevice device;
    CUuuid uuid;
    CUresult result;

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

static int select_gpu(int gpu)
{
    CUdevice device;
    CUcontext context;
    CUresult result;

    if ((result = gpu_cuda.cuDeviceGet(&device, gpu)) == CUDA_SUCCESS &&
        (result = gpu_cuda.cuDevicePrimaryCtxRetain(&context, device)) == CUDA_SUCCESS)
        result = gpu_cuda.cuCtxSetCurrent(context);
    return gpu_cuda_check(result, "select a GPU");
}

static bool current(int *out_gpu)
{
    CUcontext context = NULL;

    gpu_cuda.cuCtxGetCurrent(&context);
    return context && gpu_cuda.cuCtxGetDevice(out_gpu) == CUDA_SUCCESS;
}

static void ask(const void *pointer, CUpointer_attribute attribute, void *out_value)
{
    gpu_cuda.cuPointerGetAttributes(1, &attribute, &out_value, gpu_cuda_address(pointer));
}

static bool is_device(const void *pointer)
{
    unsigned type = 0;

    ask(pointer, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, &type);
    return type == CU_MEMORYTYPE_DEVICE || type == CU_MEMORYTYPE_UNIFIED;
}

static void find(const void *pointer, struct gpu_memory *out_memory)
{
    unsigned can_share = 0;
    CUpointer_attribute attributes[] = {
        CU_POINTER_ATTRIBUTE_CONTEXT,    CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
        CU_POINTER_ATTRIBUTE_BUFFER_ID,  CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
        CU_POINTER_ATTRIBUTE_RANGE_SIZE, CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE};
    void *values[] = {&out_memory->context, &out_memory->gpu,   &out_memory->id,
                      &out_memory->base,    &out_memory->bytes, &can_share};

    gpu_cuda.cuPointerGetAttributes(CORE_LENGTH(values), attributes, values,
                                    gpu_cuda_address(pointer));
    out_memory->can_share = can_share != 0;
}

static uint64_t id_of(const void *pointer)
{
    uint64_t id = 0;

    ask(pointer, CU_POINTER_ATTRIBUTE_BUFFER_ID, &id);
    return id;
}

static int alloc(size_t bytes, void **out_pointer)
{
    CUdeviceptr address = 0;
    CUresult result = gpu_cuda.cuMemAlloc(&address, bytes);

    *out_pointer = (void *)(uintptr_t)address;
    return gpu_cuda_check(result, "allocate GPU memory");
}

static void free_memory(void *pointer)
{
    gpu_cuda.cuMemFree(gpu_cuda_address(pointer));
}

static bool pin(void *pages, size_t bytes)
{
    return gpu_cuda.cuMemHostRegister(pages, bytes, CU_MEMHOSTREGISTER_PORTABLE) == CUDA_SUCCESS;
}

static void unpin(void *pages)
{
    gpu_cuda.cuMemHostUnregister(pages);
}

static void enter(const struct gpu_lane *lane)
{
    gpu_cuda.cuCtxPushCurrent(lane->context);
}

static void leave(void)
{
    CUcontext context;

    gpu_cuda.cuCtxPopCurrent(&context);
}

/* Keeps a reference to the primary context only where the memory brings no context of its own. */
static CUresult find_context(const struct gpu_memory *memory, struct gpu_lane *lane)
{
    CUdevice device;
    CUcontext primary;
    CUresult result;

    if ((result = gpu_cuda.cuDeviceGet(&device, memory->gpu)) ||
        (result = gpu_cuda.cuDevicePrimaryCtxRetain(&primary, device)))
        return result;
    lane->gpu = memory->gpu;
    lane->context = memory->context ? memory->context : primary;
    lane->is_primary = lane->context == primary;
    return memory->context ? gpu_cuda.cuDevicePrimaryCtxRelease(device) : CUDA_SUCCESS;
}

static int open_lane(const struct gpu_memory *memory, struct gpu_lane *lane)
{
    CUstream stream = NULL;
    CUresult result = find_context(memory, lane);

    if (result == CUDA_SUCCESS) {
        enter(lane);
        result = gpu_cuda.cuMemHostAlloc(&lane->canary, 1, 0);
        if (result == CUDA_SUCCESS)
            result = gpu_cuda.cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);
        leave();
    }
    lane->stream = stream;
    return gpu_cuda_check(result, "make a stream on the buffer's GPU");
}

static int copy(void *to, const void *from, size_t bytes, void *stream)
{
    return gpu_cuda_check(
        gpu_cuda.cuMemcpyAsync(gpu_cuda_address(to), gpu_cuda_address(from), bytes, stream),
        "copy a GPU buffer");
}

/* The driver may refuse a pitch that did not come from cuMemAllocPitch. */
static bool copy_rows(void *to, const void *from, size_t bytes, size_t pitch_bytes, size_t rows,
                      void *stream)
{
    CUDA_MEMCPY2D shape = {.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                           .srcDevice = gpu_cuda_address(from),
                           .srcPitch = pitch_bytes,
                           .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
                           .dstDevice = gpu_cuda_address(to),
                           .dstPitch = pitch_bytes,
                           .WidthInBytes = bytes,
                           .Height = rows};

    return gpu_cuda.cuMemcpy2DAsync(&shape, stream) == CUDA_SUCCESS;
}

static int poll_stream(void *stream, bool *out_idle)
{
    CUresult result = gpu_cuda.cuStreamQuery(stream);

    *out_idle = result != CUDA_ERROR_NOT_READY;
    return *out_idle ? gpu_cuda_check(result, "finish work on the GPU") : CORE_OK;
}

static int synchronize(void *stream)
{
    return gpu_cuda_check(gpu_cuda.cuStreamSynchronize(stream), "finish work on the GPU");
}

static int record_event(void **event, void *stream)
{
    CUevent made = *event;
    CUresult result = made ? CUDA_SUCCESS : gpu_cuda.cuEventCreate(&made, CU_EVENT_DISABLE_TIMING);

    *event = made;
    if (result == CUDA_SUCCESS)
        result = gpu_cuda.cuEventRecord(made, stream);
    return gpu_cuda_check(result, "record an event on the stream");
}

static int await_event(void *event, void *stream)
{
    return gpu_cuda_check(gpu_cuda.cuStreamWaitEvent(stream, event, 0),
                          "order a stream after another");
}

static void free_event(void *event)
{
    gpu_cuda.cuEventDestroy(event);
}

static int share(void *base, char out_handle[GPU_HANDLE_BYTES])
{
    CUipcMemHandle handle = {0};
    CUresult result = gpu_cuda.cuIpcGetMemHandle(&handle, gpu_cuda_address(base));

    memcpy(out_handle, &handle, sizeof handle);
    return gpu_cuda_check(result, "share a GPU buffer with another process");
}

static int map(const char handle[GPU_HANDLE_BYTES], char **out_base)
{
    CUipcMemHandle typed;
    CUdeviceptr base = 0;

    memcpy(&typed, handle, sizeof typed);

    CUresult result = gpu_cuda.cuIpcOpenMemHandle(&base, typed, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
    *out_base = (char *)(uintptr_t)base;
    return gpu_cuda_check(result, "map another rank's GPU buffer");
}

static void unmap(char *base)
{
    gpu_cuda.cuIpcCloseMemHandle(gpu_cuda_address(base));
}

static int compile(const char *ptx, void **out_kernel)
{
    CUmodule module;
    CUfunction function = NULL;
    CUresult result = gpu_cuda.cuModuleLoadData(&module, ptx);

    if (result == CUDA_SUCCESS)
        result = gpu_cuda.cuModuleGetFunction(&function, module, "kernel");
    *out_kernel = function;
    return gpu_cuda_check(result, "compile a reduction for this GPU");
}

static int launch(void *kernel, unsigned blocks, unsigned block_threads, void *job, void *stream)
{
    return gpu_cuda_check(
        gpu_cuda.cuLaunchKernel(kernel, blocks, 1, 1, block_threads, 1, 1, 0, stream, &job, NULL),
        "launch a reduction on the GPU");
}

const struct gpu_runtime gpu_cuda_runtime = {
    .is_loaded = gpu_cuda_is_loaded,
    .start = gpu_cuda_start,
    .is_started = is_started,
    .count = count_gpus,
    .describe = describe,
    .select = select_gpu,
    .current = current,
    .is_device = is_device,
    .find = find,
    .id = id_of,
    .alloc = alloc,
    .free = free_memory,
    .pin = pin,
    .unpin = unpin,
    .open_lane = open_lane,
    .enter = enter,
    .leave = leave,
    .copy = copy,
    .copy_rows = copy_rows,
    .poll = poll_stream,
    .synchronize = synchronize,
    .record_event = record_event,
    .await_event = await_event,
    .free_event = free_event,
    .share = share,
    .map = map,
    .unmap = unmap,
    .compile = compile,
    .launch = launch,
};
