/* Which ranks share a GPU, and how they all stay in step while GPUs work. */
#pragma once

#include "gpu/ipc.h"
#include "group/device/work.h"
#include "group/group.h"

/* What ranks tell each other. A vote gives each the union. */
enum group_flag {
    /* The lowest bits are those of enum group_gpu_fact. */
    GROUP_HAS_DEVICE = 1 << 5, /* a buffer is on a GPU */
    GROUP_HAS_LARGE = 1 << 6,  /* a block is of PGSHIM_GPU_MIN or more */
    GROUP_UNFIT = 1 << 7,      /* the buffers rule out a GPU route */
    GROUP_NEW_OFFER = 1 << 8,  /* a leader has yet to hear of these buffers */
    GROUP_UNPREPARED = 1 << 9,
    GROUP_THREADED = 1 << 10, /* several threads of the process use NCCL */
    GROUP_PENDING = 1 << 11,
    GROUP_FAILED = 1 << 12,
    GROUP_WHOLE = 1 << 13, /* the host engine must get the call in one piece */
    GROUP_WAITS = 1 << 14, /* see group/device/muster.h */
};

struct group_device {
    struct group_work work; /* has members on a GPU's leader alone */
    bool is_shared;         /* some GPU has several ranks */
    bool has_nccl;          /* the leaders have a communicator */
    bool work_is_enqueued;
    unsigned failures_in_a_row;
    struct group_kinds *kinds; /* see group/device/backup.h */
    struct group_lists *lists; /* see group/device/edges.h */
    struct gpu_buffer bounce;  /* stands in for buffers that the leader cannot use */
    /* Only where GPUs are shared: */
    struct core_block *bounce_blocks;
    struct gpu_ipc_lender lender;
    struct gpu_ipc_offer offer;
    struct gpu_ipc_offer *offers; /* of each rank, as last swapped */
    struct gpu_ipc_borrower borrowers[GPU_KERNEL_BUFFERS];
};

/* From flags that all ranks have heard. A new fact ends the gaps between votes. */
void group_learn(struct group *group, uint32_t flags);

/* All of these are collective. They use the host engine, or else the coordinator. */
int group_vote(struct group *group, uint32_t *flags);
int group_swap_offers(struct group *group);
int group_run_edges(struct group *group, const struct core_call *call);

/* Whether that can be called. An engine that has one such call has all. */
static inline bool group_has_edges(const struct group *group)
{
    return group->engine &&
           (!group->options->has_stock || group->engine->ops->offers[CORE_ALLTOALLV].run);
}

/*
 * Polls until every rank is done, or any has failed, which then fails all. Ranks vote now and then
 * meanwhile, because a GPU that waits for a rank that has given up would wait for ever. It
 * fails after PGSHIM_NCCL_TIMEOUT, unless `work_is_enqueued` has been set by then.
 */
int group_settle(struct group *group, int status,
                 int (*poll)(struct group_device *device, bool *out_done));

/*
 * NCCL may deadlock if ranks launch on two communicators in different orders, so a process runs one
 * NCCL call at a time. Where threads compete, a call goes ahead only with the turn on all its
 * ranks. A failed call's work is aborted before the next has its turn.
 */
int group_turn_take(struct group *group, bool threaded);
void group_turn_give(struct group *group, int status);

/* Makes group->device, for the GPU that holds this rank's memory. Fails on all ranks or none. */
int group_device_open(struct group *group, const struct gpu_memory *memory);

/* Gives the leaders a communicator that has moved data. Fails on all ranks or none. */
int group_device_connect(struct group *group);

/* Local, inside the lane. On return this rank's GPU work has ended, done or not. */
void group_device_disconnect(struct group_device *device);
