#include "shim/traffic/traffic.h"

#include "core/wait.h"
#include "mpi/objects.h"

#include <sched.h>
#include <stdlib.h>

/* Of a request's handle. MPIs give one handle to all sends that complete at once, and another
 * thread may get a handle before we hear that it is free, so a record counts. */
struct record {
    shim_request request;
    unsigned open;
    bool is_persistent;
    enum shim_role role; /* if so */
    unsigned credits;    /* of those open, how many lower the balance at their end */
};

enum { FIRST_SLOTS = 256 };

struct shim_traffic shim_traffic;

/* Open addressing with linear probing; at most half full. MPIs use their handles again and again,
 * so a record that is idle stays until its room is needed. */
static struct record first_records[FIRST_SLOTS], *records = first_records;
static size_t slot_mask = FIRST_SLOTS - 1, record_count;
static atomic_bool is_locked; /* guards the table, and changes to the counts */

static void lock(void)
{
    while (!shim_traffic.is_serial &&
           atomic_exchange_explicit(&is_locked, true, memory_order_acquire))
        sched_yield();
}

static void unlock(void)
{
    atomic_store_explicit(&is_locked, false, memory_order_release);
}

/* The request's record, or else the empty slot where it would go. */
CORE_INLINE struct record *find(shim_request request)
{
    size_t slot = (request * 0x9e3779b97f4a7c15U >> 32) & slot_mask;

    while (CORE_UNLIKELY(records[slot].request != request) && records[slot].request)
        slot = (slot + 1) & slot_mask;
    return &records[slot];
}

static bool is_idle(const struct record *record)
{
    return record->open == 0 && !record->is_persistent;
}

static bool make_room(void)
{
    struct record *old = records, *old_end = old + slot_mask + 1, *fresh;
    size_t kept = 0, slots = FIRST_SLOTS;

    for (const struct record *record = old; record != old_end; record++)
        kept += !is_idle(record);
    while (slots < 4 * kept)
        slots *= 2;
    if (!(fresh = calloc(slots, sizeof *fresh)))
        return false;
    records = fresh;
    slot_mask = slots - 1;
    record_count = kept;
    for (const struct record *record = old; record != old_end; record++)
        if (!is_idle(record))
            *find(record->request) = *record;
    if (old != first_records)
        free(old);
    return true;
}

/* NULL if there is no request, or no memory. */
static struct record *find_or_add(shim_request request)
{
    if (!request)
        return NULL;
    if (!find(request)->request) {
        if (2 * record_count > slot_mask && !make_room()) {
            shim_traffic.is_exposed = true;
            return NULL;
        }
        find(request)->request = request;
        record_count++;
    }
    return find(request);
}

CORE_INLINE void begin(enum shim_role role, struct record *record)
{
    shim_traffic_count(role, !record);
    if (record) {
        record->open++;
        record->credits += role == SHIM_ROLE_RECEIVE || role == SHIM_ROLE_COLLECTIVE;
        SHIM_TRAFFIC_ADD(open, 1);
    }
}

__attribute__((noinline)) void shim_traffic_begin_any(enum shim_role role, shim_request request)
{
    lock();
    begin(role, find_or_add(request));
    unlock();
}

CORE_INLINE void begin_serially(enum shim_role role, shim_request request)
{
    struct record *record = find(request);

    if (CORE_LIKELY(record->request))
        begin(role, record);
    else
        shim_traffic_begin_any(role, request);
}

void shim_traffic_begin_send(shim_request request)
{
    begin_serially(SHIM_ROLE_SEND, request);
}

void shim_traffic_begin_receive(shim_request request)
{
    begin_serially(SHIM_ROLE_RECEIVE, request);
}

void shim_traffic_prepare(enum shim_role role, shim_request request)
{
    lock();
    struct record *record = find_or_add(request);

    if (record) {
        record->is_persistent = true;
        record->role = role;
    }
    unlock();
}

void shim_traffic_restart(struct shim_requests requests)
{
    lock();
    for (int i = 0; i < requests.count; i++) {
        struct record *record = find_or_add(shim_request_at(requests, i));

        begin(record && record->is_persistent ? record->role : SHIM_ROLE_COLLECTIVE, record);
    }
    unlock();
}

bool shim_traffic_has_persistent(struct shim_requests requests)
{
    bool has_one = false;

    lock();
    for (int i = 0; i < requests.count && !has_one; i++)
        has_one = find(shim_request_at(requests, i))->is_persistent;
    unlock();
    return has_one;
}

void shim_traffic_complete(struct shim_requests requests)
{
    unsigned completed = 0, credited = 0;

    lock();
    for (int i = 0; i < requests.count; i++) {
        struct record *record = find(shim_request_at(requests, i));

        if (record->open == 0)
            continue;
        record->open--;
        completed++;
        if (record->credits > 0) {
            record->credits--;
            credited++;
        }
    }
    SHIM_TRAFFIC_ADD(open, -completed);
    SHIM_TRAFFIC_ADD(balance, -credited);
    unlock();
}

void shim_traffic_complete_one(shim_request request)
{
    if (CORE_UNLIKELY(!shim_traffic.is_serial)) {
        shim_traffic_complete((struct shim_requests){&request, 1, .is_wide = true});
        return;
    }

    struct record *record = find(request);
    if (record->open > 0) {
        record->open--;
        SHIM_TRAFFIC_ADD(open, -1);
    }
    if (record->credits > 0) {
        record->credits--;
        SHIM_TRAFFIC_ADD(balance, -1);
    }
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
    unlock();
    shim_traffic_complete_one(request);
}

void shim_traffic_settle(unsigned amount)
{
    lock();
    SHIM_TRAFFIC_ADD(balance, -amount);
    unlock();
}

/* They are taken first: a poll may run a callback of the program that makes a query itself. */
void shim_traffic_catch_up(void)
{
    for (unsigned polls = atomic_exchange(&shim_traffic.polls, 0); polls > 0; polls--)
        core_wait_progress();
}

static void find_hidden(struct mpi_objects objects, void *out_is_hidden)
{
#define PLAIN(c_name, name, NAME, n, kind) #c_name, #name "_", #name "_f08_",
#define LARGE PLAIN
    static const char names[][sizeof "mpi_win_flush_local_all_f08_"] = {
#include "shim/traffic/calls.def"
    };
    bool *is_hidden = out_is_hidden;

    for (size_t i = 0; !*is_hidden && i < CORE_LENGTH(names); i++)
        *is_hidden = mpi_objects_symbol_before_us(objects, names[i]);
}

bool shim_traffic_is_hidden(void)
{
    bool is_hidden = false;

    mpi_objects_visit(find_hidden, &is_hidden);
    return is_hidden;
}
