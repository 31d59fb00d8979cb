#include "shim/requests/table.h"

#include "core/wait.h"
#include "shim/requests/requests.h"
#include "shim/requests/shelf.h"

#include <stdlib.h>

enum {
    FIRST_BUCKET_BITS = 6,
    MOST_SPARES = 64,
    TURNS = 4,
    POLLS_A_DRIVE = 32,
    IDLE_POLLS = 4096,
    /* A wait that we see mostly comes sooner, and then the handle serves again. */
    UNCLAIMED_TURNS = 16,
};

static struct shim_pending *first_buckets[1 << FIRST_BUCKET_BITS], **buckets = first_buckets;
static unsigned bucket_bits = FIRST_BUCKET_BITS;
static size_t listed_count;

/* Those with a generalized request, and those without. */
static struct spares {
    struct shim_pending *first;
    unsigned count;
} spares[2];

/* Those that are served and have started, until they are handed over or inactive. */
static struct shim_pending *driven, *next_turn;
static const void *_Atomic awaited_line; /* of the last one to start */
static MPI_Status empty_status;

/* The two ways in which an MPI calls us as it waits. */
static int (*register_hook)(int (*)(void)), (*unregister_hook)(int (*)(void));
static bool has_hook;
static int (*start_polled)(int (*)(void *, MPI_Status *), int (*)(void *), int (*)(void *, int),
                           int (*)(void *, MPI_Status *),
                           int (*)(int, void **, double, MPI_Status *), void *, MPI_Request *);

static int hook(void);
static void make_handle(struct shim_pending *pending);

static void count(_Atomic unsigned *counter, int change)
{
    atomic_store_explicit(counter,
                          atomic_load_explicit(counter, memory_order_relaxed) + (unsigned)change,
                          memory_order_relaxed);
}

static struct shim_pending **bucket_of(MPI_Request handle)
{
    return &buckets[MPI_HANDLE_HASH(handle, bucket_bits)];
}

static void grow(void)
{
    struct shim_pending **old = buckets;
    size_t old_count = (size_t)1 << bucket_bits++, bytes = 2 * old_count * sizeof(void *);

    buckets = memset(shim_allocate(bytes), 0, bytes);
    for (size_t i = 0; i < old_count; i++) {
        for (struct shim_pending *pending = old[i], *next, **link; pending; pending = next) {
            next = pending->next_in_bucket;
            for (link = bucket_of(pending->handle); *link;)
                link = &(*link)->next_in_bucket;
            pending->next_in_bucket = NULL;
            *link = pending;
        }
    }
    if (old != first_buckets)
        free(old);
}

/* The newest comes first: MPI may give a handle out again before we have dropped its last use. */
void shim_table_add(struct shim_pending *pending, MPI_Request handle)
{
    if (handle != pmpi.request_null)
        pending->handle = handle;
    if (CORE_UNLIKELY(++listed_count >> bucket_bits))
        grow();

    struct shim_pending **bucket = bucket_of(pending->handle);
    pending->next_in_bucket = *bucket;
    pending->is_listed = true;
    *bucket = pending;
    count(&shim_request_state.counts[SHIM_KNOWN], 1);
    if (pending->form == CORE_PERSISTENT)
        count(&shim_request_state.counts[SHIM_PERSISTENT], 1);
}

CORE_INLINE void unlist(struct shim_pending *pending)
{
    struct shim_pending **link = bucket_of(pending->handle);

    if (!pending->is_listed)
        return;
    while (*link != pending)
        link = &(*link)->next_in_bucket;
    *link = pending->next_in_bucket;
    pending->is_listed = false;
    listed_count--;
    count(&shim_request_state.counts[SHIM_KNOWN], -1);
    if (pending->form == CORE_PERSISTENT)
        count(&shim_request_state.counts[SHIM_PERSISTENT], -1);
}

struct shim_pending *shim_table_find(MPI_Request handle)
{
    struct shim_pending *pending = *bucket_of(handle);

    while (pending && (pending->handle != handle || pending->is_attended ||
                       atomic_load_explicit(&pending->is_gone, memory_order_relaxed)))
        pending = pending->next_in_bucket;
    return pending;
}

static void prefetch(void)
{
    const void *line = atomic_load_explicit(&awaited_line, memory_order_relaxed);

    if (line)
        __builtin_prefetch(line);
}

bool shim_table_knows_any(const MPI_Request *handles, int count)
{
    bool knows_one = false;

    shim_lock_take();
    for (int i = 0; i < count && !knows_one; i++)
        knows_one = shim_table_find(handles[i]);
    shim_lock_give();
    if (!knows_one)
        prefetch();
    return knows_one;
}

static void stop_driving(struct shim_pending *pending)
{
    if (!pending->link)
        return;
    if (next_turn == pending)
        next_turn = pending->next;
    if (pending->next)
        pending->next->link = pending->link;
    *pending->link = pending->next;
    pending->link = NULL;
}

static void hand_over(struct shim_pending *pending)
{
    stop_driving(pending);
    if (pending->has_own_handle && !pending->is_handed_over) {
        pending->is_handed_over = true;
        pmpi.Grequest_complete(pending->handle);
    }
}

/* MPICH's MPI_Request_free would poll. */
static void drop_own_handle(struct shim_pending *pending)
{
    hand_over(pending);
    pending->has_own_handle = false;
    pmpi.Wait(&pending->handle, MPI_STATUS_IGNORE);
}

void shim_table_put_back(struct shim_pending *pending)
{
    shim_pending_clear(pending);
    if (CORE_UNLIKELY(pending->has_own_handle &&
                      (pending->is_handed_over || spares[true].count == MOST_SPARES)))
        drop_own_handle(pending);

    struct spares *list = &spares[pending->has_own_handle];
    if (CORE_UNLIKELY(list->count == MOST_SPARES)) {
        free(pending);
        return;
    }
    pending->next = list->first;
    list->first = pending;
    list->count++;
}

void shim_table_activate(struct shim_pending *pending)
{
    atomic_store_explicit(&pending->stage, SHIM_RUNNING, memory_order_relaxed);
    count(&shim_traffic.tasks, 1);
    if (!pending->is_served)
        return;
    if (CORE_UNLIKELY(!has_hook) && register_hook)
        has_hook = register_hook(hook) == 0;
    pending->unclaimed_turns = 0;
    atomic_store_explicit(&awaited_line, shm_task_awaited_line(&pending->plan.task),
                          memory_order_relaxed);
    if ((pending->next = driven))
        pending->next->link = &pending->next;
    pending->link = &driven;
    driven = pending;
}

CORE_INLINE void retire(struct shim_pending *pending)
{
    struct shim_pending *evicted = pending;

    if (pending->shelf && !pending->is_orphan && pending->status == CORE_OK) {
        if (CORE_UNLIKELY(atomic_load_explicit(&pending->is_handed_over, memory_order_relaxed))) {
            drop_own_handle(pending);
            make_handle(pending);
        }
        evicted = *pending->shelf;
        *pending->shelf = pending;
    }
    if (evicted)
        shim_table_put_back(evicted);
}

static void count_run(struct shim_pending *pending)
{
    int line = shim_line_of(pending->form, pending->coll, pending->route, pending->visit.is_alone);

    shim_visit_end(&pending->visit, line, pending->bytes, pending->time_ns, pending->wait_ns);
    pending->time_ns = pending->wait_ns = 0;
}

void shim_table_deactivate(struct shim_pending *pending)
{
    stop_driving(pending);
    atomic_store_explicit(&pending->stage, SHIM_INACTIVE, memory_order_relaxed);
    count(&shim_traffic.tasks, -1);
    if (CORE_UNLIKELY(shim_counters.is_on))
        count_run(pending);
    if (pending->form == CORE_NONBLOCKING || pending->is_orphan) {
        unlist(pending);
        retire(pending);
    }
}

void shim_table_abandon(struct shim_pending *pending)
{
    unlist(pending);
    pending->is_orphan = true;
    if (pending->stage == SHIM_INACTIVE) {
        shim_table_put_back(pending);
    } else if (!pending->is_served) {
        /* MPI may still use its copies. */
        pending->has_plan = false;
        pending->shadows = NULL;
        shim_table_deactivate(pending);
    } else if (pending->stage == SHIM_DONE) {
        shim_table_deactivate(pending);
    }
}

/* It gives the lock back for a while. */
static void drive(struct shim_pending *pending)
{
    if (pending->stage == SHIM_RUNNING && shim_pending_advance(pending, false)) {
        shim_lock_give();
        shim_pending_finish(pending);
        shim_lock_take();
        pending->stage = SHIM_DONE;
    }
    if (pending->stage == SHIM_DONE && pending->is_orphan)
        shim_table_deactivate(pending);
    else if (pending->stage == SHIM_DONE && ++pending->unclaimed_turns >= UNCLAIMED_TURNS)
        hand_over(pending);
}

void shim_table_drive(void)
{
    static _Thread_local bool is_driving;

    if (CORE_LIKELY(!atomic_load_explicit(&shim_traffic.tasks, memory_order_relaxed)) ||
        is_driving || !shim_lock_try())
        return;
    is_driving = true;
    if (!next_turn)
        next_turn = driven;
    for (int turn = 0; turn < TURNS && next_turn; turn++) {
        struct shim_pending *pending = next_turn;

        next_turn = pending->next;
        drive(pending);
    }
    is_driving = false;
    shim_lock_give();
}

/* A look at a peer's line would stall MPI's own polls, so most only prefetch. It still costs them a
 * little, so it goes when it has long had nothing to do. */
static int hook(void)
{
    static _Atomic unsigned poll_count, busy_at;
    unsigned count = atomic_load_explicit(&poll_count, memory_order_relaxed) + 1;

    atomic_store_explicit(&poll_count, count, memory_order_relaxed);
    if (SHIM_TRAFFIC(tasks) > 0) {
        atomic_store_explicit(&busy_at, count, memory_order_relaxed);
        prefetch();
        if (count % POLLS_A_DRIVE == 0)
            shim_table_drive();
    } else if (count - atomic_load_explicit(&busy_at, memory_order_relaxed) > IDLE_POLLS &&
               shim_lock_try()) {
        if (has_hook && SHIM_TRAFFIC(tasks) == 0)
            has_hook = unregister_hook(hook) != 0;
        shim_lock_give();
    }
    return 0;
}

void shim_empty_status(MPI_Status *out_status)
{
    if (out_status != MPI_STATUS_IGNORE)
        *out_status = empty_status;
}

static int query(void *state, MPI_Status *status)
{
    const struct shim_pending *pending = state;

    shim_empty_status(status);
    return pending->has_own_handle && pending->status != CORE_OK ? shim_pending_complain(pending)
                                                                 : MPI_SUCCESS;
}

static void bury(struct shim_chore *chore)
{
    struct shim_pending *pending =
        (struct shim_pending *)((char *)chore - offsetof(struct shim_pending, chore));

    pending->has_own_handle = false;
    shim_table_abandon(pending);
}

static int release(void *state)
{
    struct shim_pending *pending = state;

    if (pending->has_own_handle) {
        pending->is_gone = true;
        pending->chore.run = bury;
        shim_lock_soon(&pending->chore);
    }
    return MPI_SUCCESS;
}

static int cancel(void *state, int is_complete)
{
    (void)state, (void)is_complete;
    return MPI_SUCCESS;
}

/* MPICH makes no progress of its own beside this. */
static int poll_one(void *state, MPI_Status *status)
{
    (void)state, (void)status;
    core_wait_progress();
    return MPI_SUCCESS;
}

static int wait_for_all(int count, void **states, double timeout, MPI_Status *status)
{
    (void)timeout, (void)status;
    for (int i = 0; i < count; i++)
        while (!((struct shim_pending *)states[i])->is_handed_over)
            core_wait_progress();
    return MPI_SUCCESS;
}

static void make_handle(struct shim_pending *pending)
{
    int code = start_polled
                   ? start_polled(query, release, cancel, poll_one, wait_for_all, pending,
                                  &pending->handle)
                   : pmpi.Grequest_start(query, release, cancel, pending, &pending->handle);

    if (mpi_status(code, "make a request") != CORE_OK)
        shim_world_stop(true);
    pending->has_own_handle = true;
    atomic_store_explicit(&pending->is_handed_over, false, memory_order_relaxed);
}

struct shim_pending *shim_table_take(bool needs_handle)
{
    struct spares *list = &spares[needs_handle && spares[true].first];
    struct shim_pending *pending = list->first;

    if (CORE_LIKELY(pending)) {
        list->first = pending->next;
        list->count--;
    } else {
        pending = memset(shim_allocate(sizeof *pending), 0, sizeof *pending);
    }
    if (CORE_UNLIKELY(needs_handle && !pending->has_own_handle))
        make_handle(pending);
    pending->shelf = NULL;
    pending->wrapper = 0;
    pending->is_orphan = pending->is_served = pending->has_plan = false;
    atomic_store_explicit(&pending->is_gone, false, memory_order_relaxed);
    pending->status = CORE_OK;
    return pending;
}

void shim_table_start(void)
{
    int thread_level, flag;

    pmpi.Query_thread(&thread_level);
    shim_lock.is_threaded = thread_level == MPI_THREAD_MULTIPLE;
    pmpi.Test(&(MPI_Request){pmpi.request_null}, &flag, &empty_status);
    register_hook = mpi_library_symbol("opal_progress_register");
    unregister_hook = mpi_library_symbol("opal_progress_unregister");
    start_polled = mpi_library_symbol("MPIX_Grequest_start");
}

/* Tasks that are still under way are given up. */
void shim_table_finish(void)
{
    if (has_hook)
        unregister_hook(hook);
    shim_lock_take();
    for (size_t i = 0; i < (size_t)1 << bucket_bits; i++) {
        for (struct shim_pending *pending = buckets[i]; pending;
             pending = pending->next_in_bucket) {
            if (shim_counters.is_on && pending->stage != SHIM_INACTIVE)
                count_run(pending);
            if (pending->has_own_handle && !pending->is_gone)
                drop_own_handle(pending);
        }
    }
    for (size_t i = 0; i < CORE_LENGTH(shim_shelves); i++)
        if (shim_shelves[i])
            drop_own_handle(shim_shelves[i]);
    for (struct shim_pending *pending = spares[true].first; pending; pending = pending->next)
        drop_own_handle(pending);
    for (enum shim_concern concern = 0; concern < SHIM_CONCERN_COUNT; concern++)
        shim_request_state.counts[concern] = 0;
    shim_traffic.tasks = 0;
    shim_lock_give();
}
