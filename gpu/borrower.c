/* The side of gpu/ipc.h that maps other processes' allocations, and keeps the mappings. */
#include "gpu/ipc.h"

#include "core/settings.h"

#include <pthread.h>
#include <stdlib.h>

/* The driver shares memory in such units. */
#define UNIT_BYTES (2 * CORE_MIB)

struct gpu_ipc_mapping {
    uint64_t key;
    char *base;
    size_t bytes;
    unsigned holds;
    const void *context, *canary; /* of the lane that made it */
    uint64_t canary_id;
    struct gpu_ipc_mapping *next;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct gpu_ipc_mapping *mappings; /* the last used first */

/* A reset of the context takes its mappings with it. The lane is alive. */
static bool is_alive(const struct gpu_ipc_mapping *mapping, const struct gpu_lane *lane)
{
    return mapping->canary_id == lane->canary_id ||
           gpu_memory_id(mapping->canary) == mapping->canary_id;
}

static void drop(struct gpu_ipc_mapping **link, const struct gpu_lane *lane)
{
    struct gpu_ipc_mapping *mapping = *link;

    if (is_alive(mapping, lane))
        gpu_runtime->unmap(mapping->base);
    *link = mapping->next;
    free(mapping);
}

static struct gpu_ipc_mapping **find(uint64_t key, const struct gpu_lane *lane)
{
    struct gpu_ipc_mapping **link = &mappings;

    while (*link &&
           ((*link)->key != key || (*link)->context != lane->context || !is_alive(*link, lane)))
        link = &(*link)->next;
    return link;
}

static void let_go(struct gpu_ipc_borrower *borrower)
{
    for (int side = 0; side < GPU_IPC_SIDES; side++) {
        if (borrower->held[side])
            borrower->held[side]->holds--;
        borrower->held[side] = NULL;
    }
}

static void drop_changed(struct gpu_ipc_borrower *borrower, const struct gpu_lane *lane,
                         const uint64_t keys[GPU_IPC_SLOTS])
{
    for (int slot = 0; slot < GPU_IPC_SLOTS; slot++) {
        if (borrower->keys[slot] != 0 && borrower->keys[slot] != keys[slot]) {
            struct gpu_ipc_mapping **link = find(borrower->keys[slot], lane);

            if (*link && (*link)->holds == 0)
                drop(link, lane);
        }
        borrower->keys[slot] = keys[slot];
    }
}

/* Gives the list's end a new mapping. */
static int map(struct gpu_ipc_mapping **end, const struct gpu_lane *lane, uint64_t key,
               const struct gpu_ipc_buffer *buffer)
{
    struct gpu_ipc_mapping *mapping = malloc(sizeof *mapping);

    if (!mapping)
        return core_fail(CORE_ERR_MEMORY, "out of memory to map a GPU buffer");
    *mapping = (struct gpu_ipc_mapping){
        key, .bytes = core_round_up(buffer->allocation_bytes, UNIT_BYTES), .context = lane->context,
        .canary = lane->canary, .canary_id = lane->canary_id};

    int status = gpu_runtime->map(buffer->handle, &mapping->base);
    if (status == CORE_OK)
        *end = mapping;
    else
        free(mapping);
    return status;
}

static int hold_side(struct gpu_ipc_borrower *borrower, const struct gpu_lane *lane,
                     const struct gpu_ipc_offer *offer, int side, bool may_map)
{
    const struct gpu_ipc_buffer *buffer = &offer->buffers[side];

    borrower->pointers[side] = NULL;
    if (buffer->slot < 0)
        return CORE_OK;

    struct gpu_ipc_mapping **link = find(offer->keys[buffer->slot], lane);
    int status = *link     ? CORE_OK
                 : may_map ? map(link, lane, offer->keys[buffer->slot], buffer)
                           : CORE_ERR_STATE;
    struct gpu_ipc_mapping *mapping = *link;

    if (!mapping)
        return status;
    *link = mapping->next;
    mapping->next = mappings;
    mappings = mapping;
    mapping->holds++;
    borrower->held[side] = mapping;
    borrower->pointers[side] = mapping->base + buffer->offset_bytes;
    return CORE_OK;
}

static int hold(struct gpu_ipc_borrower *borrower, const struct gpu_lane *lane,
                const struct gpu_ipc_offer *offer, bool may_map)
{
    int status = CORE_OK;

    pthread_mutex_lock(&lock);
    let_go(borrower);
    if (may_map)
        drop_changed(borrower, lane, offer->keys);
    for (int side = 0; side < GPU_IPC_SIDES && status == CORE_OK; side++)
        status = hold_side(borrower, lane, offer, side, may_map);
    pthread_mutex_unlock(&lock);
    return status;
}

bool gpu_ipc_hold(struct gpu_ipc_borrower *borrower, const struct gpu_lane *lane,
                  const struct gpu_ipc_offer *offer)
{
    return hold(borrower, lane, offer, false) == CORE_OK;
}

int gpu_ipc_borrow(struct gpu_ipc_borrower *borrower, const struct gpu_lane *lane,
                   const struct gpu_ipc_offer *offer)
{
    return hold(borrower, lane, offer, true);
}

/* Keeps the last used that fit. */
static void trim(const struct gpu_lane *lane)
{
    size_t room_bytes = core_settings.ipc_max_bytes;

    for (struct gpu_ipc_mapping **link = &mappings; *link;) {
        struct gpu_ipc_mapping *mapping = *link;
        bool is_idle = mapping->context == lane->context && mapping->holds == 0;

        if (is_idle && mapping->bytes > room_bytes) {
            drop(link, lane);
        } else {
            room_bytes -= is_idle ? mapping->bytes : 0;
            link = &mapping->next;
        }
    }
}

void gpu_ipc_release(struct gpu_ipc_borrower *borrowers, int count, const struct gpu_lane *lane)
{
    pthread_mutex_lock(&lock);
    for (int i = 0; i < count; i++)
        let_go(&borrowers[i]);
    trim(lane);
    pthread_mutex_unlock(&lock);
}

void gpu_ipc_return_all(struct gpu_ipc_borrower *borrower, const struct gpu_lane *lane)
{
    pthread_mutex_lock(&lock);
    drop_changed(borrower, lane, (const uint64_t[GPU_IPC_SLOTS]){0});
    pthread_mutex_unlock(&lock);
}
