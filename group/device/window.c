#include "group/device/window.h"

#include "gpu/kernel.h"

#include <stdlib.h>
#include <string.h>

/* One is being filled, one is with the host engine, and one is being drained. */
enum { SLOTS = 3 };

/* A type whose pieces fill neighbouring allocations is dense. A mapped range has no such bounds. */
static bool runs_over(bool is_device, const struct gpu_memory *memory, const char *data,
                      size_t bytes)
{
    return is_device && memory->context && !gpu_memory_holds(memory, (uintptr_t)data, bytes);
}

/* `recv` itself may lie outside any allocation, and each block in another. */
static void find_displaced(const struct core_call *call, struct group_buffers *buffers)
{
    uintptr_t host_page = 0;
    size_t left_bytes = call->bytes;

    for (const struct core_block *block = call->blocks; left_bytes > 0; block++) {
        const char *data = (const char *)call->recv + block->offset_bytes;
        bool is_first = left_bytes == call->bytes;

        if (block->bytes == 0)
            continue;
        left_bytes -= block->bytes;
        if (!buffers->recv_is_device) {
            buffers->recv = data;
            buffers->recv_is_device = (uintptr_t)data / GPU_PAGE_BYTES != host_page &&
                                      gpu_memory_find(data, &buffers->recv_memory);
            buffers->is_scattered = buffers->recv_is_device && !is_first;
            host_page = ((uintptr_t)data + block->bytes - 1) / GPU_PAGE_BYTES;
        }
        if (buffers->recv_is_device)
            buffers->is_scattered |= !gpu_memory_holds(&buffers->recv_memory, (uintptr_t)data, 1) ||
                                     runs_over(true, &buffers->recv_memory, data, block->bytes);
    }
}

void group_buffers_find(const struct core_call *call, int rank, struct group_buffers *out_buffers)
{
    bool has_share = !call->blocks || call->blocks[rank].bytes > 0;
    bool gathers = core_coll_gathers(call->coll), scatters = core_coll_scatters(call->coll);
    size_t share_bytes = gathers || scatters ? core_call_block(call, rank).bytes : 0;
    const char *send = call->send, *recv = call->recv;

    if (gathers && !has_share)
        send = NULL;
    if ((scatters && !has_share) || (core_coll_is_to_root(call->coll) && rank != call->root))
        recv = NULL;
    out_buffers->send = send;
    out_buffers->recv = recv;
    out_buffers->recv_is_device = out_buffers->is_scattered = false;
    if (core_coll_is_displaced(call->coll) && call->blocks) {
        find_displaced(call, out_buffers);
    } else {
        out_buffers->recv_is_device = gpu_memory_find(recv, &out_buffers->recv_memory);
        out_buffers->is_scattered =
            runs_over(out_buffers->recv_is_device, &out_buffers->recv_memory, recv,
                      scatters ? share_bytes : call->bytes);
    }

    bool is_same = send == out_buffers->recv;
    if (is_same && out_buffers->recv_is_device)
        out_buffers->send_memory = out_buffers->recv_memory;
    out_buffers->send_is_device =
        is_same ? out_buffers->recv_is_device : gpu_memory_find(send, &out_buffers->send_memory);
    out_buffers->is_scattered |= runs_over(out_buffers->send_is_device, &out_buffers->send_memory,
                                           send, gathers ? share_bytes : call->bytes);
}

static bool side_fits(const void *pointer, bool is_device, const struct gpu_memory *memory,
                      const struct gpu_lane *lane, size_t element_bytes)
{
    return !pointer || (is_device && (uintptr_t)pointer % element_bytes == 0 &&
                        (!lane || gpu_lane_serves(lane, memory)));
}

bool group_buffers_fit(const struct group_buffers *buffers, const struct core_call *call,
                       const struct gpu_lane *lane)
{
    struct gpu_math math = {.element_bytes = 1};

    return group_buffers_device(buffers) && !buffers->is_scattered &&
           (!call->reduction || gpu_math_find(call->reduction, &math)) &&
           side_fits(buffers->send, buffers->send_is_device, &buffers->send_memory, lane,
                     math.element_bytes) &&
           side_fits(buffers->recv, buffers->recv_is_device, &buffers->recv_memory, lane,
                     math.element_bytes) &&
           (!lane || gpu_lane_is_alive(lane));
}

static int block_count(const struct group_window *window)
{
    return core_coll_has_blocks(window->call->coll) ? window->group->size : 1;
}

/* The window's part of a block of the caller's buffer. */
static struct core_block slice(const struct group_window *window, int index)
{
    const struct core_call *call = window->call;
    struct core_block block = core_coll_has_blocks(call->coll)
                                  ? core_call_block(call, index)
                                  : (struct core_block){0, call->bytes};

    return (struct core_block){block.offset_bytes + (ptrdiff_t)window->start_bytes,
                               core_piece(block.bytes, window->start_bytes, window->span_bytes)};
}

static size_t window_bytes(const struct group_window *window)
{
    size_t bytes = 0;

    for (int index = 0; index < block_count(window); index++)
        bytes += slice(window, index).bytes;
    return bytes;
}

struct core_call group_window_call(const struct group_window *window, struct core_block *blocks)
{
    struct core_call call = *window->call;

    call.send = call.recv = window->area;
    call.bytes = 0;
    for (int index = 0; index < block_count(window); index++) {
        size_t bytes = slice(window, index).bytes;

        if (call.blocks)
            blocks[index] = (struct core_block){(ptrdiff_t)call.bytes, bytes};
        else if (core_coll_has_blocks(call.coll))
            call.block_bytes = bytes;
        if (core_coll_gathers(call.coll) && index == window->group->rank)
            call.send = window->area + call.bytes;
        call.bytes += bytes;
    }
    if (call.blocks)
        call.blocks = blocks;
    return call;
}

/* A GPU's copy must stay within an allocation. */
static void copy_scattered(struct gpu_lane *lane, bool inward, char *to, const char *from,
                           size_t bytes)
{
    for (size_t done = 0, now; done < bytes; done += now) {
        const char *theirs = (inward ? from : to) + done;
        struct gpu_memory memory;

        now = bytes - done;
        if (gpu_memory_find(theirs, &memory)) {
            now = core_min(now, memory.bytes - (size_t)(theirs - memory.base));
            gpu_lane_copy(lane, to + done, from + done, now);
        } else {
            memcpy(to + done, from + done, now);
        }
    }
}

static void copy(const struct group_window *window, bool inward, char *ours,
                 struct core_block theirs)
{
    const struct group_buffers *buffers = window->buffers;

    if (theirs.bytes == 0)
        return;
    char *to = inward ? ours : (char *)window->call->recv + theirs.offset_bytes;
    const char *from = inward ? (const char *)window->call->send + theirs.offset_bytes : ours;

    if (buffers->is_scattered)
        copy_scattered(window->lane, inward, to, from, theirs.bytes);
    else if (inward ? buffers->send_is_device : buffers->recv_is_device)
        gpu_lane_copy(window->lane, to, from, theirs.bytes);
    else
        memcpy(to, from, theirs.bytes);
}

/* Joins slices that touch, as all do in a window that spans a dense call. */
static void copy_all(const struct group_window *window, bool inward)
{
    struct core_block run = {0};
    char *ours = window->area;

    for (int index = 0; index < block_count(window); index++) {
        struct core_block next = slice(window, index);

        if (next.offset_bytes == run.offset_bytes + (ptrdiff_t)run.bytes &&
            !window->buffers->is_scattered) {
            run.bytes += next.bytes;
        } else if (next.bytes > 0) {
            copy(window, inward, ours, run);
            ours += run.bytes;
            run = next;
        }
    }
    copy(window, inward, ours, run);
}

/* This rank's slice, in a buffer that holds its block alone. */
static struct core_block own_slice(const struct group_window *window)
{
    return (struct core_block){(ptrdiff_t)window->start_bytes,
                               slice(window, window->group->rank).bytes};
}

void group_window_fill(const struct group_window *window)
{
    const struct core_call *call = window->call;

    if (core_coll_gathers(call->coll)) {
        char *ours = window->area;

        for (int index = 0; index < window->group->rank; index++)
            ours += slice(window, index).bytes;
        copy(window, true, ours, own_slice(window));
    } else if (core_call_sends(call, window->group->rank)) {
        copy_all(window, true);
    }
}

/* An in-place Reduce_scatter overwrites only input that this window or an earlier one has read. */
void group_window_drain(const struct group_window *window)
{
    const struct core_call *call = window->call;

    if (core_coll_scatters(call->coll))
        copy(window, false, window->area, own_slice(window));
    else if (core_call_receives(call, window->group->rank))
        copy_all(window, false);
}

static size_t pipeline_span_bytes(const struct group_window *window)
{
    const struct core_reduction *reduction = window->call->reduction;
    size_t parts = core_min((size_t)block_count(window), 8);

    return core_round_up(core_settings.gpu_chunk_bytes / parts,
                         reduction ? reduction->element_bytes : 1);
}

static int wait_for_copies(const struct group_window *window)
{
    return window->lane ? gpu_lane_wait(window->lane) : CORE_OK;
}

/* While the host engine runs one window, the GPU drains the last and fills the next. */
static int run_windows(struct group *group, struct group_window now, size_t slot_bytes,
                       struct core_block *blocks)
{
    struct group_window last = {0};
    char *slots = now.area;
    int status;

    group_window_fill(&now);
    for (size_t index = 1;; index++) {
        struct group_window next = now;
        struct core_call call = group_window_call(&now, blocks);

        next.start_bytes += now.span_bytes;
        next.area = slots + index % SLOTS * slot_bytes;
        if ((status = wait_for_copies(&now)) != CORE_OK)
            return status;
        if (last.area)
            group_window_drain(&last);
        bool is_last = window_bytes(&next) == 0;
        if (!is_last)
            group_window_fill(&next);
        status = group_run(group, &call);
        if (status != CORE_OK || is_last)
            break;
        last = now;
        now = next;
    }
    /* What lies past the data of a Bcast's shorter root keeps its value. */
    if (status == CORE_OK || status == CORE_ERR_TRUNCATED) {
        now.span_bytes -= group_unfilled_bytes(group, now.call);
        group_window_drain(&now);
    }

    int copied = wait_for_copies(&now);
    return status != CORE_OK ? status : copied;
}

static int stage(struct group *group, struct group_window *window)
{
    size_t first_bytes = window_bytes(window), slot_bytes = core_round_up(first_bytes, 64);
    size_t area_bytes = first_bytes < window->call->bytes ? SLOTS * slot_bytes : slot_bytes;
    size_t list_bytes = window->call->blocks ? (size_t)group->size * sizeof(struct core_block) : 0;
    char *own_area = NULL;
    int status;

    if (window->lane) {
        if ((status = gpu_stream_wait(NULL)) != CORE_OK ||
            (status = gpu_lane_staging(window->lane, area_bytes + list_bytes, &window->area)))
            return status;
    } else if (!(window->area = own_area = malloc(core_max(area_bytes + list_bytes, 1)))) {
        return core_fail(CORE_ERR_MEMORY, "out of memory for %zu bytes of staging", area_bytes);
    }
    status = run_windows(group, *window, slot_bytes, (void *)(window->area + area_bytes));
    free(own_area);
    return status;
}

int group_stage(struct group *group, const struct core_call *call,
                const struct group_buffers *buffers, bool pipelined)
{
    const struct gpu_memory *memory = group_buffers_device(buffers);
    struct group_window window = {group, call, buffers, .span_bytes = call->bytes};
    int status;

    if (pipelined)
        window.span_bytes = pipeline_span_bytes(&window);
    if (!memory)
        return stage(group, &window);
    if ((status = gpu_lane_take(memory, &window.lane)) != CORE_OK)
        return status;
    gpu_lane_enter(window.lane);
    status = stage(group, &window);
    gpu_lane_leave(window.lane);
    gpu_lane_give_back(window.lane);
    return status;
}
