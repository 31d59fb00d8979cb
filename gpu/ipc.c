#include "gpu/ipc.h"

#include "core/settings.h"
#include "gpu/runtime.h"

#include <string.h>

_Static_assert(GPU_HANDLE_BYTES == sizeof((struct gpu_ipc_slot *)0)->handle, "handle size");

bool gpu_ipc_can_lend(const struct gpu_memory *memory)
{
    return memory->can_share && memory->bytes <= core_settings.ipc_max_bytes;
}

/* The slot that holds the allocation, or else the one longest unused. */
static struct gpu_ipc_slot *find_slot(struct gpu_ipc_lender *lender, uint64_t id)
{
    struct gpu_ipc_slot *oldest = lender->slots;

    for (struct gpu_ipc_slot *slot = oldest; slot < lender->slots + GPU_IPC_SLOTS; slot++) {
        if (slot->memory.id == id)
            return slot;
        if (slot->last_use < oldest->last_use)
            oldest = slot;
    }
    return oldest;
}

static int lend_buffer(struct gpu_ipc_lender *lender, const char *pointer,
                       struct gpu_ipc_buffer *out_buffer)
{
    struct gpu_ipc_slot *slot = find_slot(lender, gpu_memory_id(pointer));

    if (slot->memory.id != gpu_memory_id(pointer)) {
        *slot = (struct gpu_ipc_slot){0};
        gpu_memory_find(pointer, &slot->memory);
        int status = gpu_runtime->share(slot->memory.base, slot->handle);
        if (status != CORE_OK) {
            slot->memory.id = 0;
            return status;
        }
    }
    slot->last_use = lender->uses;
    out_buffer->slot = slot - lender->slots;
    out_buffer->offset_bytes = (uint64_t)(pointer - slot->memory.base);
    memcpy(out_buffer->handle, slot->handle, sizeof slot->handle);
    return CORE_OK;
}

/* A mapping keeps its memory in use after the lender has freed it, so few may stay. */
static void empty_idle_slots(struct gpu_ipc_lender *lender)
{
    size_t kept_bytes = 0;

    for (struct gpu_ipc_slot *slot = lender->slots; slot < lender->slots + GPU_IPC_SLOTS; slot++)
        if (slot->memory.id != 0 && slot->last_use != lender->uses) {
            if (kept_bytes + slot->memory.bytes <= core_settings.ipc_max_bytes &&
                gpu_memory_id(slot->memory.base) == slot->memory.id)
                kept_bytes += slot->memory.bytes;
            else
                *slot = (struct gpu_ipc_slot){0};
        }
}

int gpu_ipc_lend(struct gpu_ipc_lender *lender, const void *const pointers[GPU_IPC_SIDES],
                 struct gpu_ipc_offer *out_offer)
{
    int status = CORE_OK;

    lender->uses++;
    for (int side = 0; side < GPU_IPC_SIDES; side++) {
        out_offer->buffers[side] = (struct gpu_ipc_buffer){.slot = -1};
        if (pointers[side] && status == CORE_OK)
            status = lend_buffer(lender, pointers[side], &out_offer->buffers[side]);
    }
    empty_idle_slots(lender);
    for (int slot = 0; slot < GPU_IPC_SLOTS; slot++)
        out_offer->ids[slot] = lender->slots[slot].memory.id;
    return status;
}

static void return_changed(struct gpu_ipc_borrower *borrower, const uint64_t *ids)
{
    for (int slot = 0; slot < GPU_IPC_SLOTS; slot++)
        if (borrower->ids[slot] != 0 && borrower->ids[slot] != ids[slot]) {
            gpu_runtime->unmap(borrower->bases[slot]);
            borrower->ids[slot] = 0;
        }
}

int gpu_ipc_borrow(struct gpu_ipc_borrower *borrower, const struct gpu_ipc_offer *offer,
                   char *out_pointers[GPU_IPC_SIDES])
{
    return_changed(borrower, offer->ids);
    for (int side = 0; side < GPU_IPC_SIDES; side++) {
        const struct gpu_ipc_buffer *buffer = &offer->buffers[side];

        out_pointers[side] = NULL;
        if (buffer->slot < 0)
            continue;
        if (borrower->ids[buffer->slot] == 0) {
            int status = gpu_runtime->map(buffer->handle, &borrower->bases[buffer->slot]);

            if (status != CORE_OK)
                return status;
            borrower->ids[buffer->slot] = offer->ids[buffer->slot];
        }
        out_pointers[side] = borrower->bases[buffer->slot] + buffer->offset_bytes;
    }
    return CORE_OK;
}

void gpu_ipc_return_all(struct gpu_ipc_borrower *borrower)
{
    return_changed(borrower, (const uint64_t[GPU_IPC_SLOTS]){0});
}
