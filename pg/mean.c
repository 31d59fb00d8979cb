/*
 * A call goes in pieces, so its memory is bounded. A piece of a reduce-scatter takes the same
 * stretch of every share. What runs depends only on the call, the group and a vote, and never on
 * where a rank's buffers are.
 */
#include "pg/mean.h"

#include "group/device/device.h"

#include <stdlib.h>

#define HOST_PIECE_BYTES (2 * CORE_MIB)
#define GPU_PIECE_BYTES (32 * CORE_MIB)

static bool scatters(const struct api_mean *mean)
{
    return core_coll_scatters(mean->call->core.coll);
}

static size_t share_count(const struct api_mean *mean)
{
    return scatters(mean) ? (size_t)mean->size : 1;
}

static size_t longest_share(const struct api_mean *mean)
{
    return core_div_up(mean->call->count, share_count(mean));
}

/* Of one element, as it is summed. */
static size_t summed_bytes(const struct api_mean *mean)
{
    enum core_type type = mean->call->type;

    return mean->is_marked ? core_type_bytes[type] : core_mean_wide_bytes(type);
}

static uint8_t *marks_of(const struct api_mean *mean)
{
    return (uint8_t *)mean->room.data + mean->piece_bytes;
}

static struct core_mean_job job_for(const struct api_mean *mean, const void *in, void *out,
                                    size_t count)
{
    return (struct core_mean_job){.in = in,
                                  .out = out,
                                  .count = count,
                                  .scale = core_mean_scale(mean->size),
                                  .ranks = (uint32_t)mean->size};
}

/* `index` is the first element's place in the piece. */
static void run(struct api_mean *mean, enum core_mean_step step, const void *in, void *out,
                size_t index, size_t count)
{
    struct core_mean_job job = job_for(mean, in, out, count);

    job.marks = marks_of(mean) + index;
    if (count > 0 && mean->room.meets_gpu)
        api_room_run(&mean->room, mean->call->type, step, job);
    else
        core_mean_run(mean->call->type, step, &job);
}

/* Runs a step from the input into the room. A share that ends early is padded with any element. */
static void read_piece(struct api_mean *mean, enum core_mean_step step, char *out)
{
    const struct api_call *call = mean->call;
    const char *in = call->core.send;
    size_t out_bytes = core_mean_out_bytes(call->type, step), shares = share_count(mean);

    if (mean->piece_count * shares == call->count) {
        run(mean, step, in, out, 0, call->count);
        return;
    }
    for (size_t rank = 0; rank < shares; rank++) {
        struct core_block share = api_share_of(call->count, 1, (int)rank, (int)shares);
        size_t first = (size_t)share.offset_bytes + mean->done_count;
        size_t count = core_min(mean->piece_count, share.bytes - mean->done_count);
        size_t index = rank * mean->piece_count;

        run(mean, step, in + first * core_type_bytes[call->type], out + index * out_bytes, index,
            count);
        index += count;
        run(mean, step, in, out + index * out_bytes, index, mean->piece_count - count);
    }
}

static void write_piece(struct api_mean *mean)
{
    const struct api_call *call = mean->call;
    size_t element_bytes = core_type_bytes[call->type];
    size_t count =
        core_min(mean->piece_count, call->result_bytes / element_bytes - mean->done_count);

    if (count > 0)
        run(mean, mean->is_marked ? CORE_MEAN_RESTORE : CORE_MEAN_NARROW, mean->room.data,
            (char *)call->core.recv + call->shift_bytes + mean->done_count * element_bytes,
            scatters(mean) ? (size_t)mean->rank * mean->piece_count : 0, count);
    mean->done_count += mean->piece_count;
}

static void set_part(struct api_mean *mean, enum core_type type, struct core_call core)
{
    mean->part = (struct api_call){.core = core,
                                   .type = type,
                                   .is_async = mean->call->is_async,
                                   .has_stream = mean->call->has_stream,
                                   .stream = mean->call->stream};
}

static void set_maximum(struct api_mean *mean, enum core_type type, void *buffer, size_t bytes)
{
    set_part(mean, type,
             (struct core_call){.coll = CORE_ALLREDUCE,
                                .send = buffer,
                                .recv = buffer,
                                .bytes = bytes,
                                .reduction = core_reduction_find(type, CORE_MAX)});
}

static void start_sum(struct api_mean *mean)
{
    enum core_type word = core_mean_word(mean->call->type);
    size_t bytes = mean->piece_count * summed_bytes(mean);

    read_piece(mean, mean->is_marked ? CORE_MEAN_SHRINK : CORE_MEAN_WIDEN, mean->room.data);
    mean->stage = API_MEAN_SUM;
    set_part(mean, word,
             (struct core_call){.coll = scatters(mean) ? CORE_REDUCE_SCATTER_BLOCK : CORE_ALLREDUCE,
                                .send = mean->room.data,
                                .recv = mean->room.data,
                                .bytes = bytes * share_count(mean),
                                .block_bytes = scatters(mean) ? bytes : 0,
                                .reduction = core_reduction_find(word, CORE_SUM)});
}

static void start_piece(struct api_mean *mean)
{
    mean->piece_count = core_min(longest_share(mean) - mean->done_count,
                                 mean->piece_bytes / summed_bytes(mean) / share_count(mean));
    if (!mean->is_marked) {
        start_sum(mean);
        return;
    }
    read_piece(mean, CORE_MEAN_MARK, (char *)marks_of(mean));
    mean->stage = API_MEAN_MARKS;
    set_maximum(mean, CORE_UINT8, marks_of(mean), mean->piece_count * share_count(mean));
}

/* Most calls have no large value on any rank, and need only the plain sum. */
static void start_vote(struct api_mean *mean)
{
    const struct api_call *call = mean->call;
    struct core_mean_job job = job_for(mean, call->core.send, NULL, call->count);

    mean->has_large = mean->room.meets_gpu || core_mean_has_large(call->type, &job);
    mean->stage = API_MEAN_VOTE;
    set_maximum(mean, CORE_INT32, &mean->has_large, sizeof mean->has_large);
}

static void finish_plain(const struct api_mean *mean)
{
    const struct api_call *call = mean->call;
    char *sums = call->core.recv;

    if (call->result_bytes == 0)
        return;

    struct core_mean_job job = job_for(mean, sums, sums + call->shift_bytes,
                                       call->result_bytes / core_type_bytes[call->type]);
    core_mean_divide(call->type, &job);
}

int api_mean_next(struct api_mean *mean, bool *out_done)
{
    *out_done = false;
    if (mean->stage == API_MEAN_START && mean->votes) {
        start_vote(mean);
    } else if (mean->stage == API_MEAN_VOTE && !mean->has_large) {
        mean->stage = API_MEAN_PLAIN;
        set_part(mean, mean->call->type, mean->call->core);
    } else if (mean->stage == API_MEAN_PLAIN) {
        finish_plain(mean);
        *out_done = true;
    } else if (mean->stage == API_MEAN_MARKS) {
        start_sum(mean);
    } else {
        if (mean->stage == API_MEAN_SUM)
            write_piece(mean);
        *out_done = mean->done_count == longest_share(mean);
        if (!*out_done)
            start_piece(mean);
    }
    return mean->room.meets_gpu ? api_room_settle(&mean->room, mean->call) : CORE_OK;
}

/* Up to here, twice the bytes cost less than a second collective. */
static size_t small_bytes(const pg_group *group)
{
    return group_runs_on(&group->engines, CORE_ALLREDUCE, CORE_ENGINE_SHM) ? 256 : 8 * CORE_KIB;
}

int api_mean_begin(struct api_mean *mean, pg_group *group, const struct api_call *call, int rank,
                   int size)
{
    struct api_room *room = &mean->room;

    mean->call = call;
    mean->rank = rank;
    mean->size = size;
    mean->stage = API_MEAN_START;
    mean->done_count = 0;
    /* The wide form adds large values apart from the others, and so out of rank order. */
    mean->is_marked = core_mean_has_step(call->type, CORE_MEAN_MARK) &&
                      (call->core.bytes > small_bytes(group) || core_settings.reproducible);
    /* A call that is only enqueued cannot wait for a vote. */
    mean->votes = mean->is_marked && group->gpu_count == 0;
    mean->piece_bytes = group->engines.gpu.is_present ? GPU_PIECE_BYTES : HOST_PIECE_BYTES;
    room->spare_at = mean->piece_bytes + mean->piece_bytes / sizeof(float);
    room->bytes = room->spare_at + mean->piece_bytes;
    room->data = NULL;

    bool prefers_host = group->backend == &api_backend_mpi || group->engines.gpu.only_stages;
    int status = api_room_meet_gpu(room, call, prefers_host && !call->has_stream);

    if (status != CORE_OK || room->data)
        return status;
    if (!room->host && !(room->host = aligned_alloc(64, room->bytes)))
        return core_fail(CORE_ERR_MEMORY, "out of memory for the %zu bytes that OP_AVG needs",
                         room->bytes);
    room->data = room->host;
    return CORE_OK;
}

int api_mean_step(pg_group *group, struct api_call *call, bool blocks, bool *out_done)
{
    if (!group->mean && !(group->mean = calloc(1, sizeof *group->mean)))
        return core_fail(CORE_ERR_MEMORY, "out of memory for OP_AVG");

    struct api_mean *mean = group->mean;
    bool part_is_done = !call->has_started;
    int status =
        call->has_started ? CORE_OK : api_mean_begin(mean, group, call, group->rank, group->size);

    *out_done = false;
    do {
        if (status == CORE_OK && part_is_done)
            status = api_mean_next(mean, out_done);
        if (status != CORE_OK || *out_done)
            return status;
        status = group->backend->step(group, &mean->part, blocks, &part_is_done);
        mean->part.has_started = true;
    } while (part_is_done);
    return status;
}

void api_mean_close(struct api_mean *mean)
{
    api_room_leave_gpu(&mean->room);
    free(mean->room.host);
}
