#include "group/device/backup.h"

#include <stdlib.h>

/* NCCL chooses its algorithm by these. A word has a bit for each power of two of the size. */
struct group_kinds {
    uint64_t have_run[CORE_COLL_COUNT][CORE_DOUBLE + 1][GPU_OP_COUNT];
};

static uint64_t *word_of(const struct group_device *device)
{
    const struct group_work *work = &device->work;
    struct gpu_math math = work->call.reduction ? work->math : (struct gpu_math){0};

    return &device->kinds->have_run[work->call.coll][math.type][math.op];
}

static uint64_t bit_of(const struct core_call *call)
{
    return (uint64_t)1 << __builtin_clzll(call->bytes | 1);
}

/* 0 if the call is not in place. A Bcast's root only reads. */
static size_t endangered_bytes(const struct core_call *call, int rank)
{
    if (core_coll_gathers(call->coll)) {
        struct core_block own = core_call_block(call, rank);

        return (uintptr_t)call->send == (uintptr_t)call->recv + (uintptr_t)own.offset_bytes
                   ? own.bytes
                   : 0;
    }
    return call->send == call->recv && !core_coll_is_from_root(call->coll) ? call->bytes : 0;
}

int group_backup_make(struct group *group, struct group_backup *out_backup)
{
    struct group_device *device = group->device;
    const struct core_call *call = &device->work.call;
    size_t bytes = endangered_bytes(call, group->rank);

    *out_backup = (struct group_backup){bytes > 0 ? (void *)call->send : NULL, bytes, NULL};
    if (bytes == 0)
        return CORE_OK;
    if (!device->kinds)
        device->kinds = calloc(1, sizeof *device->kinds);
    /* Without the memory, a failure of NCCL is an error. */
    if (!device->kinds || *word_of(device) & bit_of(call) || !(out_backup->copy = malloc(bytes)))
        return CORE_OK;
    gpu_lane_copy(device->work.lane, out_backup->copy, call->send, bytes);
    return gpu_lane_wait(device->work.lane);
}

bool group_backup_restore(const struct group_backup *backup, struct gpu_lane *lane)
{
    if (!backup->copy)
        return !backup->input;
    gpu_lane_copy(lane, backup->input, backup->copy, backup->bytes);
    return gpu_lane_wait(lane) == CORE_OK;
}

void group_backup_end(struct group_device *device, struct group_backup *backup, bool has_run)
{
    if (has_run && backup->copy)
        *word_of(device) |= bit_of(&device->work.call);
    free(backup->copy);
}
