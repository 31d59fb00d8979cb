/* The side of gpu/ipc.h that owns the allocations. */
#include "gpu/ipc.h"

#include "core/settings.h"

#include <string.h>

bool gpu_ipc_can_lend(const struct gpu_memory *memory)
{
    return memory->can_share && core_settings.ipc_max_bytes > 0;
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
        slot->key = core_mix(core_hash(0, slot->handle, sizeof slot->handle), slot->memory.id) | 1;
    }
    slot->last_use = lender->uses;
    out_buffer->slot = slot - lender->slots;
    out_buffer->offset_bytes = (uint64_t)(pointer - slot->memory.base);
    out_buffer->allocation_bytes = slot->memory.bytes;
    memcpy(out_buffer->handle, slot->handle, sizeof slot->handle);
    return CORE_OK;
}

/* A mapping keeps its memory in use after the lender has freed it. */
static void empty_freed_slots(struct gpu_ipc_lender *lender)
{
    for (struct gpu_ipc_slot *slot = lender->slots; slot < lender->slots + GPU_IPC_SLOTS; slot++)
        if (slot->memory.id != 0 && slot->last_use != lender->uses &&
            gpu_memory_id(slot->memory.base) != slot->memory.id)
            *slot = (struct gpu_ipc_slot){0};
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
    empty_freed_slots(lender);
    for (int slot = 0; slot < GPU_IPC_SLOTS; slot++)
        out_offer->keys[slot] = lender->slots[slot].key;
    return status;
}
