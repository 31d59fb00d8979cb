#include "gpu/lane.h"

#include "core/wait.h"
#include "gpu/cuda/driver.h"
#include "gpu/gpu.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

#define STAGING_UNIT_BYTES (256 * CORE_KIB)
#define STAGING_KEPT_BYTES (256 * CORE_MIB)

static pthread_mutex_t pool_lock = PTHREAD_MUTEX_INITIALIZER;
static struct gpu_lane *pool;

bool gpu_lane_is_alive(const struct gpu_lane *lane)
{
    return gpu_memory_id(lane->canary) == lane->canary_id;
}

void gpu_lane_enter(struct gpu_lane *lane)
{
    gpu_cuda.cuCtxPushCurrent(lane->context);
}

void gpu_lane_leave(struct gpu_lane *lane)
{
    CUcontext context;

    (void)lane;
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

static int open_lane(const struct gpu_memory *memory, struct gpu_lane **out_lane)
{
    struct gpu_lane *lane = calloc(1, sizeof *lane);
    CUstream stream = NULL;

    if (!lane)
        return core_fail(CORE_ERR_MEMORY, "out of memory for a GPU stream");
    CUresult result = find_context(memory, lane);
    if (result == CUDA_SUCCESS) {
        gpu_lane_enter(lane);
        result = gpu_cuda.cuMemHostAlloc(&lane->canary, 1, 0);
        if (result == CUDA_SUCCESS)
            result = gpu_cuda.cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);
        gpu_lane_leave(lane);
    }
    if (result != CUDA_SUCCESS) {
        free(lane);
        return gpu_cuda_check(result, "make a stream on the buffer's GPU");
    }
    lane->stream = stream;
    lane->canary_id = gpu_memory_id(lane->canary);
    *out_lane = lane;
    return CORE_OK;
}

static void drop_staging(struct gpu_lane *lane)
{
    if (lane->staging_is_pinned && gpu_lane_is_alive(lane)) {
        gpu_lane_enter(lane);
        gpu_cuda.cuMemHostUnregister(lane->staging.data);
        gpu_lane_leave(lane);
    }
    if (lane->staging.data)
        munmap(lane->staging.data, lane->staging.bytes);
    lane->staging = (struct gpu_buffer){0};
    lane->staging_is_pinned = false;
}

static struct gpu_lane *take_from_pool(const struct gpu_memory *memory)
{
    struct gpu_lane **link = &pool, *lane;

    pthread_mutex_lock(&pool_lock);
    while ((lane = *link) && !gpu_lane_serves(lane, memory))
        link = &lane->next;
    if (lane)
        *link = lane->next;
    pthread_mutex_unlock(&pool_lock);
    return lane;
}

int gpu_lane_take(const struct gpu_memory *memory, struct gpu_lane **out_lane)
{
    struct gpu_lane *lane;

    while ((lane = take_from_pool(memory)) && !gpu_lane_is_alive(lane)) {
        drop_staging(lane);
        free(lane);
    }
    if (!lane)
        return open_lane(memory, out_lane);
    *out_lane = lane;
    return CORE_OK;
}

void gpu_lane_give_back(struct gpu_lane *lane)
{
    if (lane->staging.bytes > STAGING_KEPT_BYTES)
        drop_staging(lane);
    lane->status = CORE_OK;
    pthread_mutex_lock(&pool_lock);
    lane->next = pool;
    pool = lane;
    pthread_mutex_unlock(&pool_lock);
}

void gpu_lane_copy(struct gpu_lane *lane, void *to, const void *from, size_t bytes)
{
    if (lane->status == CORE_OK && bytes > 0 && to != from)
        lane->status =
            gpu_cuda_check(gpu_cuda.cuMemcpyAsync(gpu_cuda_address(to), gpu_cuda_address(from),
                                                  bytes, lane->stream),
                           "copy a GPU buffer");
}

void gpu_lane_copy_rows(struct gpu_lane *lane, void *to, const void *from, size_t bytes,
                        size_t pitch_bytes, size_t rows)
{
    CUDA_MEMCPY2D copy = {.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                          .srcDevice = gpu_cuda_address(from),
                          .srcPitch = pitch_bytes,
                          .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
                          .dstDevice = gpu_cuda_address(to),
                          .dstPitch = pitch_bytes,
                          .WidthInBytes = bytes,
                          .Height = rows};

    /* The driver may refuse a pitch that did not come from cuMemAllocPitch. */
    if (rows > 1 && gpu_cuda.cuMemcpy2DAsync(&copy, lane->stream) == CUDA_SUCCESS)
        return;
    for (size_t at = 0; at < rows * pitch_bytes; at += pitch_bytes)
        gpu_lane_copy(lane, (char *)to + at, (const char *)from + at, bytes);
}

static int poll_stream(CUstream stream, bool *out_idle)
{
    CUresult result = gpu_cuda.cuStreamQuery(stream);

    *out_idle = result != CUDA_ERROR_NOT_READY;
    return *out_idle ? gpu_cuda_check(result, "finish work on the GPU") : CORE_OK;
}

static int report(struct gpu_lane *lane, int status)
{
    gpu_lane_note(lane, status);
    status = lane->status;
    lane->status = CORE_OK;
    return status;
}

int gpu_lane_poll(struct gpu_lane *lane, bool *out_idle)
{
    return report(lane, poll_stream(lane->stream, out_idle));
}

int gpu_stream_wait(void *stream)
{
    struct core_wait wait = core_wait_for(-1);
    bool idle;
    int status;

    while ((status = poll_stream(stream, &idle)) == CORE_OK && !idle)
        if ((status = core_wait_step(&wait)) != CORE_OK)
            break;
    return status;
}

int gpu_lane_wait(struct gpu_lane *lane)
{
    return report(lane, gpu_stream_wait(lane->stream));
}

/* Plain pages that are pinned afterwards stay fit for RDMA and for copies between processes. */
int gpu_lane_staging(struct gpu_lane *lane, size_t bytes, char **out_data)
{
    if (bytes > lane->staging.bytes) {
        drop_staging(lane);
        bytes = core_round_up(bytes, STAGING_UNIT_BYTES);
        void *data = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (data == MAP_FAILED)
            return core_fail(CORE_ERR_MEMORY,
                             "out of host memory to stage %zu bytes of a GPU buffer", bytes);
        lane->staging = (struct gpu_buffer){data, bytes};
        /* Pinning costs more than it saves in a single use. */
        lane->staging_is_pinned =
            bytes <= STAGING_KEPT_BYTES &&
            gpu_cuda.cuMemHostRegister(data, bytes, CU_MEMHOSTREGISTER_PORTABLE) == CUDA_SUCCESS;
    }
    *out_data = lane->staging.data;
    return CORE_OK;
}

int gpu_buffer_reserve(struct gpu_buffer *buffer, size_t bytes)
{
    void *data;

    if (bytes <= buffer->bytes)
        return CORE_OK;
    gpu_free(buffer->data);
    bytes = core_round_up(bytes, 2 * CORE_MIB);
    int status = gpu_alloc(bytes, &data);
    *buffer = status == CORE_OK ? (struct gpu_buffer){data, bytes} : (struct gpu_buffer){0};
    return status;
}
