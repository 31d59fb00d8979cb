/*
 * A call is: a vote that all buffers fit; if anything is new, a swap of offers and a vote on the
 * leaders' preparation; the leaders' work; a closing vote. So no GPU starts to wait for a rank that
 * has not arrived, and no rank leaves while a leader or NCCL still needs anything of it.
 */
#include "group/device/direct.h"

#include "core/clock.h"
#include "core/log.h"
#include "core/wait.h"
#include "group/device/device.h"

#include <string.h>

enum { MAX_FAILURES_IN_A_ROW = 3 };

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
    return member_count != 1 && !is_dense(call, group->size);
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

/* This rank's part before the first vote. */
static int arrive(struct group *group, struct group_window *window, uint32_t *flags)
{
    struct group_device *device = group->device;
    int status = gpu_stream_wait(NULL);

    group_work_set_call(&device->work, window->call);
    if (status == CORE_OK && must_bounce(group, window->call, window->buffers))
        status = fill_bounce(device, window);
    if (status == CORE_OK && device->work.member_count == 0)
        status = make_offer(group, window->buffers, flags);
    if (device->work.member_count > 0 && !group_work_is_prepared(&device->work))
        *flags |= GROUP_UNPREPARED;
    if (device->has_nccl && process_is_threaded())
        *flags |= GROUP_THREADED;
    return status;
}

static int borrow_buffers(struct group_device *device)
{
    for (int i = 1; i < device->work.member_count; i++) {
        struct group_member *member = &device->work.members[i];
        char *pointers[GPU_IPC_SIDES];
        int status = gpu_ipc_borrow(&device->borrowers[i], &device->offers[member->rank], pointers);

        if (status != CORE_OK)
            return status;
        member->send = pointers[GPU_IPC_SEND];
        member->recv = pointers[GPU_IPC_RECV];
    }
    return CORE_OK;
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

/*
 * NCCL may deadlock if ranks launch on two communicators in different orders, so a process runs one
 * NCCL call at a time. Where threads compete, a call goes ahead only with the turn on all its
 * ranks.
 */
static atomic_flag turn = ATOMIC_FLAG_INIT;

static int take_turn(struct group *group, bool threaded)
{
    struct core_wait wait = core_wait_for(-1);

    for (;;) {
        bool has_turn = !atomic_flag_test_and_set(&turn);
        uint32_t flags = has_turn ? 0 : GROUP_PENDING;
        int status = threaded ? group_vote(group, &flags) : CORE_OK;

        if (status == CORE_OK && flags == 0)
            return CORE_OK;
        if (has_turn)
            atomic_flag_clear(&turn);
        /* The clock only breaks ties between two calls that keep colliding. */
        for (uint64_t steps = 1 + core_clock_ns() / 64 % 32; steps > 0 && status == CORE_OK;
             steps--) {
            core_wait_skip_spin(&wait);
            status = core_wait_step(&wait);
        }
        if (status != CORE_OK)
            return status;
    }
}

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
    return gpu_lane_poll(work->lane, out_done);
}

static int launch(struct group *group, bool threaded)
{
    struct group_device *device = group->device;
    int status = device->has_nccl ? take_turn(group, threaded) : CORE_OK;

    if (status != CORE_OK)
        return status;
    device->work_is_enqueued = false;
    if (device->work.member_count > 0) {
        group_work_before(&device->work);
        status = group_work_exchange(&device->work);
    }
    status = group_settle(group, status, poll_work, 0);
    if (device->has_nccl)
        atomic_flag_clear(&turn);
    return status;
}

static int run(struct group *group, struct group_window *window, uint32_t *flags, bool *out_done)
{
    bool is_ready = true;
    int status = arrive(group, window, flags);

    if (status != CORE_OK) {
        core_log(CORE_LOG_INFO, "staging a call through the host: %s", core_error_text());
        *flags |= GROUP_UNFIT;
    }
    if ((status = group_vote(group, flags)) != CORE_OK || *flags & GROUP_UNFIT)
        return status;
    if (*flags & (GROUP_NEW_OFFER | GROUP_UNPREPARED))
        status = prepare(group, *flags, &is_ready);
    if (status != CORE_OK || !is_ready)
        return status;
    *out_done = true;
    return launch(group, *flags & GROUP_THREADED);
}

int group_direct_run(struct group *group, const struct core_call *call,
                     const struct group_buffers *buffers, uint32_t *flags, bool *out_done)
{
    struct gpu_lane *lane = group->device->work.lane;
    struct group_window window = {group, call, buffers, lane, .span_bytes = call->bytes};

    gpu_lane_enter(lane);
    int status = run(group, &window, flags, out_done);
    bool all_give_up =
        status != CORE_OK || group->device->failures_in_a_row >= MAX_FAILURES_IN_A_ROW;

    if (status == CORE_OK && *out_done && window.area) {
        group_window_drain(&window);
        status = gpu_lane_wait(lane);
    }
    gpu_lane_leave(lane);
    if (all_give_up) {
        group_device_close(group);
        group->gpu.only_stages = true;
    }
    return status;
}
