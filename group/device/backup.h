/*
 * NCCL may have to connect more for a new kind of call, and that can fail on one rank while others
 * have launched. Aborting them leaves rubbish in their results. So where the result overwrites the
 * input, the first call of each kind keeps a copy on the host, from which it can start again.
 */
#pragma once

#include "group/device/team.h"

struct group_backup {
    void *input;  /* NULL if a failure cannot harm it */
    size_t bytes; /* of that */
    void *copy;   /* NULL if there is none */
};

/* For the call of the device's work, on the program's buffers. */
int group_backup_make(struct group *group, struct group_backup *out_backup);

/* Once no GPU works on the call any more. Returns whether the input is as it was. */
bool group_backup_restore(const struct group_backup *backup, struct gpu_lane *lane);

void group_backup_end(struct group_device *device, struct group_backup *backup, bool has_run);
