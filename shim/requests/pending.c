#include "shim/requests/pending.h"

#include "core/log.h"
#include "group/guards/twin.h"
#include "shim/run.h"

#include <stdlib.h>

static const char *name_of(const struct shim_pending *pending)
{
    return core_form_mpi_name(pending->form, pending->coll);
}

void shim_pending_pack(struct shim_pending *pending)
{
#ifdef HAVE_GPU
    if (CORE_UNLIKELY(pending->shadows) && pending->form == CORE_PERSISTENT &&
        shim_shadows_refill(pending->shadows) != CORE_OK)
        shim_world_stop(true);
#endif
    if (pending->has_plan && shim_plan_is_indirect(&pending->plan))
        shim_plan_pack(&pending->plan);
}

/* It starts before the task has had anything, so both find the same input. */
void shim_pending_start_twin(struct shim_pending *pending)
{
    struct shm_board *board = pending->plan.task.board;

    if (!pending->twin && !(pending->twin = group_twin_make(&pending->plan.task)))
        shim_world_stop(true);
    pending->twin_has_ended = false;
    shm_task_prepare(pending->twin, board);
    shm_board_enter(board);
    shm_task_start(pending->twin);
}

static void verify(const struct shim_pending *pending)
{
    const struct shm_task *task = &pending->plan.task,
                          *failed = task->status != CORE_OK ? task : pending->twin;

    if (failed->status != CORE_OK)
        core_error_set("%s", failed->failure ? failed->failure : "");
    else if (group_twin_check(task, pending->twin) == CORE_OK)
        return;
    core_error_set("PGSHIM_VERIFY: %s: %s", name_of(pending), core_error_text());
    shim_world_stop(true);
}

static void note(struct shim_pending *pending, int status)
{
    if (pending->status == CORE_OK && status != CORE_OK) {
        pending->status = status;
        free(pending->plan.task.failure);
        pending->plan.task.failure = strdup(core_error_text());
    }
}

void shim_pending_unpack(struct shim_pending *pending)
{
    if (CORE_UNLIKELY(pending->twin))
        verify(pending);
    if (pending->has_plan && shim_plan_is_indirect(&pending->plan))
        note(pending, shim_plan_unpack(&pending->plan, pending->status));
#ifdef HAVE_GPU
    if (CORE_UNLIKELY(pending->shadows) && core_status_is_in_step(pending->status))
        note(pending, shim_shadows_keep(pending->shadows));
#endif
}

void shim_pending_clear(struct shim_pending *pending)
{
    if (pending->has_plan)
        shim_plan_free(&pending->plan);
    if (CORE_LIKELY(!pending->own_board && !pending->twin && !pending->shadows && !pending->hold &&
                    !pending->plan.task.failure))
        return;
    if (pending->own_board)
        shm_board_close(pending->own_board);
    if (pending->hold)
        shim_hold_end(pending->hold);
#ifdef HAVE_GPU
    if (pending->shadows)
        (void)shim_shadows_close(pending->shadows, false);
#endif
    free(pending->shadows);
    free(pending->twin);
    free(pending->plan.task.failure);
    pending->own_board = NULL;
    pending->hold = NULL;
    pending->shadows = NULL;
    pending->twin = NULL;
    pending->plan.task.failure = NULL;
}

static const struct shim_comm *live_comm(const struct shim_pending *pending)
{
    const struct shim_comm *comm = pending->comm;

    return comm->serial == pending->comm_serial && !comm->is_detached ? comm : NULL;
}

MPI_Comm shim_pending_error_comm(const struct shim_pending *pending)
{
    return live_comm(pending) ? pending->comm->coord.comm : pmpi.comm_world;
}

struct shim_call_name shim_pending_describe_wait(void *subject, bool *marks)
{
    const struct shim_pending *pending = subject;

    shim_lock_take();
    if (marks && !pending->has_ended)
        shm_task_mark_late(&pending->plan.task, marks);
    shim_lock_give();
    return shim_guard_name(live_comm(pending), pending->form, pending->coll);
}

int shim_pending_complain(const struct shim_pending *pending)
{
    const char *text = pending->plan.task.failure;

    core_log(CORE_LOG_ERROR, "%s failed: %s", core_form_name(pending->form, pending->coll),
             text ? text : "out of memory");
    return shim_code_of(pending->status);
}
