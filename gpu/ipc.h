/*
 * Lending device memory to another process on the same GPU. Mapping is dear, so the borrower keeps
 * its mappings. The lender numbers a few allocations as slots, and every offer lists what each slot
 * holds now; the borrower drops whatever differs. So a freed buffer is never touched again, and no
 * earlier offer needs to have arrived.
 */
#pragma once

#include "core/status.h"
#include "gpu/memory.h"

#define GPU_IPC_SLOTS 8

enum { GPU_IPC_SEND, GPU_IPC_RECV, GPU_IPC_SIDES };

/* Has no padding, so offers can be compared as bytes. */
struct gpu_ipc_offer {
    uint64_t ids[GPU_IPC_SLOTS]; /* 0 for an empty slot */
    struct gpu_ipc_buffer {
        int64_t slot; /* -1 if the call has no such buffer */
        uint64_t offset_bytes;
        char handle[64];
    } buffers[GPU_IPC_SIDES];
};

/* Starts as zeros, as does a borrower. */
struct gpu_ipc_lender {
    struct gpu_ipc_slot {
        struct gpu_memory memory;
        char handle[64];
        uint64_t last_use;
    } slots[GPU_IPC_SLOTS];
    uint64_t uses;
};

struct gpu_ipc_borrower {
    uint64_t ids[GPU_IPC_SLOTS];
    char *bases[GPU_IPC_SLOTS];
};

/* Whether the allocation may be lent: its kind allows it, and it is within PGSHIM_IPC_MAX. */
bool gpu_ipc_can_lend(const struct gpu_memory *memory);

/* Each pointer is NULL, or in memory that can be shared. */
int gpu_ipc_lend(struct gpu_ipc_lender *lender, const void *const pointers[GPU_IPC_SIDES],
                 struct gpu_ipc_offer *out_offer);

int gpu_ipc_borrow(struct gpu_ipc_borrower *borrower, const struct gpu_ipc_offer *offer,
                   char *out_pointers[GPU_IPC_SIDES]);

void gpu_ipc_return_all(struct gpu_ipc_borrower *borrower);
