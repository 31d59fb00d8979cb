/*
 * A call is: a vote that all buffers fit; if anything is new, a swap of offers and a vote on the
 * leaders' preparation; the leaders' work; a closing vote. So no GPU starts to wait for a rank that
 * has not arrived, and no rank leaves while a leader or NCCL still needs anything of it.
 */
#include "group/device/direct.h"

#include "core/log.h"
#include "group/device/backup.h"
#include "group/device/device.h"
#include "group/device/edges.h"

#include <stdio.h>
#include <string.h>

enum { MAX_FAILURES_IN_A_ROW = 3 };

struct direct {
    struct group *group;
    struct group_window window;
    struct group_backup backup;
    bool bounces;
};

static bool is_dense(const struct core_call *call, int size)
{
    ptrdiff_t end = 0;

    for (int rank = 0; call->blocks && rank < size; rank++) {
        if (call->blocks[rank].offset_bytes != end)
            return false;
        end += (ptrdiff_t)call->blocks[rank].bytes;
    }
    return true;
}

/* Ranks of one GPU need one layout, and all but the leader need memory that can be lent. */
static bool must_bounce(const struct group *group, const struct core_call *call,
                        const struct group_buffers *buffers)
{
    int member_count = group->device->work.member_count;

    if (member_count == 0 && ((buffers->send && !gpu_ipc_can_lend(&buffers->send_memory)) ||
                              (buffers->recv && !gpu_ipc_can_lend(&buffers->recv_memory))))
        return true;
    return call->edges ? group_edges_overlap(call)
                       : member_count != 1 && !is_dense(call, group->size);
}

static int fill_bounce(struct group_device *device, struct group_window *window)
{
    int status = gpu_buffer_reserve(&device->bounce, window->call->bytes);

    if (status != CORE_OK)
        return status;
    window->area = device->bounce.data;
    group_window_fill(window);

    struct core_call call = group_window_call(window, device->bounce_blocks);
    group_work_set_call(&device->work, &call);
    return gpu_lane_wait(window->lane);
}

static int make_offer(struct group *group, const struct group_buffers *buffers, uint32_t *flags)
{
    struct group_device *device = group->device;
    const struct core_call *call = &device->work.call;
    const void *pointers[] = {[GPU_IPC_SEND] = buffers->send ? call->send : NULL,
                              [GPU_IPC_RECV] = buffers->recv ? call->recv : NULL};
    int status = gpu_ipc_lend(&device->lender, pointers, &device->offer);

    if (memcmp(&device->offer, &device->offers[group->rank], sizeof device->offer) != 0)
        *flags |= GROUP_NEW_OFFER;
    return status;
}

static bool process_is_threaded(void)
{
    static atomic_int threads;
    static _Thread_local bool counted;

    if (!counted)
        threads++;
    counted = true;
    return threads > 1;
}

static int set_call(struct direct *self)
{
    struct group *group = self->group;
    const struct core_call *call = self->window.call;

    self->bounces = must_bounce(group, call, self->window.buffers);
    if (call->edges)
        return group_edges_list(group, call, self->bounces);
    group_work_set_call(&group->device->work, call);
    if (self->bounces)
        return fill_bounce(group->device, &self->window);
    return group->device->has_nccl ? group_backup_make(group, &self->backup) : CORE_OK;
}

static void point_at_borrowed(struct group_device *device, int member)
{
    device->work.members[member].send = device->borrowers[member].pointers[GPU_IPC_SEND];
    device->work.members[member].recv = device->borrowers[member].pointers[GPU_IPC_RECV];
}

/* On a leader, for the offers as they were. */
static bool is_prepared(struct group_device *device)
{
    struct group_work *work = &device->work;

    for (int i = 1; i < work->member_count; i++) {
        if (!gpu_ipc_hold(&device->borrowers[i], work->lane,
                          &device->offers[work->members[i].rank]))
            return false;
        point_at_borrowed(device, i);
    }
    return group_work_is_prepared(work);
}

static void release_borrowed(struct group_device *device)
{
    if (device->work.member_count > 1)
        gpu_ipc_release(device->borrowers, device->work.member_count, device->work.lane);
}

/* This rank's part before the first vote. */
static int arrive(struct direct *self, uint32_t *flags)
{
    struct group_device *device = self->group->device;
    bool leads = device->work.member_count > 0;
    int status = leads ? gpu_lane_follow_default(device->work.lane) : gpu_stream_wait(NULL);

    if (status == CORE_OK)
        status = set_call(self);
    if (status == CORE_OK && !leads)
        status = make_offer(self->group, self->window.buffers, flags);
    if (status == CORE_OK && leads && !is_prepared(device))
        *flags |= GROUP_UNPREPARED;
    if (device->has_nccl && process_is_threaded())
        *flags |= GROUP_THREADED;
    return status;
}

static int borrow_buffers(struct group_device *device)
{
    struct group_work *work = &device->work;
    int status = CORE_OK;

    for (int i = 1; i < work->member_count && status == CORE_OK; i++) {
        status = gpu_ipc_borrow(&device->borrowers[i], work->lane,
                                &device->offers[work->members[i].rank]);
        point_at_borrowed(device, i);
    }
    return status;
}

/* `out_ready` is equal on all ranks. */
static int prepare(struct group *group, uint32_t flags, bool *out_ready)
{
    struct group_device *device = group->device;
    int status = flags & GROUP_NEW_OFFER ? group_swap_offers(group) : CORE_OK;

    if (status != CORE_OK)
        return status;
    status = borrow_buffers(device);
    if (status == CORE_OK && device->work.member_count > 0)
        status = group_work_prepare(&device->work);
    if (status != CORE_OK && device->failures_in_a_row + 1 < MAX_FAILURES_IN_A_ROW)
        core_log(CORE_LOG_INFO, "staging a call through the host: %s", core_error_text());
    else if (status != CORE_OK)
        core_log(CORE_LOG_WARN, "a group of %d ranks stages its GPU buffers from now on: %s",
                 group->size, core_error_text());
    flags = status == CORE_OK ? 0 : GROUP_FAILED;
    status = group_vote(group, &flags);
    *out_ready = flags == 0;
    if (*out_ready) {
        device->failures_in_a_row = 0;
    } else {
        /* Makes the next call's offers new. */
        memset(device->offers, 0, (size_t)group->size * sizeof *device->offers);
        device->failures_in_a_row++;
    }
    return status;
}

/* What may not stay mapped is let go before its owner can free it. */
static int poll_work(struct group_device *device, bool *out_done)
{
    struct group_work *work = &device->work;
    bool is_ready = true;
    int status = work->comm ? nccl_comm_poll(work->comm, &is_ready) : CORE_OK;

    *out_done = false;
    if (status != CORE_OK || !is_ready)
        return status;
    if (!device->work_is_enqueued)
        group_work_after(work);
    device->work_is_enqueued = true;
    if ((status = gpu_lane_poll(work->lane, out_done)) == CORE_OK && *out_done)
        release_borrowed(device);
    return status;
}

/* After a failure on all ranks, whose message it keeps. Returns whether every input is as it was.
 */
static bool undo(const struct direct *self)
{
    char cause[CORE_MESSAGE_BYTES];
    uint32_t flags = 0;

    snprintf(cause, sizeof cause, "%s", core_error_text());

    /* The first vote waits for the leaders to stop. */
    int status = group_vote(self->group, &flags);
    if (status == CORE_OK) {
        flags = group_backup_restore(&self->backup, self->window.lane) ? 0 : GROUP_FAILED;
        status = group_vote(self->group, &flags);
    }
    core_error_set("%s", cause);
    return status == CORE_OK && flags == 0;
}

static int launch(struct direct *self, bool threaded, enum group_outcome *out_outcome)
{
    struct group *group = self->group;
    struct group_device *device = group->device;
    int status = device->has_nccl ? group_turn_take(group, threaded) : CORE_OK;

    *out_outcome = GROUP_DONE;
    if (status != CORE_OK)
        return status;
    if (device->work.member_count > 0) {
        group_work_before(&device->work);
        status = group_work_exchange(&device->work);
    }
    /* NCCL has refused it, so nothing has touched the input. */
    if (status != CORE_OK && device->work.member_count == 1 && !self->backup.copy)
        self->backup.input = NULL;
    status = group_settle(group, status, poll_work);
    if (!device->has_nccl)
        return status;
    group_turn_give(group, status);
    if (status != CORE_OK && undo(self))
        *out_outcome = GROUP_UNDONE;
    return status;
}

static int run(struct direct *self, uint32_t *flags, enum group_outcome *out_outcome)
{
    struct group *group = self->group;
    bool is_ready = true;
    int status = arrive(self, flags);

    if (status != CORE_OK) {
        core_log(CORE_LOG_INFO, "staging a call through the host: %s", core_error_text());
        *flags |= GROUP_UNFIT;
    }
    if ((status = group_vote(group, flags)) != CORE_OK || *flags & GROUP_UNFIT)
        return status;
    if (self->window.call->edges)
        status = group_edges_share(group, self->window.call, &is_ready);
    if (status == CORE_OK && is_ready && *flags & (GROUP_NEW_OFFER | GROUP_UNPREPARED))
        status = prepare(group, *flags, &is_ready);
    if (status != CORE_OK || !is_ready)
        return status;
    return launch(self, *flags & GROUP_THREADED, out_outcome);
}

static int drain_bounce(const struct direct *self)
{
    if (self->window.call->edges)
        group_edges_drain(self->group, self->window.call);
    else
        group_window_drain(&self->window);
    return gpu_lane_wait(self->window.lane);
}

int group_direct_run(struct group *group, const struct core_call *call,
                     const struct group_buffers *buffers, uint32_t *flags,
                     enum group_outcome *out_outcome)
{
    struct group_device *device = group->device;
    struct gpu_lane *lane = device->work.lane;
    struct direct self = {group, .window = {group, call, buffers, lane, .span_bytes = call->bytes}};

    *out_outcome = GROUP_NOT_RUN;
    gpu_lane_enter(lane);

    int status = run(&self, flags, out_outcome);
    bool has_run = status == CORE_OK && *out_outcome == GROUP_DONE,
         all_give_up = status != CORE_OK || device->failures_in_a_row >= MAX_FAILURES_IN_A_ROW;

    group_backup_end(device, &self.backup, has_run);
    if (!has_run)
        release_borrowed(device);
    else if (self.bounces)
        status = drain_bounce(&self);
    gpu_lane_leave(lane);
    if (all_give_up) {
        group_device_close(group);
        group->gpu.only_stages = true;
    }
    return status;
}
