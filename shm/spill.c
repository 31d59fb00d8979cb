/*
 * When the arena has no buffer for a payload, the courier carries it, and the cell says so. That is
 * the writer's choice alone, and changes no step and no result. So no group depends on buffers that
 * another holds. A group's spilt payloads arrive in order, and each reader takes all that are its.
 */
#include "core/log.h"
#include "shm/exchange.h"

#include <stdlib.h>

static int tag_of(const struct shm_ring *ring)
{
    return (int)((size_t)((const char *)ring->lines - ring->base) / SHM_MIN_LINES_BYTES);
}

static int job_rank_of(const struct shm_ring *ring, int peer)
{
    return ring->arena->job_ranks[ring->peers[peer].arena_rank];
}

static bool fail_for_memory(struct shm_ring *ring)
{
    return shm_ring_fail(ring, core_fail(CORE_ERR_MEMORY, "out of memory for a shm message"));
}

static bool reads(const struct shm_ring *ring, int readers, int peer)
{
    if (readers < SHM_EVERYONE)
        return shm_tree_hears(ring->tree, SHM_LEVEL(readers), peer, ring->rank);
    return readers == SHM_EVERYONE || readers == peer;
}

bool shm_spill(struct shm_ring *ring, int readers, const void *data, size_t bytes)
{
    const struct shm_sharing *sharing = ring->arena->sharing;

    if (!sharing)
        return fail_for_memory(ring);

    static atomic_flag has_told = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&has_told))
        core_log(CORE_LOG_INFO, "shared memory is full, so MPI carries some of its messages; raise "
                                "PGSHIM_SHM_MAX, or make room in /dev/shm");
    ring->has_spilt = true;
    for (int distance = 1; bytes > 0 && distance < ring->size; distance++) {
        int peer = shm_peer(ring, distance);

        if (!reads(ring, readers, peer))
            continue;
        ring->lines->spilt_count++;

        int status = sharing->send(job_rank_of(ring, peer), tag_of(ring), data, bytes);
        if (status != CORE_OK)
            return shm_ring_fail(ring, status);
    }
    return true;
}

bool shm_unspill(struct shm_ring *ring, int peer, void *out, size_t bytes)
{
    if (bytes == 0)
        return true;

    int status = ring->arena->sharing->receive(job_rank_of(ring, peer), tag_of(ring), out, bytes);
    ring->lines->spilt_count -= status == CORE_OK;
    return status == CORE_OK || shm_ring_fail(ring, status);
}

const char *shm_unspill_step(struct shm_ring *ring, const struct shm_cell *cell, uint64_t number,
                             int peer)
{
    struct shm_peer *from = &ring->peers[peer];

    ring->has_spilt = true;
    if (!from->inbox && !(from->inbox = malloc(SHM_SLOT_BYTES))) {
        fail_for_memory(ring);
        return NULL;
    }
    if (from->inbox_step != number &&
        !shm_unspill(ring, peer, from->inbox, cell->parcel.spilt_bytes))
        return NULL;
    from->inbox_step = number;
    return from->inbox;
}

void shm_free_inboxes(struct shm_ring *ring)
{
    ring->has_spilt = false;
    for (int peer = 0; peer < ring->size; peer++) {
        free(ring->peers[peer].inbox);
        ring->peers[peer].inbox = NULL;
    }
}

/* As in stock MPI, a call does not end while its messages need their sender. */
int shm_end_spilling(struct shm_ring *ring, int status)
{
    shm_free_inboxes(ring);
    if (ring->status == CORE_OK && shm_ring_wait_for_courier(ring))
        return status;
    ring->arena->sharing->give_up();
    return ring->status;
}

char *shm_new_box(struct shm_ring *ring, int peer)
{
    if (!(ring->boxes[peer] = shm_kit_new_box(ring->kit, ring->box_bytes)))
        fail_for_memory(ring);
    return ring->boxes[peer];
}

bool shm_spill_box(struct shm_ring *ring, int peer, char *box, size_t bytes)
{
    struct shm_cell *cell = shm_cell_to(ring, peer);
    bool has_sent = shm_spill(ring, peer, box, bytes);

    cell->parcel = (struct shm_parcel){.spilt_bytes = bytes};
    shm_kit_drop_box(ring->kit, box, ring->box_bytes);
    return has_sent;
}

/* This rank still has a box only if the two have differed in length. */
char *shm_take_odd_box(struct shm_ring *ring, const struct shm_cell *cell, int peer)
{
    if (ring->boxes[peer])
        shm_kit_drop_box(ring->kit, ring->boxes[peer], ring->box_bytes);
    if (cell->parcel.offset_bytes != 0)
        return ring->boxes[peer] = ring->base + cell->parcel.offset_bytes;

    char *box = shm_new_box(ring, peer);
    return box && shm_unspill(ring, peer, box, cell->parcel.spilt_bytes) ? box : NULL;
}
