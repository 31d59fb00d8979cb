/*
 * When the arena has no buffer for a payload, the courier carries it, and the cell says so. It also
 * carries a cell for which there is no page, and `spilt_until` says so. That is the writer's choice
 * alone, and changes no step and no result. So no group depends on buffers that another holds. What
 * a group spills arrives in order, and each reader takes all that is for it.
 */
#include "core/log.h"
#include "shm/exchange.h"

#include <stdlib.h>

struct shm_inbox {
    struct shm_cell cell;
    char payload[SHM_SLOT_BYTES];
    uint64_t payload_step;
};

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
    if (readers >= SHM_UP_TO(0))
        return peer > ring->rank && SHM_UP_TO(peer) <= readers;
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

        int status = sharing->send(job_rank_of(ring, peer), tag_of(ring),
                                   core_ledger_order(&ring->ledger), data, bytes);
        if (status != CORE_OK)
            return shm_ring_fail(ring, status);
    }
    return true;
}

bool shm_unspill(struct shm_ring *ring, int peer, void *out, size_t bytes)
{
    if (bytes == 0)
        return true;

    int status = ring->arena->sharing->receive(job_rank_of(ring, peer), tag_of(ring),
                                               core_ledger_order(&ring->ledger), out, bytes);
    ring->lines->spilt_count -= status == CORE_OK;
    return status == CORE_OK || shm_ring_fail(ring, status);
}

bool shm_publish_spilt(struct shm_ring *ring, const struct shm_step *step, int readers,
                       const char *payload, size_t bytes)
{
    const struct shm_spillway *spillway = ring->kit->spillway;
    struct shm_cell *cell = shm_own_cell(ring, step);
    bool has_parcel = step->bytes > SHM_CELL_PAYLOAD_BYTES;

    if (has_parcel) {
        cell->parcel.offset_bytes =
            payload == spillway->payload ? 0 : (size_t)(payload - ring->base);
        cell->parcel.spilt_bytes = bytes;
    }
    shm_seal(ring, cell, step->number, has_parcel);
    if (ring->cells == spillway->cells) {
        if (!shm_spill(ring, readers, cell, sizeof *cell))
            return false;
        atomic_store_explicit(&ring->mine->spilt_until, step->number, memory_order_release);
    }
    return payload != spillway->payload || shm_spill(ring, readers, payload, bytes);
}

static struct shm_inbox *inbox_of(struct shm_ring *ring, int peer)
{
    struct shm_inbox **inbox = &ring->peers[peer].inbox;

    if (*inbox)
        return *inbox;
    if (!(*inbox = aligned_alloc(_Alignof(struct shm_inbox), sizeof **inbox))) {
        fail_for_memory(ring);
        return NULL;
    }
    ring->has_spilt = true;
    (*inbox)->cell.flag = (*inbox)->payload_step = 0;
    return *inbox;
}

/* A peer that disagrees may have spilt nothing for this rank, or another step's cell. */
const struct shm_cell *shm_unspill_cell(struct shm_ring *ring, uint64_t number, int peer)
{
    struct shm_inbox *inbox = inbox_of(ring, peer);

    if (!inbox)
        return NULL;
    if (shm_flag_is(&inbox->cell.flag, number))
        return &inbox->cell;

    int status = core_ledger_compare(&ring->ledger, &shm_region(ring, peer)->history);
    if (status == CORE_OK && !shm_unspill(ring, peer, &inbox->cell, sizeof inbox->cell))
        return NULL;
    if (shm_flag_is(&inbox->cell.flag, number))
        return &inbox->cell;
    shm_ring_blame(ring, peer);
    return NULL;
}

const char *shm_unspill_step(struct shm_ring *ring, const struct shm_cell *cell, uint64_t number,
                             int peer)
{
    struct shm_inbox *inbox = inbox_of(ring, peer);

    if (!inbox || (inbox->payload_step != number &&
                   !shm_unspill(ring, peer, inbox->payload, cell->parcel.spilt_bytes)))
        return NULL;
    inbox->payload_step = number;
    return inbox->payload;
}

/* A peer that has gone on to later calls is no suspect here: it may be another that is late. */
static bool wait_for_courier(struct shm_ring *ring)
{
    struct core_wait wait = core_wait_for(-1);

    for (int turn = 0; !ring->arena->sharing->has_sent_all(); turn = (turn + 1) % ring->size) {
        const struct core_history *theirs = &shm_region(ring, turn)->history;
        int status = core_wait_step(&wait);

        if (status == CORE_OK && wait.since_ns != 0 &&
            (status = core_history_failure(theirs)) == CORE_OK)
            status = core_ledger_compare(&ring->ledger, theirs);
        if (status != CORE_OK)
            return shm_ring_fail(ring, status);
    }
    return true;
}

/* As in stock MPI, a call does not end while its messages need their sender. */
int shm_end_spilling(struct shm_ring *ring, int status)
{
    ring->has_spilt = false;
    for (int peer = 0; peer < ring->size; peer++) {
        free(ring->peers[peer].inbox);
        ring->peers[peer].inbox = NULL;
    }
    if (ring->status == CORE_OK && wait_for_courier(ring))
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

    cell->parcel.offset_bytes = 0;
    cell->parcel.spilt_bytes = bytes;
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
