/* The nccl and cuda-ipc routes, for a group whose GPUs are known. */
#pragma once

#include "group/device/team.h"
#include "group/device/window.h"

/* Equal on all ranks. */
enum group_outcome {
    GROUP_NOT_RUN, /* the buffers are untouched */
    GROUP_DONE,    /* or failed for good */
    GROUP_UNDONE,  /* NCCL has failed, but the input is as it was */
};

/* Collective, for ranks whose buffers fit; the others must vote GROUP_UNFIT instead. `flags` gets
 * that vote. */
int group_direct_run(struct group *group, const struct core_call *call,
                     const struct group_buffers *buffers, uint32_t *flags,
                     enum group_outcome *out_outcome);
