/*
 * The next definition gets the call with our served requests taken out: a null request stands for
 * each, or while one is not done, a request that never completes. So MPI answers for its own, fills
 * in the statuses and makes its progress, and a tool after us sees the call.
 */
#include "shim/requests/complete.h"

#include "core/wait.h"
#include "mpi/library.h"
#include "mpi/poll.h"
#include "shim/report/counters.h"
#include "shim/requests/charge.h"
#include "shim/requests/requests.h"
#include "shim/requests/table.h"
#include "shim/traffic/drain.h"
#include "shim/watch/guard.h"

static MPI_Request never;
static __typeof__(pmpi.Testany) next_test_any;
static __typeof__(pmpi.Testsome) next_test_some;

void shim_completions_start(void)
{
    next_test_any = mpi_library_next("MPI_Testany").function;
    next_test_some = mpi_library_next("MPI_Testsome").function;
    if (mpi_poll_open(&never) != CORE_OK)
        shim_world_stop(true);
}

void shim_completions_finish(void)
{
    mpi_poll_close(&never);
}

/* False if MPI is going to refuse them. */
CORE_INLINE bool read_arguments(struct shim_completion *call)
{
    const uintptr_t *word = call->words;
    bool has_flag = call->manner != SHIM_WAIT && call->quorum != SHIM_SOME;

    call->count = call->quorum == SHIM_ONE ? 1 : (int)*word++;
    call->handles = call->quorum == SHIM_ONE && call->manner == SHIM_PEEK ? (MPI_Request *)word++
                                                                          : (MPI_Request *)*word++;
    call->result = call->quorum >= SHIM_ANY ? (int *)*word++ : NULL;
    call->indices = call->quorum == SHIM_SOME ? (int *)*word++ : NULL;
    call->flag = has_flag ? (int *)*word++ : NULL;
    call->statuses = (MPI_Status *)*word;
    return call->count > 0 && call->handles && (call->result || call->quorum < SHIM_ANY) &&
           (call->indices || call->quorum != SHIM_SOME) && (call->flag || !has_flag) &&
           (call->statuses || call->statuses == MPI_STATUS_IGNORE);
}

static int pass(const struct shim_completion *call, MPI_Request *handles)
{
    const uintptr_t *words = call->words;
    uintptr_t first = words[0], second = words[1];

    if (call->quorum != SHIM_ONE)
        second = (uintptr_t)handles;
    else
        first = call->manner == SHIM_PEEK ? (uintptr_t)*handles : (uintptr_t)handles;
    return ((int (*)(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t))call->next)(
        first, second, words[2], words[3], words[4]);
}

CORE_INLINE void sort_out(struct shim_completion *call)
{
    shim_lock_take();
    for (int i = 0; i < call->count; i++) {
        MPI_Request handle = call->others[i] = call->handles[i];
        struct shim_pending *pending = handle == pmpi.request_null ? NULL : shim_table_find(handle);
        bool is_active = pending && pending->stage != SHIM_INACTIVE;

        /* MPICH's waits hang on a collective's request that it has never started. */
        if (pending && pending->is_served) {
            struct shim_awaited *known = is_active
                                             ? &call->served[call->served_count++]
                                             : &call->served[call->count - ++call->idle_count];

            *known = (struct shim_awaited){pending, i, false};
            call->others[i] = pmpi.request_null;
            continue;
        }
        call->has_others |= handle != pmpi.request_null;
        call->is_mixed |= !pending && handle != pmpi.request_null;
        if (is_active) {
            call->followed[call->followed_count++] = (struct shim_awaited){pending, i, false};
            pending->is_attended = true;
        }
    }
    shim_lock_give();
}

/* Returns how many are done. */
static int poll_all(const struct shim_completion *call, bool spins)
{
    int count = 0;

    for (int i = 0; i < call->served_count; i++)
        count += shim_pending_poll(call->served[i].pending, spins);
    return count;
}

static void watch(struct shim_pending *pending)
{
    if (CORE_UNLIKELY(shim_world.mode != SHIM_PLAIN))
        shim_guard_enter_wait(shim_pending_describe_wait, pending);
}

static void unwatch(void)
{
    if (CORE_UNLIKELY(shim_world.mode != SHIM_PLAIN))
        shim_guard_leave();
}

CORE_INLINE void await(struct shim_pending *pending)
{
    if (shim_pending_poll(pending, true))
        return;
    watch(pending);
    for (struct core_wait wait = core_wait_for(-1); !shim_pending_poll(pending, true);)
        (void)core_wait_step(&wait);
    unwatch();
}

/* The program is to learn that it is done. `status` is in an array of them, or NULL. */
CORE_INLINE void deliver(struct shim_completion *call, struct shim_awaited *known,
                         MPI_Status *status)
{
    const struct shim_pending *pending = known->pending;

    known->is_delivered = true;
    if (CORE_LIKELY(pending->status == CORE_OK))
        return;

    int code = shim_pending_complain(pending);
    if (status)
        status->MPI_ERROR = code;
    if (call->failure == MPI_SUCCESS) {
        call->failure = code;
        call->blamed_comm = shim_pending_error_comm(pending);
    }
}

static MPI_Status *status_at(const struct shim_completion *call, int index)
{
    return call->statuses == MPI_STATUS_IGNORE ? NULL : &call->statuses[index];
}

/* Once one status of an array has an error, all must say whether they have. */
static void clear_errors(const struct shim_completion *call, int count, int code)
{
    bool has_failure = false;

    for (int i = 0; i < call->served_count; i++)
        has_failure |= shim_pending_is_done(call->served[i].pending) &&
                       call->served[i].pending->status != CORE_OK;
    for (int i = 0; has_failure && code == MPI_SUCCESS && status_at(call, 0) && i < count; i++)
        status_at(call, i)->MPI_ERROR = MPI_SUCCESS;
}

/* MPI's come first, as only they may need this rank to wait for them. */
CORE_INLINE int complete_all(struct shim_completion *call)
{
    int code = MPI_SUCCESS;

    if (call->manner != SHIM_WAIT && poll_all(call, false) < call->served_count) {
        call->others[call->served->index] = never;
        return pass(call, call->others);
    }
    if (call->has_others || (call->quorum == SHIM_ALL && call->statuses != MPI_STATUS_IGNORE))
        code = pass(call, call->others);
    else if (call->flag)
        *call->flag = 1;
    if (call->flag && !*call->flag)
        return code;
    for (int i = 0; i < call->served_count; i++)
        await(call->served[i].pending);
    if (call->quorum == SHIM_ONE && !call->has_others)
        shim_empty_status(call->statuses);
    else
        clear_errors(call, call->count, code);
    for (int i = 0; i < call->served_count; i++)
        deliver(call, &call->served[i], status_at(call, call->served[i].index));
    return code;
}

/* A tool after us is to see the wait itself, so it gets that once it would not block. */
static int wait_for_ready(const struct shim_completion *call)
{
    struct core_scratch scratch;
    MPI_Request *ready =
        shim_scratch(&scratch, CORE_SCRATCH_EDGES, (size_t)call->count * sizeof(MPI_Request));
    int code = MPI_SUCCESS, ready_count = 0;

    for (int i = 0, flag = 0; i < call->count; i++) {
        if (call->others[i] != pmpi.request_null)
            pmpi.Request_get_status(call->others[i], &flag, MPI_STATUS_IGNORE);
        ready[i] =
            flag && call->others[i] != pmpi.request_null ? call->others[i] : pmpi.request_null;
        ready_count += ready[i] != pmpi.request_null;
    }
    *call->result = MPI_UNDEFINED;
    if (ready_count > 0)
        code = pass(call, ready);
    for (int i = 0; *call->result != MPI_UNDEFINED && i < (call->indices ? *call->result : 1);
         i++) {
        int index = call->indices ? call->indices[i] : *call->result;

        call->others[index] = ready[index];
    }
    core_scratch_give_back(&scratch);
    return code;
}

/* For MPI_Waitany and MPI_Waitsome. Leaves `result` as a test would. */
static int test_others(const struct shim_completion *call)
{
    bool has_tool =
        call->next != (shim_function *)pmpi.Waitany && call->next != (shim_function *)pmpi.Waitsome;
    struct shim_requests others = {call->others, call->count, sizeof(MPI_Request) > sizeof(int)};
    int flag;

    /* MPICH 5 and Intel MPI make a persistent request inactive when its status is asked for. */
    if (has_tool && !shim_traffic_has_persistent(others))
        return wait_for_ready(call);
    if (call->quorum == SHIM_ANY)
        return (has_tool ? next_test_any : pmpi.Testany)(call->count, call->others, call->result,
                                                         &flag, call->statuses);
    return (has_tool ? next_test_some : pmpi.Testsome)(call->count, call->others, call->result,
                                                       call->indices, call->statuses);
}

static bool has_result(const struct shim_completion *call)
{
    return *call->result != MPI_UNDEFINED && (call->quorum == SHIM_ANY || *call->result > 0);
}

static int await_some(struct shim_completion *call)
{
    int code = MPI_SUCCESS;

    *call->result = MPI_UNDEFINED;
    watch(call->served->pending);
    for (struct core_wait wait = core_wait_for(-1);; (void)core_wait_step(&wait)) {
        bool has_own = poll_all(call, true) > 0;

        if (call->has_others && !(has_own && call->quorum == SHIM_ANY))
            code = test_others(call);
        if (has_own || code != MPI_SUCCESS || has_result(call))
            break;
    }
    unwatch();
    return code;
}

static int complete_some(struct shim_completion *call)
{
    int code = MPI_SUCCESS;

    if (call->manner == SHIM_WAIT) {
        code = await_some(call);
    } else if (poll_all(call, false) > 0 && call->quorum == SHIM_ANY) {
        *call->result = MPI_UNDEFINED;
    } else {
        call->others[call->served->index] = never;
        code = pass(call, call->others);
    }
    if (call->quorum == SHIM_ANY && (has_result(call) || code != MPI_SUCCESS))
        return code;
    if (call->quorum == SHIM_SOME && !has_result(call))
        *call->result = 0;
    if (call->quorum == SHIM_SOME)
        clear_errors(call, *call->result, code);
    for (struct shim_awaited *known = call->served; known < call->served + call->served_count;
         known++) {
        if (!shim_pending_is_done(known->pending))
            continue;

        int place = call->quorum == SHIM_SOME ? (*call->result)++ : 0;
        if (status_at(call, place))
            shim_empty_status(status_at(call, place));
        deliver(call, known, status_at(call, place));
        *(call->indices ? &call->indices[place] : call->result) = known->index;
        if (call->flag)
            *call->flag = 1;
        if (call->quorum == SHIM_ANY)
            break;
    }
    return code;
}

/* By the call's answer. Asking MPI again could end a run without the program's knowing. */
static bool says_complete(const struct shim_completion *call, int index)
{
    bool is_named =
        call->quorum <= SHIM_ALL || (call->quorum == SHIM_ANY && *call->result == index);

    for (int i = 0; call->indices && i < *call->result && i < call->count && !is_named; i++)
        is_named = call->indices[i] == index;
    return is_named && (!call->flag || *call->flag);
}

/* Of one that MPI runs: whether this call has ended its run. A persistent one that is complete
 * counts as ended, since it has nothing more for us to do. */
static bool follow(struct shim_completion *call, struct shim_awaited *known)
{
    struct shim_pending *pending = known->pending;
    bool has_ended = call->others[known->index] == pmpi.request_null;
    bool is_complete =
        has_ended || ((pending->form == CORE_PERSISTENT || call->manner == SHIM_PEEK) &&
                      says_complete(call, known->index));

    if (is_complete && !shim_pending_is_done(pending)) {
        shim_pending_finish(pending);
        pending->stage = SHIM_DONE;
        deliver(call, known, NULL);
    }
    return has_ended || (is_complete && pending->form == CORE_PERSISTENT);
}

/* Programs lose an earlier request, and count on its result. That may have yet to be unpacked. */
CORE_INLINE void follow_up(unsigned news, unsigned sender_count)
{
    if (CORE_UNLIKELY(shim_request_state.counts[SHIM_HOLDING] > 0))
        shim_table_drive();
    shim_drain_after_task(news, sender_count);
}

CORE_INLINE void tidy_up(struct shim_completion *call, struct shim_charge charge)
{
    unsigned news = 0, sender_count = 0;
    bool has_delivered = false;

    for (int i = 0; i < call->followed_count; i++)
        call->followed[i].is_delivered = follow(call, &call->followed[i]);
    shim_lock_take();
    if (CORE_UNLIKELY(shim_counters.is_on))
        shim_charge_end(charge, call);
    for (struct shim_awaited *known = call->served; known < call->served + call->served_count;
         known++) {
        struct shim_pending *pending = known->pending;
        bool ends = known->is_delivered && call->manner != SHIM_PEEK;

        call->others[known->index] =
            ends && pending->form == CORE_NONBLOCKING ? pmpi.request_null : pending->handle;
        if (known->is_delivered) {
            has_delivered = true;
            news |= pending->plan.task.news;
            sender_count += (unsigned)pending->plan.edges.recvs.count;
        }
        if (ends)
            shim_table_deactivate(pending);
    }
    for (int i = 0; i < call->followed_count; i++) {
        call->followed[i].pending->is_attended = false;
        if (call->followed[i].is_delivered)
            shim_table_deactivate(call->followed[i].pending);
    }
    for (int i = call->count - call->idle_count; i < call->count; i++)
        call->others[call->served[i].index] = call->handles[call->served[i].index];
    shim_lock_give();
    for (int i = 0; call->manner != SHIM_PEEK && i < call->count; i++)
        call->handles[i] = call->others[i];
    if (has_delivered)
        follow_up(news, sender_count);
    shim_holds_settle();
}

static __attribute__((noinline)) int complete(enum shim_manner manner, enum shim_quorum quorum,
                                              const uintptr_t *words, shim_function *next)
{
    struct shim_completion call = {manner, quorum, next,
                                   .words = {words[0], words[1], words[2], words[3], words[4]}};
    struct shim_charge charge = {0};
    struct core_scratch scratch;

    if (CORE_UNLIKELY(!read_arguments(&call)))
        return pass(&call, call.handles);

    size_t count = (size_t)call.count;
    call.served = shim_scratch(&scratch, CORE_SCRATCH_PIECES,
                               count * (2 * sizeof *call.served + sizeof(MPI_Request)));
    call.followed = call.served + count;
    call.others = (MPI_Request *)(call.followed + count);
    sort_out(&call);
    if (call.served_count + call.followed_count + call.idle_count == 0) {
        core_scratch_give_back(&scratch);
        return pass(&call, call.handles);
    }
    if (CORE_UNLIKELY(shim_counters.is_on))
        charge = shim_charge_begin(&call);

    int code = call.served_count == 0 ? pass(&call, call.others)
               : quorum <= SHIM_ALL   ? complete_all(&call)
                                      : complete_some(&call);
    tidy_up(&call, charge);
    core_scratch_give_back(&scratch);
    if (CORE_LIKELY(call.failure == MPI_SUCCESS) || code != MPI_SUCCESS)
        return code;
    pmpi.Comm_call_errhandler(call.blamed_comm, call.failure);
    return quorum == SHIM_ALL || quorum == SHIM_SOME ? MPI_ERR_IN_STATUS : call.failure;
}

int shim_complete(enum shim_manner manner, enum shim_quorum quorum, const uintptr_t *words,
                  shim_function *next)
{
    bool is_one = quorum == SHIM_ONE;
    const MPI_Request *handles = is_one && manner == SHIM_PEEK
                                     ? (const MPI_Request *)words
                                     : (const MPI_Request *)words[!is_one];

    if (handles && shim_table_knows_any(handles, is_one ? 1 : (int)words[0]))
        return complete(manner, quorum, words, next);
    return ((int (*)(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t))next)(
        words[0], words[1], words[2], words[3], words[4]);
}

/* The common case, with less to keep track of. False if there is more to it. */
CORE_INLINE bool wait_for_one(MPI_Request *handle, MPI_Status *status)
{
    shim_lock_take();
    struct shim_pending *pending = shim_table_find(*handle);
    shim_lock_give();
    if (!pending || !pending->is_served ||
        atomic_load_explicit(&pending->stage, memory_order_relaxed) == SHIM_INACTIVE)
        return false;
    await(pending);
    if (CORE_UNLIKELY(pending->status != CORE_OK))
        return false;

    unsigned news = pending->plan.task.news, senders = (unsigned)pending->plan.edges.recvs.count;
    bool has_hold = pending->hold;

    if (pending->form == CORE_NONBLOCKING)
        *handle = pmpi.request_null;
    if (status != MPI_STATUS_IGNORE)
        shim_empty_status(status);
    shim_lock_take();
    shim_table_deactivate(pending);
    shim_lock_give();
    follow_up(news, senders);
    if (CORE_UNLIKELY(has_hold))
        shim_holds_settle();
    return true;
}

int shim_wait(const uintptr_t *words, shim_function *next)
{
    MPI_Status *status = (MPI_Status *)words[1];

    return words[0] && (status || status == MPI_STATUS_IGNORE) && !shim_counters.is_on &&
                   wait_for_one((MPI_Request *)words[0], status)
               ? MPI_SUCCESS
               : shim_complete(SHIM_WAIT, SHIM_ONE, words, next);
}
