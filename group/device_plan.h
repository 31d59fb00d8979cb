/*
 * One GPU's part of a collective, which the lowest of its ranks does for all of them: local work,
 * a batch of NCCL steps with the other GPUs, and local work again. All of it is only enqueued.
 */
#pragma once

#include "core/call.h"
#include "nccl/comm.h"

struct group_member {
    int rank;
    const char *send;
    char *recv;
};

struct group_plan {
    struct core_call call; /* the leader's; its blocks hold for every member */
    struct nccl_math math; /* if the call reduces */
    struct nccl_lane *lane;
    struct nccl_comm *comm; /* between the GPUs; NULL if NCCL takes no part */
    int rank_count, gpu_count;
    int *gpus; /* of each rank, as ranks of `comm`, numbered in order of their leaders */
    int member_count;
    struct group_member members[NCCL_KERNEL_BUFFERS]; /* in rank order */
    struct nccl_buffer scratch;
};

/* With the leader's buffers. A GPU must be able to do the reduction. */
void group_plan_set_call(struct group_plan *plan, const struct core_call *call);

/* Gets the memory and the kernel that the steps need. */
bool group_plan_is_prepared(const struct group_plan *plan);
int group_plan_prepare(struct group_plan *plan);

void group_plan_before(struct group_plan *plan);
int group_plan_exchange(struct group_plan *plan);
/* Once the communicator is ready again. */
void group_plan_after(struct group_plan *plan);

/* All the steps, for GPUs that one thread drives together. Returns once they are on the given
 * streams, or if that is NULL on the lanes'. */
int group_plan_enqueue(struct group_plan *plans, int count, void *const *streams);
