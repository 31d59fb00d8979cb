#include "gpu/lane.h"

#include "core/wait.h"
#include "gpu/runtime.h"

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
    gpu_runtime->enter(lane);
}

void gpu_lane_leave(struct gpu_lane *lane)
{
    (void)lane;
    gpu_runtime->leave();
}

static int open_lane(const struct gpu_memory *memory, struct gpu_lane **out_lane)
{
    struct gpu_lane *lane = calloc(1, sizeof *lane);

    if (!lane)
        return core_fail(CORE_ERR_MEMORY, "out of memory for a GPU stream");

    int status = gpu_runtime->open_lane(memory, lane);
    if (status != CORE_OK) {
        free(lane);
        return status;
    }
    lane->canary_id = gpu_memory_id(lane->canary);
    *out_lane = lane;
    return CORE_OK;
}

static void drop_staging(struct gpu_lane *lane)
{
    if (lane->staging_is_pinned && (gpu_runtime->pins_outlive_lanes || gpu_lane_is_alive(lane))) {
        gpu_lane_enter(lane);
        gpu_runtime->unpin(lane->staging.data);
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
        lane->status = gpu_runtime->copy(to, from, bytes, lane->stream);
}

void gpu_lane_copy_rows(struct gpu_lane *lane, void *to, const void *from, size_t bytes,
                        size_t pitch_bytes, size_t rows)
{
    if (rows > 1 && gpu_runtime->copy_rows(to, from, bytes, pitch_bytes, rows, lane->stream))
        return;
    for (size_t at = 0; at < rows * pitch_bytes; at += pitch_bytes)
        gpu_lane_copy(lane, (char *)to + at, (const char *)from + at, bytes);
}

int gpu_lane_follow_default(struct gpu_lane *lane)
{
    int status = gpu_runtime->record_event(&lane->event, NULL);

    return status == CORE_OK ? gpu_runtime->await_event(lane->event, lane->stream) : status;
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
    return report(lane, gpu_runtime->poll(lane->stream, out_idle));
}

int gpu_stream_wait(void *stream)
{
    struct core_wait wait = core_wait_for(-1);
    bool idle;
    int status;

    while ((status = gpu_runtime->poll(stream, &idle)) == CORE_OK && !idle)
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
        lane->staging_is_pinned = bytes <= STAGING_KEPT_BYTES && gpu_runtime->pin(data, bytes);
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
