/*
 * Room for the ring's next message. A writer whose readers are just behind waits a moment for its
 * own cells and buffers, which keeps them in the caches. Past that it takes more, up to a limit,
 * or spills if there is no more.
 */
#include "shm/ring.h"

static bool has_room_soon(struct shm_ring *ring, uint64_t needs_finished)
{
    unsigned patience = needs_finished == ring->overdue ? 0 : shm_patience();
    uint64_t least = ring->step - 1;

    if (ring->all_finished >= needs_finished)
        return true;
    for (int distance = 1; distance < ring->size; distance++) {
        const struct shm_region *peer = shm_region(ring, shm_peer(ring, distance));
        uint64_t finished;

        while ((finished = atomic_load_explicit(&peer->finished, memory_order_acquire)) <
               needs_finished) {
            if (patience-- == 0) {
                ring->overdue = needs_finished;
                return false;
            }
            core_wait_relax();
        }
        least = core_min(least, finished);
    }
    ring->all_finished = least;
    return true;
}

static struct shm_account *account_of(struct shm_ring *ring, enum shm_size size)
{
    return shm_kit_account(ring->kit, size, ring->lines, ring->key, ring->size);
}

/* NULL if there is none. An arena that serves one group has only its stock. */
static struct shm_loan *take_spare(struct shm_ring *ring, enum shm_size size)
{
    struct shm_shelf *shelf = &ring->kit->shelves[size];

    if (!shelf->spares)
        shm_kit_collect(ring->kit, size);
    if (!shelf->spares && ring->arena->sharing)
        (void)shm_kit_grow(ring->kit, size);

    struct shm_loan *loan = shelf->spares;
    if (loan)
        shelf->spares = loan->next;
    return loan;
}

static bool turn_to_page(struct shm_ring *ring, uint64_t lap_end)
{
    struct shm_region *mine = ring->mine;
    struct shm_account *account = account_of(ring, SHM_PAGE);
    struct shm_loan *loan = account ? take_spare(ring, SHM_PAGE) : NULL;

    if (!loan)
        return false;

    char *page = shm_account_lend(account, loan, lap_end);
    for (size_t lap = 0; lap < SHM_LAPS && mine->paged_until == 0; lap++)
        atomic_store_explicit(&mine->pages[lap], 0, memory_order_relaxed);
    atomic_store_explicit(&mine->pages[lap_end / SHM_CELLS % SHM_LAPS], (size_t)(page - ring->base),
                          memory_order_relaxed);
    atomic_store_explicit(&mine->paged_until, lap_end, memory_order_release);
    ring->cells = (struct shm_cell *)page;
    ring->writable_until = lap_end;
    return true;
}

bool shm_find_cells(struct shm_ring *ring, bool may_spill)
{
    uint64_t needs_finished = ring->step - SHM_CELLS, lap_end = ring->step | (SHM_CELLS - 1);

    if (!has_room_soon(ring, needs_finished)) {
        /* The lap that had this place among the pages. */
        if (!shm_ring_wait_for_room(ring, lap_end - (uint64_t)SHM_LAPS * SHM_CELLS))
            return false;
        if (turn_to_page(ring, lap_end))
            return true;
        if (may_spill && ring->arena->sharing) {
            ring->cells = ring->kit->spillway->cells;
            ring->writable_until = ring->step;
            return true;
        }
        if (!shm_ring_wait_for_room(ring, needs_finished))
            return false;
    }
    ring->cells = ring->mine->cells;
    ring->writable_until = ring->all_finished + SHM_CELLS;
    return true;
}

static bool wait_for_oldest(struct shm_ring *ring, const struct shm_account *account)
{
    return account->oldest->step <= ring->all_finished ||
           shm_ring_wait_for_room(ring, account->oldest->step);
}

char *shm_find_buffer(struct shm_ring *ring, enum shm_size size)
{
    struct shm_account *account = account_of(ring, size);

    if (!account) {
        shm_ring_fail(ring, core_fail(CORE_ERR_MEMORY, "out of memory for the shm engine"));
        return NULL;
    }

    bool is_at_limit =
        account->oldest && account->count >= (size == SHM_SLOT ? SHM_SLOTS : SHM_SMALL_LOANS);
    bool has_own =
        account->oldest &&
        (account->oldest->step <= ring->all_finished ||
         (!ring->kit->shelves[size].spares && has_room_soon(ring, account->oldest->step)));
    struct shm_loan *loan = is_at_limit || has_own ? NULL : take_spare(ring, size);

    if (loan)
        return shm_account_lend(account, loan, ring->step);
    if (!is_at_limit && !has_own && (ring->arena->sharing || !account->oldest))
        return ring->kit->spillway->payload;
    return wait_for_oldest(ring, account)
               ? shm_account_lend(account, shm_account_end_oldest(account), ring->step)
               : NULL;
}

char *shm_try_buffer(struct shm_ring *ring, enum shm_size size)
{
    struct shm_account *account = account_of(ring, size);
    size_t limit = size == SHM_SLOT
                       ? SHM_SLOTS
                       : SHM_SMALL_LOANS * core_min((size_t)ring->size - 1, SHM_SMALL_READERS);

    if (!account)
        return NULL;

    bool is_at_limit = account->count >= limit;
    if (account->oldest && account->oldest->step < ring->step &&
        (account->oldest->step <= ring->all_finished ||
         ((is_at_limit || !ring->kit->shelves[size].spares) &&
          has_room_soon(ring, account->oldest->step))))
        return shm_account_lend(account, shm_account_end_oldest(account), ring->step);

    struct shm_loan *loan = is_at_limit ? NULL : take_spare(ring, size);
    if (loan)
        return shm_account_lend(account, loan, ring->step);
    return !is_at_limit && size == SHM_SMALL && ring->arena->sharing ? ring->kit->spillway->payload
                                                                     : NULL;
}
