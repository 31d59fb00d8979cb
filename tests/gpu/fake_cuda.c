#include "core/reduce/reduce.h"
#include "gpu/kernel.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#pragma GCC visibility push(default)
#include "tests/gpu/fake.h"
#pragma GCC visibility pop

enum { MAX_GPUS = 16, DELAY_POLLS = 3 };
enum kind { PLAIN, MANAGED, POOLED, PINNED, BORROWED };

struct CUstream_st {
    struct CUctx_st *_Atomic context; /* NULL once that is reset */
    struct task {
        bool (*step)(void *work);
        void *work;
        int polls;
        struct task *next;
    } * tasks;
    struct CUstream_st *next;
};

static struct CUctx_st {
    struct CUstream_st default_stream;
} contexts[MAX_GPUS];

static struct allocation {
    char *address, *view;
    size_t bytes;
    enum kind kind;
    int gpu, fd;
    unsigned long long id;
    struct allocation *next;
} * allocations;

struct handle {
    pid_t pid;
    int fd;
    size_t bytes;
    CUuuid uuid;
};

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static _Atomic bool started;
static _Atomic(CUstream) streams;
static _Thread_local CUcontext stack[8];
static _Thread_local size_t depth;

int fake_lock(void)
{
    return pthread_mutex_lock(&lock);
}

void fake_unlock(const int *held)
{
    (void)held;
    pthread_mutex_unlock(&lock);
}

static int number(const char *variable, int otherwise)
{
    const char *text = getenv(variable);

    return text ? (int)strtol(text, NULL, 10) : otherwise;
}

static int current_gpu(void)
{
    REQUIRE(stack[depth]);
    return (int)(stack[depth] - contexts);
}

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
    *count = getenv("CUDA_VISIBLE_DEVICES") ? 1 : number("FAKE_GPUS", 1);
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
    char host[256] = "";

    gethostname(host, sizeof host - 1);
    uint64_t words[] = {core_hash(0, host, strlen(host)),
                        (uint64_t)number("CUDA_VISIBLE_DEVICES", device)};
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
    *device = current_gpu();
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context)
{
    stack[depth] = context;
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context)
{
    REQUIRE(depth + 1 < CORE_LENGTH(stack));
    stack[++depth] = context;
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *context)
{
    REQUIRE(depth > 0);
    *context = stack[depth--];
    return CUDA_SUCCESS;
}

/* Memory */

static struct allocation *find(CUdeviceptr address)
{
    struct allocation *at = allocations;

    while (at && address - (uintptr_t)at->address >= at->bytes)
        at = at->next;
    return at;
}

void *fake_device_view(const void *pointer, size_t bytes, int gpu)
{
    struct allocation *memory = find((uintptr_t)pointer);

    REQUIRE(memory && (gpu < 0 || (memory->gpu == gpu && memory->kind != PINNED)));
    size_t offset = (size_t)((const char *)pointer - memory->address);
    REQUIRE(bytes <= memory->bytes - offset);
    return memory->view + offset;
}

static CUresult add(enum kind kind, int fd, size_t bytes, CUdeviceptr *out_address)
{
    static unsigned long long ids;
    struct allocation *memory = malloc(sizeof *memory);
    LOCKED;

    REQUIRE(memory && fd >= 0 && ftruncate(fd, (off_t)bytes) == 0);
    *memory = (struct allocation){NULL, NULL, bytes, kind, current_gpu(), fd, ++ids, allocations};
    memory->view = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    memory->address = kind == PINNED || getenv("FAKE_READABLE")
                          ? memory->view
                          : mmap(NULL, bytes, PROT_NONE, MAP_SHARED, fd, 0);
    allocations = memory;
    *out_address = (uintptr_t)memory->address;
    return CUDA_SUCCESS;
}

static CUresult allocate(enum kind kind, size_t bytes, CUdeviceptr *out_address)
{
    if (fake_fault(kind == PINNED ? "pin" : "alloc"))
        return CUDA_ERROR_OUT_OF_MEMORY;
    return add(kind, memfd_create("fake-gpu", MFD_CLOEXEC), bytes, out_address);
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes)
{
    return allocate(PLAIN, bytes, address);
}

CUresult cuMemAllocManaged(CUdeviceptr *address, size_t bytes, unsigned flags)
{
    (void)flags;
    return allocate(MANAGED, bytes, address);
}

CUresult cuMemAllocAsync(CUdeviceptr *address, size_t bytes, CUstream stream)
{
    (void)stream;
    return allocate(POOLED, bytes, address);
}

CUresult cuMemHostAlloc(void **pointer, size_t bytes, unsigned flags)
{
    (void)flags;
    return allocate(PINNED, bytes, (CUdeviceptr *)pointer);
}

CUresult cuMemFree(CUdeviceptr address)
{
    LOCKED;
    struct allocation *memory = find(address), **link = &allocations;

    REQUIRE(memory && address == (uintptr_t)memory->address);
    while (*link != memory)
        link = &(*link)->next;
    *link = memory->next;
    if (memory->view != memory->address)
        munmap(memory->view, memory->bytes);
    munmap(memory->address, memory->bytes);
    close(memory->fd);
    free(memory);
    return CUDA_SUCCESS;
}

/* As if this process had the GPU to itself. */
CUresult cuMemGetInfo(size_t *free_bytes, size_t *bytes)
{
    LOCKED;

    *free_bytes = *bytes = CORE_GIB;
    for (const struct allocation *memory = allocations; memory; memory = memory->next)
        *free_bytes -= memory->kind == PINNED ? 0 : memory->bytes;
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
    LOCKED;

    for (struct allocation *memory = allocations, *next; memory; memory = next) {
        next = memory->next;
        if (memory->gpu == device)
            cuMemFree((uintptr_t)memory->address);
    }
    for (CUstream stream = streams; stream; stream = stream->next)
        if (stream->context == &contexts[device])
            stream->context = NULL;
    return CUDA_SUCCESS;
}

static void describe(const struct allocation *memory, CUpointer_attribute attribute, void *value)
{
    if (attribute == CU_POINTER_ATTRIBUTE_MEMORY_TYPE)
        *(unsigned *)value = memory->kind == PINNED ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
    else if (attribute == CU_POINTER_ATTRIBUTE_CONTEXT)
        *(CUcontext *)value = memory->kind == POOLED ? NULL : &contexts[memory->gpu];
    else if (attribute == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL)
        *(int *)value = memory->gpu;
    else if (attribute == CU_POINTER_ATTRIBUTE_BUFFER_ID)
        *(uint64_t *)value = memory->id;
    else if (attribute == CU_POINTER_ATTRIBUTE_RANGE_START_ADDR)
        *(char **)value = memory->address;
    else if (attribute == CU_POINTER_ATTRIBUTE_RANGE_SIZE)
        *(size_t *)value = memory->bytes;
    else if (attribute == CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE)
        *(bool *)value = memory->kind == PLAIN;
    else
        REQUIRE(!"a known attribute");
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **values,
                                CUdeviceptr address)
{
    LOCKED;
    const struct allocation *memory = find(address);

    for (unsigned i = 0; i < count && memory; i++)
        describe(memory, attributes[i], values[i]);
    return started ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

CUresult cuIpcGetMemHandle(CUipcMemHandle *out_handle, CUdeviceptr address)
{
    LOCKED;
    const struct allocation *memory = find(address);

    REQUIRE(memory && memory->kind == PLAIN);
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
    cuDeviceGetUuid(&uuid, current_gpu());
    REQUIRE(flags && handle.pid != getpid() && memcmp(&uuid, &handle.uuid, sizeof uuid) == 0);
    if (fake_fault("ipc"))
        return CUDA_ERROR_MAP_FAILED;
    snprintf(path, sizeof path, "/proc/%d/fd/%d", handle.pid, handle.fd);
    return add(BORROWED, open(path, O_RDWR | O_CLOEXEC), handle.bytes, address);
}

CUresult cuIpcCloseMemHandle(CUdeviceptr address)
{
    return cuMemFree(address);
}

/* Streams */

static CUstream resolve(CUstream stream)
{
    if (!stream || stream == CU_STREAM_LEGACY) {
        stream = &contexts[current_gpu()].default_stream;
        stream->context = stack[depth];
    }
    REQUIRE(stream->context);
    return stream;
}

int fake_stream_gpu(CUstream stream)
{
    return (int)(resolve(stream)->context - contexts);
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags)
{
    LOCKED;

    *stream = malloc(sizeof **stream);
    REQUIRE(*stream && flags == CU_STREAM_NON_BLOCKING);
    **stream = (struct CUstream_st){&contexts[current_gpu()], NULL, streams};
    streams = *stream;
    return CUDA_SUCCESS;
}

void fake_enqueue(CUstream stream, bool (*step)(void *work), void *work)
{
    LOCKED;
    struct task **link = &resolve(stream)->tasks;

    while (*link)
        link = &(*link)->next;
    *link = malloc(sizeof **link);
    REQUIRE(*link);
    **link = (struct task){step, work, 0, NULL};
}

static void advance(CUstream stream)
{
    struct task *task = stream->tasks;

    if (task && task->polls++ >= DELAY_POLLS && task->step(task->work)) {
        stream->tasks = task->next;
        free(task->work);
        free(task);
    }
}

/* A default stream moves only when it is itself waited for. */
CUresult cuStreamQuery(CUstream stream)
{
    LOCKED;

    stream = resolve(stream);
    if (!stream->tasks)
        return CUDA_SUCCESS;
    advance(stream);
    /* Other GPUs of this process must move too, where this one waits for them. */
    for (CUstream other = streams; other; other = other->next)
        if (other != stream && stream->tasks && stream->tasks->polls > DELAY_POLLS)
            advance(other);
    return CUDA_ERROR_NOT_READY;
}

CUresult cuStreamSynchronize(CUstream stream)
{
    for (int polls = 0; cuStreamQuery(stream) != CUDA_SUCCESS; polls++)
        if (polls > 4 * DELAY_POLLS)
            sched_yield();
    return CUDA_SUCCESS;
}

static char *view(CUdeviceptr address, size_t bytes)
{
    return find(address) ? fake_device_view((void *)address, bytes, -1) : (char *)address;
}

static bool copy_rows(void *work)
{
    const CUDA_MEMCPY2D *copy = work;
    size_t bytes = copy->WidthInBytes;

    for (size_t row = 0; row < copy->Height; row++) {
        char *to = view(copy->dstDevice + row * copy->dstPitch, bytes);
        const char *from = view(copy->srcDevice + row * copy->srcPitch, bytes);

        REQUIRE(to + bytes <= from || from + bytes <= to);
        memcpy(to, from, bytes);
    }
    return true;
}

static void *duplicate(const void *data, size_t bytes)
{
    void *copy = malloc(bytes);

    REQUIRE(copy);
    return memcpy(copy, data, bytes);
}

CUresult cuMemcpy2DAsync(const CUDA_MEMCPY2D *copy, CUstream stream)
{
    REQUIRE(fake_stream_gpu(stream) == current_gpu());
    if (fake_fault("copy"))
        return CUDA_ERROR_ILLEGAL_ADDRESS;
    fake_enqueue(stream, copy_rows, duplicate(copy, sizeof *copy));
    return CUDA_SUCCESS;
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream)
{
    CUDA_MEMCPY2D copy = {.dstDevice = to, .srcDevice = from, .WidthInBytes = bytes, .Height = 1};

    return cuMemcpy2DAsync(&copy, stream);
}

/* Events. Each record makes a mark of its own, which outlasts the event. */

struct CUevent_st {
    struct mark {
        CUstream stream;
        bool is_reached;
    } * last;
};

CUresult cuEventCreate(CUevent *event, unsigned flags)
{
    REQUIRE(flags == CU_EVENT_DISABLE_TIMING);
    *event = duplicate(&(struct CUevent_st){0}, sizeof **event);
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event)
{
    free(event);
    return CUDA_SUCCESS;
}

static bool reach_mark(void *work)
{
    return (*(struct mark **)work)->is_reached = true;
}

static bool await_mark(void *work)
{
    const struct mark *mark = *(struct mark **)work;

    if (!mark->is_reached)
        advance(mark->stream);
    return mark->is_reached;
}

CUresult cuEventRecord(CUevent event, CUstream stream)
{
    REQUIRE(fake_stream_gpu(stream) == current_gpu());
    event->last = duplicate(&(struct mark){resolve(stream), false}, sizeof(struct mark));
    fake_enqueue(stream, reach_mark, duplicate(&event->last, sizeof(void *)));
    return CUDA_SUCCESS;
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags)
{
    REQUIRE(event->last && flags == 0);
    fake_enqueue(stream, await_mark, duplicate(&event->last, sizeof(void *)));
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
    for (CUstream stream = streams; stream; stream = stream->next)
        if (stream->context == &contexts[current_gpu()])
            cuStreamSynchronize(stream);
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
            *module = duplicate(&kernel, sizeof kernel);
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
    void *result = duplicate(operand(launch, job->inputs[0]), job->bytes);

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
    struct launch launch = {.gpu = current_gpu()};

    REQUIRE(function && grid_x && block_x && grid_y * grid_z * block_y * block_z == 1);
    REQUIRE(!shared_bytes && !extra && fake_stream_gpu(stream) == launch.gpu);
    launch.kernel = *function;
    if (function->reduction)
        launch.job = *(struct gpu_combination *)parameters[0];
    else
        launch.mean = *(struct core_mean_job *)parameters[0];
    fake_enqueue(stream, function->reduction ? combine : run_mean_step,
                 duplicate(&launch, sizeof launch));
    return CUDA_SUCCESS;
}
