#include "shim/traffic.h"

#include "core/wait.h"

#include <sched.h>
#include <stdlib.h>

/* Of a request that is open or persistent. MPIs give one handle to all sends that complete at once,
 * and another thread may get a handle before we hear that it is free, so a record counts. */
struct record {
    shim_request request;
    unsigned open;
    bool is_persistent;
    enum shim_role role; /* if so */
    unsigned credits;    /* of those open, how many lower the balance at their end */
};

enum { FIRST_SLOTS = 256 };

struct shim_traffic shim_traffic;

/* Open addressing with linear probing; at most half full. */
static struct record first_records[FIRST_SLOTS], *records = first_records;
static size_t slot_mask = FIRST_SLOTS - 1, record_count;
static atomic_bool is_locked; /* guards the table, and changes to the counts */

CORE_INLINE void lock(void)
{
    while (!shim_traffic.is_serial &&
           atomic_exchange_explicit(&is_locked, true, memory_order_acquire))
        sched_yield();
}

CORE_INLINE void unlock(void)
{
    atomic_store_explicit(&is_locked, false, memory_order_release);
}

#define ADD(field, amount)                                                               \
    atomic_store_explicit(&shim_traffic.field, SHIM_TRAFFIC(field) + (unsigned)(amount), \
                          memory_order_relaxed)

CORE_INLINE size_t home_of(shim_request request)
{
    return (request * 0x9e3779b97f4a7c15U >> 32) & slot_mask;
}

/* The request's record, or else the empty slot where it would go. */
CORE_INLINE struct record *find(shim_request request)
{
    size_t slot = home_of(request);

    while (records[slot].request && records[slot].request != request)
        slot = (slot + 1) & slot_mask;
    return &records[slot];
}

static bool grow(void)
{
    struct record *old = records, *larger = calloc(2 * (slot_mask + 1), sizeof *larger);
    size_t old_mask = slot_mask;

    if (!larger)
        return false;
    records = larger;
    slot_mask = 2 * old_mask + 1;
    for (size_t slot = 0; slot <= old_mask; slot++)
        if (old[slot].request)
            *find(old[slot].request) = old[slot];
    if (old != first_records)
        free(old);
    return true;
}

/* NULL if memory is short. */
CORE_INLINE struct record *find_or_add(shim_request request)
{
    if (CORE_UNLIKELY(2 * record_count > slot_mask) && !grow()) {
        shim_traffic.is_exposed = true;
        return NULL;
    }

    struct record *record = find(request);
    record_count += !record->request;
    record->request = request;
    return record;
}

/* Later records move up, so that none lies beyond an empty slot. */
CORE_INLINE void drop(struct record *record)
{
    size_t hole = (size_t)(record - records);

    for (size_t slot = (hole + 1) & slot_mask; records[slot].request;
         slot = (slot + 1) & slot_mask) {
        if (((slot - home_of(records[slot].request)) & slot_mask) >= ((slot - hole) & slot_mask)) {
            records[hole] = records[slot];
            hole = slot;
        }
    }
    records[hole] = (struct record){0};
    record_count--;
}

CORE_INLINE void begin(enum shim_role role, shim_request request)
{
    bool has_credit = role == SHIM_ROLE_RECEIVE || role == SHIM_ROLE_COLLECTIVE;
    struct record *record = request ? find_or_add(request) : NULL;

    ADD(moves, role != SHIM_ROLE_NONE);
    if (role == SHIM_ROLE_ONE_SIDED)
        ADD(one_sided, 1);
    ADD(balance,
        (role == SHIM_ROLE_SEND || role == SHIM_ROLE_COLLECTIVE) - (has_credit && !request));
    if (record) {
        record->open++;
        record->credits += has_credit;
        ADD(open, 1);
    }
}

CORE_INLINE void complete(struct record *record)
{
    if (record->open > 0) {
        record->open--;
        ADD(open, -1);
    }
    if (record->credits > 0) {
        record->credits--;
        ADD(balance, -1);
    }
    if (record->request && record->open == 0 && !record->is_persistent)
        drop(record);
}

void shim_traffic_begin(enum shim_role role, shim_request request)
{
    lock();
    begin(role, request);
    unlock();
}

void shim_traffic_prepare(enum shim_role role, shim_request request)
{
    lock();
    struct record *record = request ? find_or_add(request) : NULL;

    if (record) {
        record->is_persistent = true;
        record->role = role;
    }
    unlock();
}

void shim_traffic_restart(shim_request request)
{
    lock();
    const struct record *record = find(request);

    begin(record->is_persistent ? record->role : SHIM_ROLE_COLLECTIVE, request);
    unlock();
}

void shim_traffic_complete(shim_request request)
{
    lock();
    complete(find(request));
    unlock();
}

/* If a receive gets its message after all, the balance stays too high. */
void shim_traffic_cancel(shim_request request)
{
    lock();
    find(request)->credits = 0;
    unlock();
}

void shim_traffic_free(shim_request request)
{
    lock();
    struct record *record = find(request);

    if (record->open > 0)
        atomic_store_explicit(&shim_traffic.is_exposed, true, memory_order_relaxed);
    record->is_persistent = false;
    complete(record);
    unlock();
}

void shim_traffic_settle(unsigned amount)
{
    lock();
    ADD(balance, -amount);
    unlock();
}

/* They are taken first: a poll may run a callback of the program that makes a query itself. */
void shim_traffic_catch_up(void)
{
    for (unsigned polls = atomic_exchange(&shim_traffic.polls, 0); polls > 0; polls--)
        core_wait_progress();
}
