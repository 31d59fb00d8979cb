/* The nccl and cuda-ipc routes, for a group whose GPUs are known. */
#pragma once

#include "group/device/team.h"
#include "group/device/window.h"

/*
 * Collective, for ranks whose buffers fit; the others must vote GROUP_UNFIT instead. `flags` gets
 * that vote. A success without `out_done` means that all ranks have left their buffers untouched.
 */
int group_direct_run(struct group *group, const struct core_call *call,
                     const struct group_buffers *buffers, uint32_t *flags, bool *out_done);
