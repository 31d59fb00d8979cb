/* gpu/runtime.h on HIP, which has one context for each GPU. */
#include "gpu/runtime.h"

#include "gpu/hip/driver.h"

#include <assert.h>
#include <dlfcn.h>
#include <stdio.h>

enum { MAX_NESTING = 8 };

static _Thread_local struct visit {
    int from, to;
} visits[MAX_NESTING];
static _Thread_local int visit_count;
static _Thread_local bool has_selected;

static bool is_called_by(void *library)
{
    void *function = dlsym(library, "hipMalloc");

    return !function || function == (void *)gpu_hip.hipMalloc;
}

static int count_gpus(int *out_count)
{
    hipError_t result = gpu_hip.hipGetDeviceCount(out_count);

    if (result != hipErrorNoDevice)
        return gpu_hip_check(result, "count the GPUs");
    gpu_hip_succeeds(result);
    *out_count = 0;
    return CORE_OK;
}

/* The UUID is text, and "XX" on every GPU that has none. RCCL goes by the bus. */
static int describe(int gpu, struct gpu_info *out_info)
{
    char bus[16];
    hipUUID uuid;
    hipError_t result;

    if ((result = gpu_hip.hipDeviceGetName(out_info->name, sizeof out_info->name, gpu)) ||
        (result = gpu_hip.hipDeviceTotalMem(&out_info->memory_bytes, gpu)) ||
        (result = gpu_hip.hipDeviceGetUuid(&uuid, gpu)) ||
        (result = gpu_hip.hipDeviceGetPCIBusId(bus, sizeof bus, gpu)))
        return gpu_hip_check(result, "describe a GPU");
    snprintf(out_info->uuid, sizeof out_info->uuid, "GPU-%.16s at %s", uuid.bytes, bus);
    return CORE_OK;
}

static int select_gpu(int gpu)
{
    has_selected = true;
    return gpu_hip_check(gpu_hip.hipSetDevice(gpu), "select a GPU");
}

/* Every thread starts on GPU 0. That counts as its choice only if the program started HIP. */
static bool current(int *out_gpu)
{
    return gpu_hip_succeeds(gpu_hip.hipGetDevice(out_gpu)) &&
           (*out_gpu != 0 || has_selected || !gpu_hip_was_started_here());
}

struct facts {
    uint64_t id; /* 0 for memory that HIP does not know */
    void *on_host;
    int gpu;
    unsigned is_managed;
};

/*
 * This query alone succeeds for any pointer in every version, and so leaves the program no error.
 * It may fill only the low bytes of a value. Asked for the memory's type, ROCm 5 would read
 * through a pointer that it does not know.
 */
static struct facts ask(const void *pointer)
{
    struct facts facts = {0};
    hipPointer_attribute attributes[] = {
        HIP_POINTER_ATTRIBUTE_BUFFER_ID, HIP_POINTER_ATTRIBUTE_HOST_POINTER,
        HIP_POINTER_ATTRIBUTE_DEVICE_ORDINAL, HIP_POINTER_ATTRIBUTE_IS_MANAGED};
    void *values[] = {&facts.id, &facts.on_host, &facts.gpu, &facts.is_managed};

    gpu_hip_succeeds(gpu_hip.hipDrvPointerGetAttributes(CORE_LENGTH(values), attributes, values,
                                                        (void *)pointer));
    return facts;
}

static uint64_t id_of(const void *pointer)
{
    uint64_t id = 0;

    gpu_hip_succeeds(gpu_hip.hipDrvPointerGetAttributes(
        1, &(hipPointer_attribute){HIP_POINTER_ATTRIBUTE_BUFFER_ID}, &(void *){&id},
        (void *)pointer));
    return id;
}

/* Each attribute costs a search, and most pointers that come here are plain host memory. */
static bool is_device(const void *pointer)
{
    if (id_of(pointer) == 0)
        return false;

    struct facts facts = ask(pointer);
    return facts.is_managed || !facts.on_host;
}

/* The range is not taken from the attributes, which cut its size to 32 bits. */
static void find(const void *pointer, struct gpu_memory *out_memory)
{
    struct facts facts = ask(pointer);
    void *base = NULL;
    size_t bytes = SIZE_MAX;

    gpu_hip_succeeds(gpu_hip.hipMemGetAddressRange(&base, &bytes, (void *)pointer));
    *out_memory =
        (struct gpu_memory){.gpu = facts.gpu, .id = facts.id, .base = base, .bytes = bytes};
    /* All that came straight from HSA, as OpenMP's memory does, is one endless range of no GPU. */
    if (bytes == SIZE_MAX) {
        out_memory->base = NULL;
        gpu_hip_succeeds(gpu_hip.hipGetDevice(&out_memory->gpu));
    }
}

static int alloc(size_t bytes, void **out_pointer)
{
    *out_pointer = NULL;
    return gpu_hip_check(gpu_hip.hipMalloc(out_pointer, bytes), "allocate GPU memory");
}

static void free_memory(void *pointer)
{
    gpu_hip_succeeds(gpu_hip.hipFree(pointer));
}

static bool pin(void *pages, size_t bytes)
{
    return gpu_hip_succeeds(gpu_hip.hipHostRegister(pages, bytes, hipHostRegisterPortable));
}

static void unpin(void *pages)
{
    gpu_hip_succeeds(gpu_hip.hipHostUnregister(pages));
}

/* hipSetDevice also sets the thread's NUMA node, so it is called only for a change. */
static void move(int from, int to)
{
    if (from != to)
        gpu_hip_succeeds(gpu_hip.hipSetDevice(to));
}

static void enter(const struct gpu_lane *lane)
{
    struct visit visit = {lane->gpu, lane->gpu};

    assert(visit_count < MAX_NESTING);
    gpu_hip_succeeds(gpu_hip.hipGetDevice(&visit.from));
    move(visit.from, visit.to);
    visits[visit_count++] = visit;
}

static void leave(void)
{
    struct visit visit = visits[--visit_count];

    move(visit.to, visit.from);
}

/* The canary is on the GPU: where there are several, pinned memory outlives a reset. */
static int open_lane(const struct gpu_memory *memory, struct gpu_lane *lane)
{
    hipStream_t stream = NULL;

    lane->gpu = memory->gpu;
    lane->is_primary = true;
    enter(lane);

    hipError_t result = gpu_hip.hipMalloc(&lane->canary, 1);
    if (result == hipSuccess &&
        (result = gpu_hip.hipStreamCreateWithFlags(&stream, hipStreamNonBlocking)) != hipSuccess)
        free_memory(lane->canary);
    leave();
    lane->stream = stream;
    return gpu_hip_check(result, "make a stream on the buffer's GPU");
}

static int copy(void *to, const void *from, size_t bytes, void *stream)
{
    return gpu_hip_check(gpu_hip.hipMemcpyAsync(to, from, bytes, hipMemcpyDefault, stream),
                         "copy a GPU buffer");
}

/* Left to find the direction, ROCm 5 would count a pointer's offset in pinned memory twice. */
static bool copy_rows(void *to, const void *from, size_t bytes, size_t pitch_bytes, size_t rows,
                      void *stream)
{
    static const hipMemcpyKind kinds[2][2] = {{hipMemcpyHostToHost, hipMemcpyHostToDevice},
                                              {hipMemcpyDeviceToHost, hipMemcpyDeviceToDevice}};

    return gpu_hip_succeeds(gpu_hip.hipMemcpy2DAsync(to, pitch_bytes, from, pitch_bytes, bytes,
                                                     rows, kinds[is_device(from)][is_device(to)],
                                                     stream));
}

static int poll_stream(void *stream, bool *out_idle)
{
    hipError_t result = gpu_hip.hipStreamQuery(stream);

    *out_idle = result != hipErrorNotReady;
    return *out_idle ? gpu_hip_check(result, "finish work on the GPU") : CORE_OK;
}

static int synchronize(void *stream)
{
    return gpu_hip_check(gpu_hip.hipStreamSynchronize(stream), "finish work on the GPU");
}

static int record_event(void **event, void *stream)
{
    hipEvent_t made = *event;
    hipError_t result =
        made ? hipSuccess : gpu_hip.hipEventCreateWithFlags(&made, hipEventDisableTiming);

    *event = made;
    if (result == hipSuccess)
        result = gpu_hip.hipEventRecord(made, stream);
    return gpu_hip_check(result, "record an event on the stream");
}

static int await_event(void *event, void *stream)
{
    return gpu_hip_check(gpu_hip.hipStreamWaitEvent(stream, event, 0),
                         "order a stream after another");
}

static void free_event(void *event)
{
    gpu_hip_succeeds(gpu_hip.hipEventDestroy(event));
}

const struct gpu_runtime gpu_hip_runtime = {
    .is_loaded = gpu_hip_is_running,
    .start = gpu_hip_start,
    .is_started = gpu_hip_is_running,
    .is_called_by = is_called_by,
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
    .pins_outlive_lanes = true,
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
};
