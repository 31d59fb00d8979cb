#include "nccl/ipc.h"

#include "core/settings.h"
#include "nccl/driver.h"

#include <string.h>

_Static_assert(sizeof(CUipcMemHandle) == sizeof((struct nccl_ipc_slot *)0)->handle, "handle size");

bool nccl_ipc_can_lend(const struct nccl_memory *memory)
{
    return memory->can_share && memory->bytes <= core_settings.ipc_max_bytes;
}

/* The slot that holds the allocation, or else the one longest unused. */
static struct nccl_ipc_slot *find_slot(struct nccl_ipc_lender *lender, uint64_t id)
{
    struct nccl_ipc_slot *oldest = lender->slots;

    for (struct nccl_ipc_slot *slot = oldest; slot < lender->slots + NCCL_IPC_SLOTS; slot++) {
        if (slot->memory.id == id)
            return slot;
        if (slot->last_use < oldest->last_use)
            oldest = slot;
    }
    return oldest;
}

static int lend_buffer(struct nccl_ipc_lender *lender, const char *pointer,
                       struct nccl_ipc_buffer *out_buffer)
{
    struct nccl_ipc_slot *slot = find_slot(lender, nccl_memory_id(pointer));
    CUipcMemHandle handle;

    if (slot->memory.id != nccl_memory_id(pointer)) {
        *slot = (struct nccl_ipc_slot){0};
        nccl_memory_find(pointer, &slot->memory);
        CUresult result = nccl_driver.cuIpcGetMemHandle(&handle, nccl_address(slot->memory.base));
        if (result != CUDA_SUCCESS) {
            slot->memory.id = 0;
            return nccl_driver_check(result, "share a GPU buffer with another process");
        }
        memcpy(slot->handle, &handle, sizeof handle);
    }
    slot->last_use = lender->uses;
    out_buffer->slot = slot - lender->slots;
    out_buffer->offset_bytes = (uint64_t)(pointer - slot->memory.base);
    memcpy(out_buffer->handle, slot->handle, sizeof slot->handle);
    return CORE_OK;
}

/* A mapping keeps its memory in use after the lender has freed it, so few may stay. */
static void empty_idle_slots(struct nccl_ipc_lender *lender)
{
    size_t kept_bytes = 0;

    for (struct nccl_ipc_slot *slot = lender->slots; slot < lender->slots + NCCL_IPC_SLOTS; slot++)
        if (slot->memory.id != 0 && slot->last_use != lender->uses) {
            if (kept_bytes + slot->memory.bytes <= core_settings.ipc_max_bytes &&
                nccl_memory_id(slot->memory.base) == slot->memory.id)
                kept_bytes += slot->memory.bytes;
            else
                *slot = (struct nccl_ipc_slot){0};
        }
}

int nccl_ipc_lend(struct nccl_ipc_lender *lender, const void *const pointers[NCCL_IPC_SIDES],
                  struct nccl_ipc_offer *out_offer)
{
    int status = CORE_OK;

    lender->uses++;
    for (int side = 0; side < NCCL_IPC_SIDES; side++) {
        out_offer->buffers[side] = (struct nccl_ipc_buffer){.slot = -1};
        if (pointers[side] && status == CORE_OK)
            status = lend_buffer(lender, pointers[side], &out_offer->buffers[side]);
    }
    empty_idle_slots(lender);
    for (int slot = 0; slot < NCCL_IPC_SLOTS; slot++)
        out_offer->ids[slot] = lender->slots[slot].memory.id;
    return status;
}

static void return_changed(struct nccl_ipc_borrower *borrower, const uint64_t *ids)
{
    for (int slot = 0; slot < NCCL_IPC_SLOTS; slot++)
        if (borrower->ids[slot] != 0 && borrower->ids[slot] != ids[slot]) {
            nccl_driver.cuIpcCloseMemHandle(nccl_address(borrower->bases[slot]));
            borrower->ids[slot] = 0;
        }
}

int nccl_ipc_borrow(struct nccl_ipc_borrower *borrower, const struct nccl_ipc_offer *offer,
                    char *out_pointers[NCCL_IPC_SIDES])
{
    return_changed(borrower, offer->ids);
    for (int side = 0; side < NCCL_IPC_SIDES; side++) {
        const struct nccl_ipc_buffer *buffer = &offer->buffers[side];
        CUipcMemHandle handle;
        CUdeviceptr base;

        out_pointers[side] = NULL;
        if (buffer->slot < 0)
            continue;
        if (borrower->ids[buffer->slot] == 0) {
            memcpy(&handle, buffer->handle, sizeof handle);
            CUresult result =
                nccl_driver.cuIpcOpenMemHandle(&base, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
            if (result != CUDA_SUCCESS)
                return nccl_driver_check(result, "map another rank's GPU buffer");
            borrower->ids[buffer->slot] = offer->ids[buffer->slot];
            borrower->bases[buffer->slot] = (char *)(uintptr_t)base;
        }
        out_pointers[side] = borrower->bases[buffer->slot] + buffer->offset_bytes;
    }
    return CORE_OK;
}

void nccl_ipc_return_all(struct nccl_ipc_borrower *borrower)
{
    return_changed(borrower, (const uint64_t[NCCL_IPC_SLOTS]){0});
}
