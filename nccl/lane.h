/*
 * A stream of our own in one of the program's contexts, with the memory that goes with it. One
 * thread uses a lane at a time, between nccl_lane_enter and nccl_lane_leave. Work is only enqueued,
 * and the first failure sticks until a poll has reported it, so steps need no checks of their own.
 */
#pragma once

#include "core/mean.h"
#include "core/status.h"
#include "nccl/memory.h"

/* What a GPU can compute. */
enum nccl_op {
    NCCL_SUM = CORE_SUM,
    NCCL_PROD = CORE_PROD,
    NCCL_MIN = CORE_MIN,
    NCCL_MAX = CORE_MAX,
    NCCL_OP_COUNT
};

struct nccl_buffer {
    char *data;
    size_t bytes;
};

struct nccl_lane {
    void *context, *stream;
    int gpu;
    bool is_primary; /* the context is the one that CUDA's runtime, and so NCCL, uses */
    int status;
    void *kernels[CORE_DOUBLE + 1][NCCL_OP_COUNT];
    void *mean_kernels[CORE_DOUBLE + 1][CORE_MEAN_STEP_COUNT];
    /* The pool's own. */
    struct nccl_buffer staging;
    bool staging_is_pinned;
    void *canary;
    uint64_t canary_id;
    struct nccl_lane *next;
};

/* Takes a lane in the memory's context from the process's pool. Thread-safe, as is giving back. */
int nccl_lane_take(const struct nccl_memory *memory, struct nccl_lane **out_lane);
void nccl_lane_give_back(struct nccl_lane *lane);

/* False once the program has destroyed or reset the context, which takes all that was in it. */
bool nccl_lane_is_alive(const struct nccl_lane *lane);

static inline bool nccl_lane_serves(const struct nccl_lane *lane, const struct nccl_memory *memory)
{
    return memory->context ? memory->context == lane->context
                           : memory->gpu == lane->gpu && lane->is_primary;
}

/* Makes the lane's context current, and then the caller's again. */
void nccl_lane_enter(struct nccl_lane *lane);
void nccl_lane_leave(struct nccl_lane *lane);

/* Records the outcome of a step. */
static inline void nccl_lane_note(struct nccl_lane *lane, int status)
{
    if (lane->status == CORE_OK)
        lane->status = status;
}

/* Between any two kinds of memory. Does nothing if they are the same. */
void nccl_lane_copy(struct nccl_lane *lane, void *to, const void *from, size_t bytes);

/* Copies `rows` runs of `bytes` that lie `pitch_bytes` apart on both sides. */
void nccl_lane_copy_rows(struct nccl_lane *lane, void *to, const void *from, size_t bytes,
                         size_t pitch_bytes, size_t rows);

int nccl_lane_poll(struct nccl_lane *lane, bool *out_idle);

/* Waits for the lane's work, driving MPI. */
int nccl_lane_wait(struct nccl_lane *lane);

/* Waits likewise for a stream of the program's. NULL is the default stream, on which cudaMemset,
 * cudaMemcpy and plain kernel launches may all have left work. */
int nccl_stream_wait(void *stream);

/* Host memory of at least this size, pinned if the system allows. The lane must be idle. */
int nccl_lane_staging(struct nccl_lane *lane, size_t bytes, char **out_data);

/* Grows a buffer on the current GPU to at least this size. Its contents are lost. */
int nccl_buffer_reserve(struct nccl_buffer *buffer, size_t bytes);
