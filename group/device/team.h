/* Which ranks share a GPU, and how they all stay in step while GPUs work. */
#pragma once

#include "gpu/ipc.h"
#include "group/device/work.h"
#include "group/group.h"

/* What ranks tell each other. A vote gives each the union. */
enum group_flag {
    GROUP_HAS_DEVICE = 1 << 0, /* a buffer is on a GPU */
    GROUP_HAS_CUDA = 1 << 1,   /* the program works on a GPU */
    GROUP_UNFIT = 1 << 2,      /* the buffers rule out a GPU route */
    GROUP_NEW_OFFER = 1 << 3,  /* a leader has yet to hear of these buffers */
    GROUP_UNPREPARED = 1 << 4,
    GROUP_THREADED = 1 << 5, /* several threads of the process use NCCL */
    GROUP_PENDING = 1 << 6,
    GROUP_FAILED = 1 << 7,
    GROUP_WHOLE = 1 << 8, /* the host engine must get the call in one piece */
};

struct group_device {
    struct group_work work; /* has members on a GPU's leader alone */
    bool is_shared;         /* some GPU has several ranks */
    bool has_nccl;          /* the leaders have a communicator */
    bool work_is_enqueued;
    unsigned failures_in_a_row;
    /* Only where GPUs are shared: */
    struct gpu_buffer bounce; /* stands in for buffers that the leader cannot use */
    struct core_block *bounce_blocks;
    struct gpu_ipc_lender lender;
    struct gpu_ipc_offer offer;
    struct gpu_ipc_offer *offers; /* of each rank, as last swapped */
    struct gpu_ipc_borrower borrowers[GPU_KERNEL_BUFFERS];
};

/* All of these are collective. They use the host engine, or else the coordinator. */
int group_vote(struct group *group, uint32_t *flags);
int group_swap_offers(struct group *group);

/*
 * Polls until every rank is done, or any has failed, which then fails all. Ranks vote now and then
 * meanwhile, because a GPU that waits for a rank that has given up would wait for ever.
 */
int group_settle(struct group *group, int status,
                 int (*poll)(struct group_device *device, bool *out_done), double timeout_s);

/* Makes group->device, for the GPU that holds this rank's memory. Fails on all ranks or none. */
int group_device_open(struct group *group, const struct gpu_memory *memory);

/* Gives the leaders their communicator. Fails on all ranks or none. */
int group_device_connect(struct group *group);
