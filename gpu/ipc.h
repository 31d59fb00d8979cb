/*
 * Lending device memory to another process on the same GPU. Mapping takes several times as long as
 * a call, so the borrower keeps its mappings, up to PGSHIM_IPC_MAX in all. The lender numbers a few
 * allocations as slots, and every offer lists what each slot holds now; the borrower drops whatever
 * differs. So a freed buffer is never touched again, and no earlier offer needs to have arrived.
 */
#pragma once

#include "gpu/runtime.h"

#define GPU_IPC_SLOTS 8

enum { GPU_IPC_SEND, GPU_IPC_RECV, GPU_IPC_SIDES };

/* Has no padding, so offers can be compared as bytes. */
struct gpu_ipc_offer {
    uint64_t keys[GPU_IPC_SLOTS]; /* each names one allocation of one process; 0 if there is none */
    struct gpu_ipc_buffer {
        int64_t slot; /* -1 if the call has no such buffer */
        uint64_t offset_bytes, allocation_bytes;
        char handle[GPU_HANDLE_BYTES];
    } buffers[GPU_IPC_SIDES];
};

/* Starts as zeros, as does a borrower. */
struct gpu_ipc_lender {
    struct gpu_ipc_slot {
        struct gpu_memory memory;
        char handle[GPU_HANDLE_BYTES];
        uint64_t key, last_use;
    } slots[GPU_IPC_SLOTS];
    uint64_t uses;
};

bool gpu_ipc_can_lend(const struct gpu_memory *memory);

/* Each pointer is NULL, or in memory that can be shared. */
int gpu_ipc_lend(struct gpu_ipc_lender *lender, const void *const pointers[GPU_IPC_SIDES],
                 struct gpu_ipc_offer *out_offer);

/* What one group has of one lender. The mappings are the process's, and threads share them. Calls
 * with a lane need it entered. */
struct gpu_ipc_borrower {
    uint64_t keys[GPU_IPC_SLOTS];
    struct gpu_ipc_mapping *held[GPU_IPC_SIDES];
    char *pointers[GPU_IPC_SIDES]; /* to the offer's buffers, while they are held */
};

/* Holds the offer's buffers if they are mapped already, and says whether they all are. */
bool gpu_ipc_hold(struct gpu_ipc_borrower *borrower, const struct gpu_lane *lane,
                  const struct gpu_ipc_offer *offer);

/* Maps them too, if need be. */
int gpu_ipc_borrow(struct gpu_ipc_borrower *borrower, const struct gpu_lane *lane,
                   const struct gpu_ipc_offer *offer);

/* Ends the hold of these borrowers, and unmaps what may not stay. */
void gpu_ipc_release(struct gpu_ipc_borrower *borrowers, int count, const struct gpu_lane *lane);

void gpu_ipc_return_all(struct gpu_ipc_borrower *borrower, const struct gpu_lane *lane);
