#include "shm/kit.h"

#include <stdlib.h>

static const struct {
    size_t bytes;
    unsigned stock, most_spares;
} sizes[SHM_SIZE_COUNT] = {
    /* A peer may keep a pointer to a page, and must never find another rank's cells there. */
    [SHM_PAGE] = {SHM_CELLS * sizeof(struct shm_cell), 9, UINT32_MAX},
    [SHM_SMALL] = {SHM_SMALL_BYTES, 16, SHM_SMALL_LOANS},
    [SHM_SLOT] = {SHM_SLOT_BYTES, SHM_SLOTS, 4 * SHM_SLOTS},
};

/* A buffer starts somewhere in its first unit, which spreads the starts over a cache's sets. */
static size_t with_skew(size_t bytes)
{
    return core_round_up(bytes + SHM_UNIT_BYTES / 2, SHM_UNIT_BYTES);
}

static int take_buffer(struct shm_kit *kit, enum shm_use use, size_t bytes, char **out_buffer)
{
    int status = shm_heap_take(kit->segment, use, with_skew(bytes), out_buffer);

    if (status == CORE_OK)
        *out_buffer += (uintptr_t)*out_buffer / SHM_UNIT_BYTES / 4 % 5 * SHM_PAIR_BYTES;
    return status;
}

static size_t most_ranks(size_t box_size)
{
    return (CORE_MIB / SHM_MAX_BOX_BYTES << box_size) + 1;
}

struct shm_kit *shm_kit_make(const struct shm_segment *segment)
{
    size_t box_count = 0;

    for (size_t size = 0; size < SHM_BOX_SIZES; size++)
        box_count += most_ranks(size);

    struct shm_kit *kit = calloc(1, sizeof *kit + box_count * sizeof(char *));
    char *scratch =
        aligned_alloc(SHM_PAIR_BYTES, (size_t)2 * SHM_SCRATCH_BYTES + sizeof *kit->spillway);

    if (!kit || !scratch) {
        free(scratch);
        free(kit);
        core_error_set("out of memory for the shm engine's scratch space");
        return NULL;
    }
    kit->segment = segment;
    kit->partial = scratch;
    kit->carry = kit->partial + SHM_SCRATCH_BYTES;
    kit->spillway = (struct shm_spillway *)(kit->carry + SHM_SCRATCH_BYTES);
    kit->boxes[0] = (char **)(kit + 1);
    for (size_t size = 1; size < SHM_BOX_SIZES; size++)
        kit->boxes[size] = kit->boxes[size - 1] + most_ranks(size - 1);
    return kit;
}

static void free_loans(struct shm_loan *loan)
{
    for (struct shm_loan *next; loan; loan = next) {
        next = loan->next;
        free(loan);
    }
}

void shm_kit_free(struct shm_kit *kit)
{
    for (struct shm_shelf *shelf = kit->shelves; shelf < kit->shelves + SHM_SIZE_COUNT; shelf++) {
        free_loans(shelf->spares);
        for (struct shm_account *account = shelf->accounts, *next; account; account = next) {
            next = account->next;
            free_loans(account->oldest);
            free(account);
        }
    }
    for (size_t size = 0; size < SHM_BOX_SIZES; size++)
        for (size_t peer = 0; peer < most_ranks(size); peer++)
            if (!shm_kit_is_shared(kit, kit->boxes[size][peer]))
                free(kit->boxes[size][peer]);
    free(kit->partial);
    free(kit);
}

static int grow(struct shm_kit *kit, enum shm_use use, enum shm_size size)
{
    struct shm_loan *loan = malloc(sizeof *loan);
    int status = loan ? take_buffer(kit, use, sizes[size].bytes, &loan->buffer)
                      : core_fail(CORE_ERR_SYSTEM, "out of memory for the shm engine");

    if (status != CORE_OK) {
        free(loan);
        return status;
    }
    loan->next = kit->shelves[size].spares;
    kit->shelves[size].spares = loan;
    return CORE_OK;
}

int shm_kit_grow(struct shm_kit *kit, enum shm_size size)
{
    return grow(kit, SHM_FOR_BUFFERS, size);
}

size_t shm_kit_stock_bytes(int size)
{
    size_t peers = (size_t)size - 1, bytes = peers * with_skew(shm_box_bytes(peers));

    for (enum shm_size each = 0; each < SHM_SIZE_COUNT; each++)
        bytes += sizes[each].stock * with_skew(sizes[each].bytes);
    return bytes;
}

int shm_kit_stock(struct shm_kit *kit, int rank, int size)
{
    size_t box_bytes = shm_box_bytes((size_t)size - 1);
    int status = CORE_OK;

    for (enum shm_size each = 0; each < SHM_SIZE_COUNT; each++)
        for (unsigned i = 0; i < sizes[each].stock && status == CORE_OK; i++)
            status = grow(kit, SHM_FOR_STOCK, each);
    for (int peer = 0; peer < size && status == CORE_OK; peer++)
        if (peer != rank)
            status =
                take_buffer(kit, SHM_FOR_STOCK, box_bytes, &shm_kit_boxes(kit, box_bytes)[peer]);
    return status;
}

char *shm_kit_new_box(struct shm_kit *kit, size_t box_bytes)
{
    char *box;

    return take_buffer(kit, SHM_FOR_BUFFERS, box_bytes, &box) == CORE_OK
               ? box
               : aligned_alloc(SHM_PAIR_BYTES, box_bytes);
}

void shm_kit_drop_box(struct shm_kit *kit, char *box, size_t box_bytes)
{
    if (shm_kit_is_shared(kit, box))
        shm_heap_give(kit->segment, SHM_FOR_BUFFERS, box, with_skew(box_bytes));
    else
        free(box);
}

struct shm_account *shm_kit_account(struct shm_kit *kit, enum shm_size size,
                                    const struct shm_lines *lines, uint64_t key, int ranks)
{
    struct shm_account **first = &kit->shelves[size].accounts, **link = first, *account;

    while (*link && (*link)->key != key)
        link = &(*link)->next;
    if ((account = *link))
        *link = account->next;
    else if ((account = malloc(sizeof *account)))
        *account = (struct shm_account){.lines = lines, .key = key, .size = ranks};
    else
        return NULL;
    account->next = *first;
    return *first = account;
}

static void collect_account(struct shm_shelf *shelf, struct shm_account *account)
{
    if (!account->oldest)
        return;

    uint64_t finished =
        shm_lines_finished(account->lines, account->key, account->size, account->oldest->step);
    while (account->oldest && account->oldest->step <= finished) {
        struct shm_loan *loan = shm_account_end_oldest(account);

        loan->next = shelf->spares;
        shelf->spares = loan;
    }
}

/* The first account stays, even if it is empty. */
void shm_kit_collect(struct shm_kit *kit, enum shm_size size)
{
    struct shm_shelf *shelf = &kit->shelves[size];
    struct shm_loan **surplus = &shelf->spares;

    for (struct shm_account **link = &shelf->accounts, *account; (account = *link);) {
        collect_account(shelf, account);
        if (account->oldest || account == shelf->accounts) {
            link = &account->next;
        } else {
            *link = account->next;
            free(account);
        }
    }
    for (unsigned count = 0; *surplus && count < sizes[size].most_spares; count++)
        surplus = &(*surplus)->next;
    for (const struct shm_loan *loan = *surplus; loan; loan = loan->next)
        shm_heap_give(kit->segment, SHM_FOR_BUFFERS, loan->buffer, with_skew(sizes[size].bytes));
    free_loans(*surplus);
    *surplus = NULL;
}
