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
    struct core_edge_list sends, recvs; /* if the call has edges; none is empty */
};

struct group_work {
    struct core_call call; /* the leader's; its blocks hold for every member */
    struct gpu_math math;  /* if the call reduces */
    struct gpu_lane *lane;
    struct nccl_comm *comm; /* between the GPUs; NULL if NCCL takes no part */
    int rank_count, gpu_count;
    int *gpus; /* of each rank, as ranks of `comm`, numbered in order of their leaders */
    int member_count;
    struct group_member members[GPU_KERNEL_BUFFERS]; /* in rank order */
    struct gpu_buffer scratch;
};

/* With the leader's buffers. A GPU must be able to do the reduction. */
void group_work_set_call(struct group_work *work, const struct core_call *call);

/* Gets the memory and the kernel that the steps need. */
bool group_work_is_prepared(const struct group_work *work);
int group_work_prepare(struct group_work *work);

void group_work_before(struct group_work *work);
int group_work_exchange(struct group_work *work);
/* Once the communicator is ready again. */
void group_work_after(struct group_work *work);

/* All the steps, for GPUs that one thread drives together. Returns once they are on the given
 * streams, or if that is NULL on the lanes'. */
int group_work_enqueue(struct group_work *works, int count, void *const *streams);
