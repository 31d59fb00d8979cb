#include "shim/requests/persistent.h"

#include "core/clock.h"
#include "shim/report/stopwatch.h"
#include "shim/requests/table.h"
#include "shim/requests/wrapper.h"

static void start_counting(struct shim_pending *pending, uint64_t start_ns)
{
    if (pending->visit.key)
        shim_visit_begin(&pending->track, start_ns, &pending->visit);
    pending->time_ns = shim_stopwatch_claim(start_ns);
}

/* Returns whether the request is ours alone. `out_code` gets a failure. */
static bool start(MPI_Request handle, int *out_code)
{
    uint64_t start_ns = CORE_UNLIKELY(shim_counters.is_on) ? core_clock_ns() : 0;

    shim_lock_take();
    struct shim_pending *pending = shim_table_find(handle);
    bool is_persistent = pending && pending->form == CORE_PERSISTENT;

    /* Programs take MPI_Request_get_status for a test. */
    if (is_persistent && CORE_UNLIKELY(pending->stage == SHIM_DONE))
        shim_table_deactivate(pending);
    shim_lock_give();
    if (!is_persistent)
        return false;
    if (CORE_UNLIKELY(pending->stage != SHIM_INACTIVE)) {
        if (pending->is_served)
            pmpi.Comm_call_errhandler(shim_pending_error_comm(pending),
                                      *out_code = MPI_ERR_REQUEST);
        return pending->is_served;
    }
    if (CORE_UNLIKELY(pending->hold))
        shim_pending_pack(pending);
    shim_lock_take();
    if (pending->is_served) {
        shm_board_enter(pending->own_board);
        shim_pending_start(pending, &pending->told);
    }
    shim_table_activate(pending);
    if (CORE_UNLIKELY(shim_counters.is_on))
        start_counting(pending, start_ns);
    shim_lock_give();
    return pending->is_served;
}

int shim_start_one(const uintptr_t *words, shim_function *next)
{
    MPI_Request *handle = (MPI_Request *)words[0];
    int code = MPI_SUCCESS;

    return handle && start(*handle, &code) ? code : ((int (*)(MPI_Request *))next)(handle);
}

/* MPI gets each run of its own requests, in place, since it may change their handles. */
int shim_start_all(const uintptr_t *words, shim_function *next)
{
    int (*start_all)(int, MPI_Request *) = (int (*)(int, MPI_Request *))next;
    int count = (int)words[0], first = 0, code = MPI_SUCCESS;
    MPI_Request *handles = (MPI_Request *)words[1];

    if (!handles || count <= 0)
        return start_all(count, handles);
    for (int i = 0; i <= count && code == MPI_SUCCESS; i++) {
        if (i < count && !start(handles[i], &code))
            continue;
        if (i > first && code == MPI_SUCCESS)
            code = start_all(i - first, handles + first);
        first = i + 1;
    }
    return code;
}

int shim_free_request(const uintptr_t *words, shim_function *next)
{
    MPI_Request *handle = (MPI_Request *)words[0];

    shim_lock_take();
    struct shim_pending *pending = handle ? shim_table_find(*handle) : NULL;
    bool is_ours_alone = pending && pending->has_own_handle;
    MPI_Datatype wrapper = pending ? pending->wrapper : 0;

    if (pending)
        shim_table_abandon(pending);
    shim_lock_give();
    shim_table_drive();
    shim_holds_settle();
    if (is_ours_alone) {
        *handle = pmpi.request_null;
        return MPI_SUCCESS;
    }

    int code = ((int (*)(MPI_Request *))next)(handle);
    if (wrapper && code == MPI_SUCCESS)
        shim_wrapper_end(wrapper);
    return code;
}
