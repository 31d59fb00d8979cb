/*
 * What we know of one request of a collective, and one run of it.
 *
 * It is *served* if it has a task. Otherwise MPI runs it, and we only count it for the report, or
 * have work to do before and after: for device buffers, or under PGSHIM_REPRODUCIBLE.
 */
#pragma once

#include "shim/device/shadow.h"
#include "shim/report/visits.h"
#include "shim/requests/holds.h"
#include "shim/requests/lock.h"
#include "shim/requests/plan.h"
#include "shim/traffic/drain.h"
#include "shim/watch/known.h"

/* It changes under the lock, but for the last step, which is its finisher's. */
enum shim_stage { SHIM_INACTIVE, SHIM_RUNNING, SHIM_FINISHING, SHIM_DONE };

struct shim_pending {
    /* Of shim/requests/table.c. */
    MPI_Request handle;
    struct shim_pending *next_in_bucket;
    struct shim_pending *next, **link; /* among those that MPI's progress drives, or the spares */
    bool is_listed;                    /* under its handle */
    bool has_own_handle;               /* a generalized request */
    atomic_bool is_handed_over;        /* that is complete */
    bool is_orphan;                    /* the program has freed it */
    atomic_bool is_gone;               /* MPI has freed it */
    unsigned unclaimed_turns;          /* at being driven, since it was done */
    struct shim_chore chore;

    _Atomic enum shim_stage stage;
    enum core_form form;
    enum core_coll coll;
    struct core_route route;
    bool is_served, has_plan;
    bool has_ended, twin_has_ended; /* the tasks */
    bool is_attended;               /* MPI's, and a thread is in a call that may complete it */
    int status;

    /* The communicator may be gone. */
    const struct shim_comm *comm;
    uint64_t comm_serial;

    /* Of shim/requests/shelf.h. */
    struct shim_pending **shelf;
    struct shim_args args;
    const int *list_copies;

    struct shm_board *own_board; /* of a persistent one */
    struct shim_mark told;       /* likewise */
    MPI_Datatype wrapper;        /* likewise, or 0: of shim/requests/wrapper.h */
    struct shm_task *twin;
    struct shim_shadows *shadows;
    struct shim_hold *hold; /* it has one if it has shadows, or a plan that is indirect */
    size_t bytes;
    /* For the report. The track is a persistent one's, since ranks may start those in any order. */
    uint64_t time_ns, wait_ns;
    struct shim_visit visit;
    struct shim_track track;
    struct shim_plan plan;
};

/* Without the lock: makes the program's input ready. */
void shim_pending_pack(struct shim_pending *pending) PER_ABI(shim_pending_pack);

void shim_pending_start_twin(struct shim_pending *pending) PER_ABI(shim_pending_start_twin);

/* The next two are under the lock, and for one that is served. Its board has entered the call. */
CORE_INLINE void shim_pending_start(struct shim_pending *pending, struct shim_mark *told)
{
    struct shm_task *task = &pending->plan.task;
    bool is_backed_up = false;

    task->news = shim_drain_tell_task(told, &is_backed_up);
    task->goes_by_parcel = is_backed_up && task->largest_bytes <= CORE_EAGER_BYTES;
    pending->has_ended = false;
    pending->twin_has_ended = true;
    shm_task_start(task);
    if (CORE_UNLIKELY(core_settings.verify))
        shim_pending_start_twin(pending);
}

/* For one that is SHIM_RUNNING. If it gives true, the caller must finish it. */
CORE_INLINE bool shim_pending_advance(struct shim_pending *pending, bool spins)
{
    pending->has_ended = pending->has_ended || shm_task_advance(&pending->plan.task, spins);
    pending->twin_has_ended = pending->twin_has_ended || shm_task_advance(pending->twin, spins);
    if (!pending->has_ended || !pending->twin_has_ended)
        return false;
    atomic_store_explicit(&pending->stage, SHIM_FINISHING, memory_order_relaxed);
    return true;
}

/* Without the lock, since it may run the program's op. Sets `status`. */
void shim_pending_unpack(struct shim_pending *pending) PER_ABI(shim_pending_unpack);

CORE_INLINE void shim_pending_finish(struct shim_pending *pending)
{
    pending->status = pending->is_served ? pending->plan.task.status : CORE_OK;
    if (CORE_UNLIKELY(pending->hold || pending->twin))
        shim_pending_unpack(pending);
}

CORE_INLINE bool shim_pending_is_done(const struct shim_pending *pending)
{
    return atomic_load_explicit(&pending->stage, memory_order_acquire) == SHIM_DONE;
}

/* Without the lock: advances one that is served, and finishes it if it can. True if it is done. */
CORE_INLINE bool shim_pending_poll(struct shim_pending *pending, bool spins)
{
    if (shim_pending_is_done(pending))
        return true;
    shim_lock_take();
    bool has_ended = atomic_load_explicit(&pending->stage, memory_order_relaxed) == SHIM_RUNNING &&
                     shim_pending_advance(pending, spins);
    shim_lock_give();
    if (has_ended) {
        shim_pending_finish(pending);
        atomic_store_explicit(&pending->stage, SHIM_DONE, memory_order_release);
    }
    return has_ended;
}

/* Under the lock: gives back all that it has but its handle. */
void shim_pending_clear(struct shim_pending *pending) PER_ABI(shim_pending_clear);

/* Where its errors are raised: on the world, if the program has freed its communicator. */
MPI_Comm shim_pending_error_comm(const struct shim_pending *pending)
    PER_ABI(shim_pending_error_comm);

/* A shim_wait_fn, for one that is served. */
struct shim_call_name shim_pending_describe_wait(void *subject, bool *marks)
    PER_ABI(shim_pending_describe_wait);

/* For one that has failed: prints why, and gives MPI's code. */
int shim_pending_complain(const struct shim_pending *pending) PER_ABI(shim_pending_complain);
