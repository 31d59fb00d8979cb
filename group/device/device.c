/*
 * Chooses among the device routes and stock MPI. Staging is a rank's own business, but the others
 * need every rank's kind of memory, and that takes a vote. Whether a call has one depends only on
 * the call and on earlier votes, so all ranks know.
 */
#include "group/device/device.h"

#include "core/log.h"
#include "gpu/gpu.h"
#include "group/device/census.h"
#include "group/device/direct.h"
#include "group/device/edges.h"
#include "group/device/muster.h"
#include "group/lengths.h"

#include <stdio.h>

/* Beside a call on stock MPI a muster costs little, so there the gaps stay short. */
enum { MOST_CALLS_ON_STOCK = 6 };

/* A rank's part in the choice for one call. */
struct choice {
    struct group *group;
    const struct core_call *call;
    const struct group_buffers *buffers;
    bool is_whole;  /* this rank's part can only go to the host engine, in one piece */
    bool has_asked; /* this and the rest are equal on all ranks */
    bool is_large;
    uint32_t flags; /* 0 unless all ranks have heard them */
    enum group_outcome outcome;
};

static bool is_large(size_t bytes)
{
    return bytes >= core_settings.gpu_min_bytes;
}

/* Where data only moves, a rank may leave more room than is sent. So no rank goes by its own
 * length, and the ranks first agree on one (group_agree_length), or on whether any is large. */
static bool is_announced(const struct core_call *call)
{
    return !core_coll_reduces(call->coll);
}

CORE_INLINE struct group_probe *probe_for(struct group *group, const struct core_call *call)
{
    if (is_announced(call))
        return &group->gpu.probes.moves[call->coll];
    return is_large(call->bytes) ? &group->gpu.probes.large_reductions
                                 : &group->gpu.probes.small_reductions;
}

/* A larger call counts as several, since a vote adds less to it, and staging it would lose more. */
CORE_INLINE bool skips_vote(struct group *group, const struct core_call *call)
{
    return group_probe_skips(probe_for(group, call),
                             is_announced(call) ? 1 : 1 + call->bytes / (128 * CORE_KIB));
}

static bool is_forced(const struct group *group)
{
    return group->options->engine == CORE_CHOICE_NCCL;
}

static bool is_one_gpu(const struct group *group)
{
    return group->device && group->device->work.gpu_count == 1;
}

static bool has_gpu_route(const struct group *group, const struct core_call *call, bool large)
{
    struct gpu_math math;

    /* The guards work on host buffers. */
    if (core_settings.verify || (core_settings.reproducible && call->reduction))
        return false;
    if (group->gpu.only_stages || (call->reduction && !gpu_math_find(call->reduction, &math)))
        return false;
    if (is_forced(group) || large || group->size == 1)
        return true;
    /* Ranks that share a GPU take turns on it even to copy, so there a small call gains too. But
     * it must not make a root wait. */
    return group_runs_on(group, call->coll, CORE_ENGINE_SHM) && !core_coll_has_root(call->coll) &&
           (!group->device || is_one_gpu(group));
}

static bool may_pipeline(size_t bytes, bool is_ours)
{
    return is_ours && !core_settings.verify && bytes > 2 * core_settings.gpu_chunk_bytes;
}

/* A program that would crash on stock MPI cannot count on when that returns. An even call still
 * need not wait. */
static bool may_wait_for_all(const struct group *group, enum core_coll coll)
{
    if (group->size == 1 || (is_forced(group) && !group->options->has_stock))
        return true;
    return group->gpu.facts & (is_forced(group) ? GROUP_PASSES_DEVICE : GROUP_OUT_OF_REACH) &&
           !(group->gpu.facts & GROUP_STOCK_MOVES) &&
           !(group_has_edges(group) && core_coll_size_is_agreed(coll));
}

/* `is_ours` is about the call's host route. */
static bool has_question(const struct group *group, const struct core_call *call, bool is_ours)
{
    bool large = is_large(call->bytes);

    if (!group->gpu.is_present)
        return false;
    if (call->edges)
        return !core_settings.verify && (!group->gpu.only_stages || group->options->has_stock) &&
               (may_wait_for_all(group, call->coll) || group_may_muster(group, call->coll));
    return is_announced(call) || may_pipeline(call->bytes, is_ours) ||
           has_gpu_route(group, call, large) ||
           (large && group_leaves_gpu_to_stock(group, call->coll));
}

static bool must_ask(struct group *group, const struct core_call *call, struct core_route route)
{
    return !skips_vote(group, call) && has_question(group, call, !core_route_is_stock(route));
}

/* After a failure on all ranks. */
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
                 "a group of %d ranks %s: %s", group->size,
                 group_leaves_gpu_to_stock(group, CORE_BCAST)
                     ? "leaves its GPU buffers to MPI"
                     : "stages its GPU buffers through the host",
                 cause);
    return CORE_OK;
}

static bool is_open(const struct group *group)
{
    const struct group_device *device = group->device;
    bool tries_nccl_alone = is_forced(group) && group->size == 1;

    return device && (device->has_nccl || (is_one_gpu(group) && !tries_nccl_alone));
}

/* A rank that has no part in a call with edges goes by its thread's GPU. */
static bool find_gpu(const struct choice *self, struct gpu_memory *out_memory)
{
    const struct gpu_memory *memory = group_buffers_device(self->buffers);

    *out_memory = memory ? *memory : (struct gpu_memory){0};
    return memory || (gpu_is_started() && gpu_current(&out_memory->gpu));
}

/* In a call whose buffers fit on every rank. */
static int open_routes(const struct choice *self)
{
    struct group *group = self->group;
    struct gpu_memory memory;

    find_gpu(self, &memory);

    int status = group->device ? CORE_OK : group_device_open(group, &memory);
    if (status == CORE_OK && group->device->is_shared && !gpu_can_be_shared()) {
        group_device_close(group);
        group->gpu.only_stages = true;
    }
    if (status == CORE_OK && !is_open(group) && has_gpu_route(group, self->call, self->is_large))
        status = group_device_connect(group);
    return status == CORE_OK ? CORE_OK : fall_back(group, status);
}

static bool fits(const struct choice *self)
{
    const struct group_device *device = self->group->device;

    if (self->is_whole || !has_gpu_route(self->group, self->call, self->is_large))
        return false;
    if (self->call->edges)
        return group_edges_fit(self->group, self->call, self->buffers) &&
               (device || find_gpu(self, &(struct gpu_memory){0}));
    return group_buffers_fit(self->buffers, self->call, device ? device->work.lane : NULL);
}

/* Has a vote in any case. */
static int try_gpu_route(struct choice *self, uint32_t own_flags)
{
    struct group *group = self->group;
    int status;

    self->flags = own_flags | (self->is_whole ? GROUP_WHOLE : 0U) | (fits(self) ? 0U : GROUP_UNFIT);
    if (self->flags & GROUP_UNFIT || !is_open(group)) {
        if ((status = group_vote(group, &self->flags)) != CORE_OK || self->flags & GROUP_UNFIT)
            return status;
        if ((status = open_routes(self)) != CORE_OK || !is_open(group))
            return status;
        /* Its two buffers may turn out to be on two GPUs. */
        if (!fits(self)) {
            self->flags |= GROUP_UNFIT;
            return group_vote(group, &self->flags);
        }
    }
    status = group_direct_run(group, self->call, self->buffers, &self->flags, &self->outcome);
    return self->outcome == GROUP_UNDONE ? fall_back(group, status) : status;
}

static int ask_about_move(struct choice *self, uint32_t own_flags)
{
    struct group *group = self->group;
    uint32_t heard = own_flags;
    size_t bytes;
    int status = group_agree_length(group, self->call, &heard, &bytes);

    group_learn(group, heard);
    group_probe_note(probe_for(group, self->call), is_forced(group) || heard & GROUP_WORKS_ON_GPU);
    if (status != CORE_OK || bytes == 0)
        return status;
    self->flags = heard;
    self->is_large = is_large(bytes);
    self->is_whole |= bytes != self->call->bytes;
    /* A Bcast's root cannot know where the others' buffers are. */
    if (heard &
            (core_coll_is_from_root(self->call->coll) ? GROUP_WORKS_ON_GPU : GROUP_HAS_DEVICE) &&
        (may_pipeline(bytes, true) || has_gpu_route(group, self->call, self->is_large)))
        return try_gpu_route(self, own_flags);
    return CORE_OK;
}

/* On a shared GPU, small calls have been measured to gain from staging. An even Gather or Scatter
 * in which not all ranks wait is small, or on the host, provided that every one has a muster. */
static bool stages_unless_all_wait(const struct group *group, enum core_coll coll)
{
    return is_one_gpu(group) && core_coll_size_is_agreed(coll);
}

static int ask_about_edges(struct choice *self, uint32_t own_flags)
{
    struct group *group = self->group;
    struct group_probe *probe = probe_for(group, self->call);
    uint32_t heard = own_flags | (group_edges_have_large(self->call) ? GROUP_HAS_LARGE : 0U);
    bool all_wait = may_wait_for_all(group, self->call->coll);
    int status =
        all_wait ? group_vote(group, &heard) : group_muster(group, self->call, &heard, &all_wait);

    if (status != CORE_OK)
        return status;
    self->flags = all_wait ? heard | GROUP_WAITS : 0;
    self->is_large = self->flags & GROUP_HAS_LARGE;
    group_learn(group, self->flags);
    group_probe_note(probe, is_forced(group) ||
                                self->flags & (GROUP_HAS_DEVICE | GROUP_STOCK_MOVES) ||
                                stages_unless_all_wait(group, self->call->coll));
    if (group_leaves_gpu_to_stock(group, self->call->coll))
        probe->gap_calls = (uint8_t)core_min(probe->gap_calls, MOST_CALLS_ON_STOCK);
    if (self->flags & GROUP_HAS_DEVICE && has_gpu_route(group, self->call, self->is_large))
        return try_gpu_route(self, self->flags);
    return CORE_OK;
}

/* Collective over a call outside the gap. */
static int ask_ranks(struct choice *self)
{
    const struct core_call *call = self->call;
    uint32_t own_flags = group_own_flags(self->group, group_buffers_device(self->buffers),
                                         is_announced(call) || is_large(call->bytes));

    if (call->edges)
        return ask_about_edges(self, own_flags);
    if (is_announced(call))
        return ask_about_move(self, own_flags);
    self->is_large = is_large(call->bytes);

    int status = try_gpu_route(self, own_flags);
    group_probe_note(probe_for(self->group, call),
                     is_forced(self->group) || self->flags & GROUP_WORKS_ON_GPU);
    return status;
}

/* For a call that no GPU route has run. */
static bool is_for_stock(const struct choice *self)
{
    const struct group *group = self->group;

    if (group->size == 1 || !group_leaves_gpu_to_stock(group, self->call->coll))
        return false;
    if (core_coll_reduces(self->call->coll))
        return self->flags & GROUP_HAS_DEVICE && self->is_large;
    /* Where the ranks have not heard of each other, any may have blocks on a GPU. */
    if (self->call->edges && !(self->flags & GROUP_WAITS))
        return !self->has_asked || !stages_unless_all_wait(group, self->call->coll);
    return self->flags & GROUP_HAS_DEVICE && (self->is_large || !is_one_gpu(group));
}

/* Stock MPI would not wait for that, but these calls do on every other route. */
static int await_default_stream(const struct gpu_memory *memory)
{
    struct gpu_lane *lane;
    int status = gpu_lane_take(memory, &lane);

    if (status != CORE_OK)
        return status;
    gpu_lane_enter(lane);
    status = gpu_stream_wait(NULL);
    gpu_lane_leave(lane);
    gpu_lane_give_back(lane);
    return status;
}

static int choose(struct choice *self, struct core_route *route)
{
    struct group *group = self->group;
    bool is_ours = !core_route_is_stock(*route);
    int status = self->has_asked ? ask_ranks(self) : CORE_OK;
    const struct group_device *device = group->device;

    if (self->outcome == GROUP_DONE) {
        *route =
            core_route_on(device && (device->is_shared || !device->has_nccl) ? CORE_ENGINE_CUDA_IPC
                                                                             : CORE_ENGINE_NCCL);
    } else if (status == CORE_OK && is_ours && is_for_stock(self)) {
        *route = core_route_stock(CORE_REASON_GPU_AWARE);
        if (!self->call->edges && group_buffers_device(self->buffers))
            status = await_default_stream(group_buffers_device(self->buffers));
    }
    return status;
}

static bool are_surely_host(const void *buffer, struct core_edge_list list)
{
    for (int i = 0; i < list.count; i++)
        if (!gpu_memory_is_surely_host(core_edge_at(buffer, &list.items[i])))
            return false;
    return true;
}

/* With displacements, a buffer's own address may lie outside the allocation. */
static bool may_have_device(const struct core_call *call)
{
    if (!call->edges)
        return core_coll_is_displaced(call->coll)
                   ? gpu_is_started()
                   : gpu_memory_either_is_device(call->send, call->recv);
    return !(are_surely_host(call->send, call->edges->sends) &&
             are_surely_host(call->recv, call->edges->recvs)) &&
           gpu_is_started();
}

bool group_device_passes(struct group *group, const struct core_call *call)
{
    if (!group_device_offers(call->coll))
        return !core_coll_has_data(call->coll) || !gpu_is_started();
    if (call->edges && group_leaves_gpu_to_stock(group, call->coll))
        return false;
    return !may_have_device(call) &&
           (group->size == 1 || skips_vote(group, call) || !has_question(group, call, true));
}

static void find_buffers(const struct group *group, const struct core_call *call,
                         struct group_buffers *out_buffers)
{
    if (call->edges)
        group_edges_find_buffers(call, out_buffers);
    else
        group_buffers_find(call, group->rank, out_buffers);
}

bool group_device_has_buffer(const struct group *group, const struct core_call *call)
{
    struct group_buffers buffers;

    find_buffers(group, call, &buffers);
    return group_buffers_device(&buffers);
}

int group_device_try(struct group *group, const struct core_call *call, struct core_route *route,
                     bool *out_done)
{
    struct group_buffers buffers = {0};
    struct choice choice = {group, call, &buffers, false,
                            .has_asked = must_ask(group, call, *route)};

    /* Once the ranks know it, an unasked call with edges need not look. */
    if (!call->edges || choice.has_asked || !(group->gpu.facts & GROUP_PASSES_DEVICE))
        find_buffers(group, call, &buffers);

    bool has_device = group_buffers_device(&buffers);
    if (has_device)
        group_device_note_buffer(group_buffers_device(&buffers));

    int status = has_device || group->size > 1 ? choose(&choice, route) : CORE_OK;
    *out_done = choice.outcome == GROUP_DONE;
    if (*out_done || status != CORE_OK || call->edges || core_route_is_stock(*route))
        return status;

    bool pipelined = may_pipeline(call->bytes, true) && choice.flags & GROUP_HAS_DEVICE &&
                     !(choice.flags & GROUP_WHOLE) && !choice.is_whole;
    if (!pipelined && !has_device)
        return CORE_OK;
    *route = core_route_on(CORE_ENGINE_CUDA_STAGED);
    *out_done = true;
    return group_stage(group, call, &buffers, pipelined);
}

int group_device_decline(struct group *group, const struct core_call *call,
                         struct core_route *route)
{
    struct choice choice = {group, call, &(struct group_buffers){0}, true,
                            .has_asked = must_ask(group, call, *route)};

    return group->size > 1 ? choose(&choice, route) : CORE_OK;
}

int group_device_run(struct group *group, const struct core_call *call,
                     struct core_route *out_route)
{
    bool done = false;

    *out_route = group->slots[call->coll].route;
    group_device_count_call(group, call->coll);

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
    if (!device || !device->has_nccl || device->is_shared ||
        !has_gpu_route(group, call, is_large(call->bytes))) {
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
