/* The CUDA driver, on the GPU of fake.h. */
#include "core/reduce/reduce.h"
#include "gpu/kernel.h"

#include <fcntl.h>
#include <unistd.h>

#pragma GCC visibility push(default)
#include "tests/gpu/fake.h"

#include <cuda.h>
#pragma GCC visibility pop

static struct CUctx_st {
    char unused;
} contexts[FAKE_MAX_GPUS];

struct handle {
    pid_t pid;
    int fd;
    size_t bytes;
    CUuuid uuid;
};

static _Atomic bool started;
static _Thread_local CUcontext stack[8];
static _Thread_local size_t depth;

/* Devices and contexts */

CUresult cuInit(unsigned flags)
{
    started = flags == 0;
    return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult error, const char **text)
{
    *text = error == CUDA_ERROR_OUT_OF_MEMORY ? "out of memory" : "planted fault";
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count)
{
    *count = fake_gpu_count();
    return started ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    int count;

    REQUIRE(cuDeviceGetCount(&count) == CUDA_SUCCESS && ordinal < count);
    *device = ordinal;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int bytes, CUdevice device)
{
    snprintf(name, (size_t)bytes, "Fake GPU %d", device);
    return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice device)
{
    (void)device;
    *bytes = CORE_GIB;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice device)
{
    uint64_t words[2];

    fake_gpu_identity(device, words);
    memcpy(uuid, words, sizeof words);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
    *context = &contexts[device];
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device)
{
    (void)device;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *context)
{
    *context = stack[depth];
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device)
{
    *device = fake_current_gpu();
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context)
{
    stack[depth] = context;
    fake_make_current(context ? (int)(context - contexts) : -1);
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context)
{
    REQUIRE(depth + 1 < CORE_LENGTH(stack));
    depth++;
    return cuCtxSetCurrent(context);
}

CUresult cuCtxPopCurrent(CUcontext *context)
{
    REQUIRE(depth > 0);
    *context = stack[depth--];
    return cuCtxSetCurrent(stack[depth]);
}

/* Memory */

static CUresult allocate(enum fake_kind kind, size_t bytes, CUdeviceptr *out_address)
{
    *out_address = (uintptr_t)fake_allocate(kind, bytes);
    return *out_address ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes)
{
    return allocate(FAKE_PLAIN, bytes, address);
}

CUresult cuMemAllocManaged(CUdeviceptr *address, size_t bytes, unsigned flags)
{
    (void)flags;
    return allocate(FAKE_MANAGED, bytes, address);
}

CUresult cuMemAllocAsync(CUdeviceptr *address, size_t bytes, CUstream stream)
{
    (void)stream;
    return allocate(FAKE_POOLED, bytes, address);
}

CUresult cuMemHostAlloc(void **pointer, size_t bytes, unsigned flags)
{
    (void)flags;
    return allocate(FAKE_PINNED, bytes, (CUdeviceptr *)pointer);
}

CUresult cuMemFree(CUdeviceptr address)
{
    fake_free((void *)address);
    return CUDA_SUCCESS;
}

/* As if this process had the GPU to itself. */
CUresult cuMemGetInfo(size_t *free_bytes, size_t *bytes)
{
    *bytes = CORE_GIB;
    *free_bytes = *bytes - fake_used_bytes();
    return CUDA_SUCCESS;
}

CUresult cuMemFreeHost(void *pointer)
{
    return cuMemFree((uintptr_t)pointer);
}

CUresult cuMemHostRegister(void *pointer, size_t bytes, unsigned flags)
{
    REQUIRE(pointer && bytes && flags);
    return fake_fault("pin") ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_SUCCESS;
}

CUresult cuMemHostUnregister(void *pointer)
{
    REQUIRE(pointer);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxReset(CUdevice device)
{
    fake_reset(device, false);
    return CUDA_SUCCESS;
}

static void describe(const struct fake_allocation *memory, CUpointer_attribute attribute,
                     void *value)
{
    if (attribute == CU_POINTER_ATTRIBUTE_MEMORY_TYPE)
        *(unsigned *)value =
            memory->kind == FAKE_PINNED ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
    else if (attribute == CU_POINTER_ATTRIBUTE_CONTEXT)
        *(CUcontext *)value = memory->kind == FAKE_POOLED ? NULL : &contexts[memory->gpu];
    else if (attribute == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL)
        *(int *)value = memory->gpu;
    else if (attribute == CU_POINTER_ATTRIBUTE_BUFFER_ID)
        *(uint64_t *)value = memory->id;
    else if (attribute == CU_POINTER_ATTRIBUTE_RANGE_START_ADDR)
        *(char **)value = memory->address;
    else if (attribute == CU_POINTER_ATTRIBUTE_RANGE_SIZE)
        *(size_t *)value = memory->bytes;
    else if (attribute == CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE)
        *(bool *)value = memory->kind == FAKE_PLAIN;
    else
        REQUIRE(!"a known attribute");
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **values,
                                CUdeviceptr address)
{
    LOCKED;
    const struct fake_allocation *memory = fake_find((void *)address);

    for (unsigned i = 0; i < count && memory; i++)
        describe(memory, attributes[i], values[i]);
    return started ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

CUresult cuIpcGetMemHandle(CUipcMemHandle *out_handle, CUdeviceptr address)
{
    LOCKED;
    const struct fake_allocation *memory = fake_find((void *)address);

    REQUIRE(memory && memory->kind == FAKE_PLAIN);
    struct handle handle = {getpid(), memory->fd, memory->bytes, {{0}}};
    cuDeviceGetUuid(&handle.uuid, memory->gpu);
    *out_handle = (CUipcMemHandle){{0}};
    memcpy(out_handle, &handle, sizeof handle);
    return CUDA_SUCCESS;
}

CUresult cuIpcOpenMemHandle(CUdeviceptr *address, CUipcMemHandle given, unsigned flags)
{
    struct handle handle;
    char path[64];
    CUuuid uuid;

    memcpy(&handle, &given, sizeof handle);
    cuDeviceGetUuid(&uuid, fake_current_gpu());
    REQUIRE(flags && handle.pid != getpid() && memcmp(&uuid, &handle.uuid, sizeof uuid) == 0);
    if (fake_fault("ipc"))
        return CUDA_ERROR_MAP_FAILED;
    snprintf(path, sizeof path, "/proc/%d/fd/%d", handle.pid, handle.fd);
    *address = (uintptr_t)fake_map(FAKE_BORROWED, open(path, O_RDWR | O_CLOEXEC), handle.bytes);
    return CUDA_SUCCESS;
}

CUresult cuIpcCloseMemHandle(CUdeviceptr address)
{
    return cuMemFree(address);
}

/* Streams and events */

CUresult cuStreamCreate(CUstream *stream, unsigned flags)
{
    REQUIRE(flags == CU_STREAM_NON_BLOCKING);
    *stream = fake_stream_new();
    return CUDA_SUCCESS;
}

CUresult cuStreamQuery(CUstream stream)
{
    return fake_stream_is_idle(stream) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult cuStreamSynchronize(CUstream stream)
{
    fake_stream_finish(stream);
    return CUDA_SUCCESS;
}

CUresult cuMemcpy2DAsync(const CUDA_MEMCPY2D *copy, CUstream stream)
{
    struct fake_rows rows = {(char *)copy->dstDevice, (char *)copy->srcDevice, copy->WidthInBytes,
                             copy->dstPitch,          copy->srcPitch,          copy->Height};

    return fake_copy(rows, stream) ? CUDA_SUCCESS : CUDA_ERROR_ILLEGAL_ADDRESS;
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream)
{
    CUDA_MEMCPY2D copy = {.dstDevice = to, .srcDevice = from, .WidthInBytes = bytes, .Height = 1};

    return cuMemcpy2DAsync(&copy, stream);
}

CUresult cuEventCreate(CUevent *event, unsigned flags)
{
    REQUIRE(flags == CU_EVENT_DISABLE_TIMING);
    *event = fake_event_new();
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event)
{
    free(event);
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream)
{
    fake_event_record(event, stream);
    return CUDA_SUCCESS;
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags)
{
    REQUIRE(flags == 0);
    fake_event_await(event, stream);
    return CUDA_SUCCESS;
}

/* Kernels. The PTX is not run: its first line names the reduction, and the host's kernel does it.
 */

struct CUfunc_st {
    const struct core_reduction *reduction; /* NULL for a step of a mean */
    enum core_type type;
    enum core_mean_step step;
};

struct launch {
    struct CUfunc_st kernel;
    int gpu;
    struct gpu_combination job;
    struct core_mean_job mean;
};

CUresult cuModuleLoadData(CUmodule *module, const void *text)
{
    static const char *const types[] = {"s8",  "s16", "s32", "s64",  "u8",  "u16",
                                        "u32", "u64", "f16", "bf16", "f32", "f64"};
    static const char *const ops[] = {"sum",    "prod",   "min",    "max",   "mean 0",
                                      "mean 1", "mean 2", "mean 3", "mean 4"};
    char line[32];

    if (fake_fault("kernel"))
        return CUDA_ERROR_INVALID_PTX;
    /* The driver may wait for all work in the context, and so for the peers of an NCCL call. */
    fake_gpu_finish();
    for (enum core_type type = 0; type < CORE_LENGTH(types); type++)
        for (size_t op = 0; op < CORE_LENGTH(ops); op++) {
            int length = snprintf(line, sizeof line, "// %s %s\n", types[type], ops[op]);
            struct CUfunc_st kernel = {.type = type};

            if (strncmp(text, line, (size_t)length) != 0)
                continue;
            if (op < GPU_OP_COUNT)
                kernel.reduction = core_reduction_find(type, (enum core_op)op);
            else
                kernel.step = (enum core_mean_step)(op - GPU_OP_COUNT);
            *module = fake_duplicate(&kernel, sizeof kernel);
            return CUDA_SUCCESS;
        }
    return CUDA_ERROR_INVALID_PTX;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name)
{
    REQUIRE(strcmp(name, "kernel") == 0);
    *function = (CUfunction)module;
    return CUDA_SUCCESS;
}

static void *operand(const struct launch *launch, const void *pointer)
{
    size_t alignment = launch->job.vector_bytes ? 16 : launch->kernel.reduction->element_bytes;

    REQUIRE((uintptr_t)pointer % alignment == 0);
    return fake_device_view(pointer, launch->job.bytes, launch->gpu);
}

static bool combine(void *work)
{
    const struct launch *launch = work;
    const struct gpu_combination *job = &launch->job;
    void *result = fake_duplicate(operand(launch, job->inputs[0]), job->bytes);

    REQUIRE(job->input_count >= 2 && job->output_count >= 1);
    for (uint32_t i = 1; i < job->input_count; i++)
        core_reduce(launch->kernel.reduction, result, result, operand(launch, job->inputs[i]),
                    job->bytes);
    for (uint32_t i = 0; i < job->output_count; i++)
        memcpy(operand(launch, job->outputs[i]), result, job->bytes);
    free(result);
    return true;
}

static void *mean_operand(const struct launch *launch, const void *pointer, size_t element_bytes)
{
    REQUIRE((uintptr_t)pointer % core_min(element_bytes, 8) == 0);
    return fake_device_view(pointer, launch->mean.count * element_bytes, launch->gpu);
}

static bool run_mean_step(void *work)
{
    const struct launch *launch = work;
    struct CUfunc_st kernel = launch->kernel;
    struct core_mean_job job = launch->mean;

    job.in = mean_operand(launch, job.in, core_mean_in_bytes(kernel.type, kernel.step));
    job.out = mean_operand(launch, job.out, core_mean_out_bytes(kernel.type, kernel.step));
    if (kernel.step > CORE_MEAN_MARK)
        job.marks = mean_operand(launch, job.marks, 1);
    core_mean_run(kernel.type, kernel.step, &job);
    return true;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void **parameters, void **extra)
{
    struct launch launch = {.gpu = fake_current_gpu()};

    REQUIRE(function && grid_x && block_x && grid_y * grid_z * block_y * block_z == 1);
    REQUIRE(!shared_bytes && !extra && fake_stream_gpu(stream) == launch.gpu);
    launch.kernel = *function;
    if (function->reduction)
        launch.job = *(struct gpu_combination *)parameters[0];
    else
        launch.mean = *(struct core_mean_job *)parameters[0];
    fake_enqueue(stream, function->reduction ? combine : run_mean_step,
                 fake_duplicate(&launch, sizeof launch));
    return CUDA_SUCCESS;
}
