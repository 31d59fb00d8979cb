/*
 * Lending device memory to another process on the same GPU. Mapping is dear, so the borrower keeps
 * its mappings. The lender numbers a few allocations as slots, and every offer lists what each slot
 * holds now; the borrower drops whatever differs. So a freed buffer is never touched again, and no
 * earlier offer needs to have arrived.
 */
#pragma once

#include "core/status.h"
#include "nccl/memory.h"

#define NCCL_IPC_SLOTS 8

enum { NCCL_IPC_SEND, NCCL_IPC_RECV, NCCL_IPC_SIDES };

/* Has no padding, so offers can be compared as bytes. */
struct nccl_ipc_offer {
    uint64_t ids[NCCL_IPC_SLOTS]; /* 0 for an empty slot */
    struct nccl_ipc_buffer {
        int64_t slot; /* -1 if the call has no such buffer */
        uint64_t offset_bytes;
        char handle[64];
    } buffers[NCCL_IPC_SIDES];
};

/* Starts as zeros, as does a borrower. */
struct nccl_ipc_lender {
    struct nccl_ipc_slot {
        struct nccl_memory memory;
        char handle[64];
        uint64_t last_use;
    } slots[NCCL_IPC_SLOTS];
    uint64_t uses;
};

struct nccl_ipc_borrower {
    uint64_t ids[NCCL_IPC_SLOTS];
    char *bases[NCCL_IPC_SLOTS];
};

/* Whether the allocation may be lent: its kind allows it, and it is within PGSHIM_IPC_MAX. */
bool nccl_ipc_can_lend(const struct nccl_memory *memory);

/* Each pointer is NULL, or in memory that can be shared. */
int nccl_ipc_lend(struct nccl_ipc_lender *lender, const void *const pointers[NCCL_IPC_SIDES],
                  struct nccl_ipc_offer *out_offer);

int nccl_ipc_borrow(struct nccl_ipc_borrower *borrower, const struct nccl_ipc_offer *offer,
                    char *out_pointers[NCCL_IPC_SIDES]);

void nccl_ipc_return_all(struct nccl_ipc_borrower *borrower);
