/* Adds RDMA to a job's group that already runs on the link over the program's MPI. */
#pragma once

#include "group/job.h"

/* This rank's team of leaders, for a link that needs no exchange; or no team. */
struct core_team group_leaders_of(const struct group *group);

/* Collective, for the group of all ranks. Sets the job's `has_card` and `fabric`, and fails unless
 * RDMA is taken. */
int group_connect_whole(struct group *group, struct group_job *job);

void group_rename_for_rdma(struct core_route *route);
