/*
 * A stream of our own in one of the program's contexts, with the memory that goes with it. One
 * thread uses a lane at a time, between gpu_lane_enter and gpu_lane_leave. Work is only enqueued,
 * and the first failure sticks until a poll has reported it, so steps need no checks of their own.
 */
#pragma once

#include "core/reduce/mean.h"
#include "core/status.h"
#include "gpu/memory.h"

/* What a GPU can compute. */
enum gpu_op {
    GPU_SUM = CORE_SUM,
    GPU_PROD = CORE_PROD,
    GPU_MIN = CORE_MIN,
    GPU_MAX = CORE_MAX,
    GPU_OP_COUNT
};

struct gpu_buffer {
    char *data;
    size_t bytes;
};

struct gpu_lane {
    void *context, *stream;
    int gpu;
    bool is_primary; /* the context is the one that CUDA's runtime, and so NCCL, uses */
    int status;
    void *kernels[CORE_DOUBLE + 1][GPU_OP_COUNT];
    void *mean_kernels[CORE_DOUBLE + 1][CORE_MEAN_STEP_COUNT];
    void *event;
    /* The pool's own. */
    struct gpu_buffer staging;
    bool staging_is_pinned;
    void *canary;
    uint64_t canary_id;
    struct gpu_lane *next;
};

/* Takes a lane in the memory's context from the process's pool. Thread-safe, as is giving back. */
int gpu_lane_take(const struct gpu_memory *memory, struct gpu_lane **out_lane);
void gpu_lane_give_back(struct gpu_lane *lane);

/* False once the program has destroyed or reset the context, which takes all that was in it. */
bool gpu_lane_is_alive(const struct gpu_lane *lane);

static inline bool gpu_lane_serves(const struct gpu_lane *lane, const struct gpu_memory *memory)
{
    return memory->context ? memory->context == lane->context
                           : memory->gpu == lane->gpu && lane->is_primary;
}

/* Makes the lane's context current, and then the caller's again. */
void gpu_lane_enter(struct gpu_lane *lane);
void gpu_lane_leave(struct gpu_lane *lane);

/* Records the outcome of a step. */
static inline void gpu_lane_note(struct gpu_lane *lane, int status)
{
    if (lane->status == CORE_OK)
        lane->status = status;
}

/* Between any two kinds of memory. Does nothing if they are the same. */
void gpu_lane_copy(struct gpu_lane *lane, void *to, const void *from, size_t bytes);

/* Copies `rows` runs of `bytes` that lie `pitch_bytes` apart on both sides. */
void gpu_lane_copy_rows(struct gpu_lane *lane, void *to, const void *from, size_t bytes,
                        size_t pitch_bytes, size_t rows);

/* Orders the lane's next work after that of the default stream. Costs less than a wait. */
int gpu_lane_follow_default(struct gpu_lane *lane);

int gpu_lane_poll(struct gpu_lane *lane, bool *out_idle);

/* Waits for the lane's work, driving MPI. */
int gpu_lane_wait(struct gpu_lane *lane);

/* Waits likewise for a stream of the program's. NULL is the default stream, on which cudaMemset,
 * cudaMemcpy and plain kernel launches may all have left work. */
int gpu_stream_wait(void *stream);

/* Host memory of at least this size, pinned if the system allows. The lane must be idle. */
int gpu_lane_staging(struct gpu_lane *lane, size_t bytes, char **out_data);

/* Grows a buffer on the current GPU to at least this size. Its contents are lost. */
int gpu_buffer_reserve(struct gpu_buffer *buffer, size_t bytes);
