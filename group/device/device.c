/*
 * Chooses among the device routes. Staging is a rank's own business, but a GPU route needs every
 * rank's kind of memory, and that takes a vote. Whether a call has one depends only on the call and
 * on earlier votes, so all ranks know; the longer votes find no GPU in use, the rarer they get.
 */
#include "group/device/device.h"

#include "core/log.h"
#include "gpu/gpu.h"
#include "group/device/direct.h"
#include "group/lengths.h"

#include <stdio.h>

/* The longest period is prime, so that it does not keep step with a program's loop. */
enum { MISSES_BEFORE_BACKING_OFF = 16, VOTE_EVERY_CALLS = 61 };

bool group_device_offers(enum core_coll coll)
{
    return group_work_is_offered(coll);
}

static bool is_large(const struct core_call *call)
{
    return call->bytes >= core_settings.gpu_min_bytes;
}

/* Where data only moves, a rank may leave more room than is sent. So no rank goes by its own
 * length, and the ranks first agree on one (group_agree_length). */
static bool is_announced(const struct core_call *call)
{
    return !core_coll_reduces(call->coll);
}

static struct group_probe *probe_for(struct group *group, const struct core_call *call)
{
    return &group->gpu.probes[is_announced(call) ? 2 : is_large(call)];
}

/* Whether the call falls in the gap between two votes, which it then shortens. A larger call counts
 * as several, since a vote adds less to it, and staging it would lose more. */
static bool skips_vote(struct group *group, const struct core_call *call)
{
    struct group_probe *probe = probe_for(group, call);
    size_t calls = is_announced(call) ? 1 : 1 + call->bytes / (128 * CORE_KIB);

    if (probe->gap_calls < calls)
        return false;
    probe->gap_calls -= (unsigned)calls;
    return true;
}

static bool is_forced(const struct group *group)
{
    return group->options->engine == CORE_CHOICE_NCCL;
}

static bool has_gpu_route(const struct group *group, const struct core_call *call)
{
    struct gpu_math math;

    /* The guards work on host buffers. */
    if (core_settings.verify || (core_settings.reproducible && call->reduction))
        return false;
    if (group->gpu.only_stages || (call->reduction && !gpu_math_find(call->reduction, &math)))
        return false;
    if (is_forced(group) || is_large(call) || group->size == 1)
        return true;
    /* Ranks that share a GPU take turns on it even to copy, so there a small call gains too. But
     * it must not make a root wait. */
    return group_runs_on(group, call->coll, CORE_ENGINE_SHM) && !core_coll_has_root(call->coll) &&
           (!group->device || group->device->work.gpu_count == 1);
}

static bool may_pipeline(const struct core_call *call, bool is_ours)
{
    return is_ours && !core_settings.verify && call->bytes > 2 * core_settings.gpu_chunk_bytes;
}

/* `is_ours` is about the call's host route. */
static bool must_ask(struct group *group, const struct core_call *call, bool is_ours)
{
    return group->gpu.is_present && !skips_vote(group, call) &&
           (is_announced(call) || may_pipeline(call, is_ours) || has_gpu_route(group, call));
}

static void note_vote(struct group_probe *probe, bool found_gpu)
{
    probe->misses = found_gpu ? 0 : probe->misses + (probe->misses < UINT8_MAX);
    probe->gap_calls = 0;
    if (probe->misses > MISSES_BEFORE_BACKING_OFF)
        probe->gap_calls = (unsigned)core_min(4 * (probe->misses - MISSES_BEFORE_BACKING_OFF),
                                              VOTE_EVERY_CALLS - 1);
}

/* After a set-up that failed on all ranks. */
static int fall_back(struct group *group, int status)
{
    char cause[CORE_MESSAGE_BYTES];

    snprintf(cause, sizeof cause, "%s", core_error_text());
    group_device_close(group);
    if (is_forced(group) || core_team_out_of_step())
        return core_fail(status, "%s", cause);
    group->gpu.only_stages = true;
    if (group->rank == 0)
        core_log(status == CORE_ERR_UNAVAILABLE ? CORE_LOG_INFO : CORE_LOG_WARN,
                 "a group of %d ranks stages its GPU buffers through the host: %s", group->size,
                 cause);
    return CORE_OK;
}

static bool is_open(const struct group *group)
{
    const struct group_device *device = group->device;
    bool tries_nccl_alone = is_forced(group) && group->size == 1;

    return device && (device->has_nccl || (device->work.gpu_count == 1 && !tries_nccl_alone));
}

/* In a call whose buffers fit on every rank. */
static int open_routes(struct group *group, const struct core_call *call,
                       const struct group_buffers *buffers)
{
    int status = group->device ? CORE_OK : group_device_open(group, group_buffers_device(buffers));

    if (status == CORE_OK && !is_open(group) && has_gpu_route(group, call))
        status = group_device_connect(group);
    return status == CORE_OK ? CORE_OK : fall_back(group, status);
}

static bool fit(const struct group *group, const struct core_call *call,
                const struct group_buffers *buffers)
{
    return group_buffers_fit(buffers, call, group->device ? group->device->work.lane : NULL);
}

/* A CUDA-aware MPI may start the driver in any program, so it takes a context to tell. */
static bool works_on_gpu(void)
{
    int gpu;

    return gpu_is_started() && gpu_current(&gpu);
}

/* `flags` comes in with what this rank has found so far, and gets the vote. */
static int try_gpu_route(struct group *group, const struct core_call *call,
                         const struct group_buffers *buffers, uint32_t *flags, bool *out_done)
{
    bool fits = !(*flags & GROUP_WHOLE) && has_gpu_route(group, call) && fit(group, call, buffers);
    int status;

    if (!fits)
        *flags |= GROUP_UNFIT;
    if (!fits || !is_open(group)) {
        if ((status = group_vote(group, flags)) != CORE_OK || *flags & GROUP_UNFIT)
            return status;
        if ((status = open_routes(group, call, buffers)) != CORE_OK || !is_open(group))
            return status;
        /* Its two buffers may turn out to be on two GPUs. */
        if (!fit(group, call, buffers)) {
            *flags |= GROUP_UNFIT;
            return group_vote(group, flags);
        }
    }
    return group_direct_run(group, call, buffers, flags, out_done);
}

/* Collective over a call outside the gap. The vote, if there is one, is added to `flags`. */
static int ask_ranks(struct group *group, const struct core_call *call,
                     const struct group_buffers *buffers, uint32_t *flags, bool *out_done)
{
    bool votes = true;
    uint32_t own = group_buffers_device(buffers) ? GROUP_HAS_DEVICE | GROUP_HAS_CUDA : 0U;
    struct core_call agreed = *call;
    int status = CORE_OK;

    if (!own && (is_announced(call) || is_large(call)) && works_on_gpu())
        own = GROUP_HAS_CUDA;

    uint32_t heard = own;
    if (is_announced(call)) {
        status = group_agree_length(group, call, &heard, &agreed.bytes);
        /* A Bcast's root cannot know where the others' buffers are. */
        votes = heard & (core_coll_is_from_root(call->coll) ? GROUP_HAS_CUDA : GROUP_HAS_DEVICE) &&
                agreed.bytes > 0 && (may_pipeline(&agreed, true) || has_gpu_route(group, &agreed));
    }
    if (status == CORE_OK && votes) {
        *flags |= own | (agreed.bytes != call->bytes ? GROUP_WHOLE : 0U);
        status = try_gpu_route(group, call, buffers, flags, out_done);
    }
    note_vote(probe_for(group, call),
              is_forced(group) || (is_announced(call) ? heard : *flags) & GROUP_HAS_CUDA);
    return status;
}

static int run(struct group *group, const struct core_call *call,
               const struct group_buffers *buffers, struct core_route *route, bool *out_done)
{
    bool is_ours = !core_route_is_stock(*route);
    uint32_t flags = 0;

    *out_done = false;
    if (group->size == 1 && !group_buffers_device(buffers))
        return CORE_OK;
    if (must_ask(group, call, is_ours)) {
        int status = ask_ranks(group, call, buffers, &flags, out_done);

        if (*out_done || status != CORE_OK) {
            const struct group_device *device = group->device;

            *route = core_route_on(device && (device->is_shared || !device->has_nccl)
                                       ? CORE_ENGINE_CUDA_IPC
                                       : CORE_ENGINE_NCCL);
            *out_done = true;
            return status;
        }
    }

    bool pipelined =
        may_pipeline(call, is_ours) && flags & GROUP_HAS_DEVICE && !(flags & GROUP_WHOLE);
    if (!is_ours || (!pipelined && !group_buffers_device(buffers)))
        return CORE_OK;
    *route = core_route_on(CORE_ENGINE_CUDA_STAGED);
    *out_done = true;
    return group_stage(group, call, buffers, pipelined);
}

bool group_device_passes(struct group *group, const struct core_call *call)
{
    if (!group_work_is_offered(call->coll))
        return !core_coll_has_data(call->coll) || !gpu_is_started();
    /* With displacements, `recv` may lie outside the allocation. */
    if (core_coll_is_displaced(call->coll) ? gpu_is_started()
                                           : gpu_memory_either_is_device(call->send, call->recv))
        return false;
    return group->size == 1 || !must_ask(group, call, true);
}

int group_device_try(struct group *group, const struct core_call *call, struct core_route *route,
                     bool *out_done)
{
    struct group_buffers buffers;

    group_buffers_find(call, group->rank, &buffers);
    return run(group, call, &buffers, route, out_done);
}

int group_device_decline(struct group *group, const struct core_call *call, bool is_ours)
{
    uint32_t flags = GROUP_WHOLE;
    bool done;

    if (group->size == 1 || !must_ask(group, call, is_ours))
        return CORE_OK;
    return ask_ranks(group, call, &(struct group_buffers){0}, &flags, &done);
}

int group_device_run(struct group *group, const struct core_call *call,
                     struct core_route *out_route)
{
    bool done = false;

    *out_route = group->slots[call->coll].route;

    int status = group_device_passes(group, call) ? CORE_OK
                                                  : group_device_try(group, call, out_route, &done);
    return done || status != CORE_OK ? status : group_run(group, call);
}

int group_device_enqueue(struct group *group, const struct core_call *call, void *stream,
                         struct core_route *out_route)
{
    struct group_device *device = group->device;
    struct group_buffers buffers;

    *out_route = core_route_on(CORE_ENGINE_NCCL);
    if (!device || !device->has_nccl || device->is_shared || !has_gpu_route(group, call)) {
        int status = gpu_stream_wait(stream);

        return status == CORE_OK ? group_device_run(group, call, out_route) : status;
    }
    group_buffers_find(call, group->rank, &buffers);
    if (!group_buffers_fit(&buffers, call, device->work.lane))
        return core_fail(CORE_ERR_STATE, "a call on a stream needs aligned buffers on the GPU "
                                         "that the group first used");
    group->gpu.has_enqueued = true;
    group_work_set_call(&device->work, call);
    return group_work_enqueue(&device->work, 1, &stream);
}
