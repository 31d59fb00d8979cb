/* Asynchronous calls: a queue for each group, and a thread that starts with the first of them. */
#include "core/thread.h"
#include "pg/api.h"

#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

struct pg_request {
    pg_group *group; /* of no use once the request is done */
    pg_request *next;
    struct api_call call;
    atomic_bool is_done; /* the runner's last touch: it publishes the rest, and the buffers */
    int status;
    char message[CORE_MESSAGE_BYTES];
};

void api_queue_init(struct api_queue *queue)
{
    *queue =
        (struct api_queue){.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
}

/* With the lock held, and nobody running. Returns whether the first request is done. */
static bool run_first(pg_group *group, bool blocks)
{
    struct api_queue *queue = &group->queue;
    pg_request *request = queue->first;
    bool done;

    queue->is_running = true;
    pthread_mutex_unlock(&queue->lock);
    request->status = api_call_step(group, &request->call, blocks, &done);
    if (request->status != CORE_OK)
        snprintf(request->message, sizeof request->message, "%s", core_error_text());
    pthread_mutex_lock(&queue->lock);
    queue->is_running = false;
    if (done) {
        queue->first = request->next;
        request->is_done = true;
    }
    return done;
}

static void *work(void *argument)
{
    pg_group *group = argument;
    struct api_queue *queue = &group->queue;

    pthread_mutex_lock(&queue->lock);
    while (!queue->is_closing) {
        if (queue->first && !queue->is_running) {
            run_first(group, true);
            pthread_cond_broadcast(&queue->changed);
        } else {
            pthread_cond_wait(&queue->changed, &queue->lock);
        }
    }
    pthread_mutex_unlock(&queue->lock);
    return NULL;
}

/* For a group without a thread: goes as far as it can without waiting. */
static void nudge(pg_group *group)
{
    while (group->queue.first && run_first(group, false))
        continue;
}

/* A peer may first need a message of the program's, and the worker may not be allowed to call MPI.
 */
static bool caller_drives_mpi(const pg_group *group)
{
    return group->coord->is_mpi && group->backend != &api_backend_mpi;
}

/* With the lock held, and the worker running. May return early. */
static void await_worker(pg_group *group, struct core_wait *wait)
{
    struct api_queue *queue = &group->queue;

    if (!caller_drives_mpi(group)) {
        pthread_cond_wait(&queue->changed, &queue->lock);
        return;
    }
    pthread_mutex_unlock(&queue->lock);
    api_mpi_drive(group->coord);
    core_wait_skip_spin(wait);
    core_wait_step(wait); /* this thread has no watch, so it cannot fail */
    api_mpi_drive(NULL);
    pthread_mutex_lock(&queue->lock);
}

/* Until `last` is done or, if it is NULL, all are. Running them here saves waking the worker. */
static void finish(pg_group *group, const pg_request *last)
{
    struct api_queue *queue = &group->queue;
    struct core_wait wait = core_wait_for(-1);

    pthread_mutex_lock(&queue->lock);
    while (last ? !last->is_done : queue->first != NULL) {
        if (queue->is_running)
            await_worker(group, &wait);
        else
            run_first(group, true);
    }
    if (!group->may_use_thread)
        nudge(group);
    else if (queue->first)
        pthread_cond_broadcast(&queue->changed);
    pthread_mutex_unlock(&queue->lock);
}

void api_queue_drain(pg_group *group)
{
    /* Without a worker, no other thread touches the queue. */
    if (group->queue.has_worker || group->queue.first)
        finish(group, NULL);
}

void api_queue_close(pg_group *group)
{
    struct api_queue *queue = &group->queue;

    api_queue_drain(group);
    if (!queue->has_worker)
        return;
    pthread_mutex_lock(&queue->lock);
    queue->is_closing = true;
    pthread_cond_broadcast(&queue->changed);
    pthread_mutex_unlock(&queue->lock);
    pthread_join(queue->worker, NULL);
}

static void enqueue(pg_group *group, pg_request *request)
{
    struct api_queue *queue = &group->queue;

    request->group = group;
    request->next = NULL;
    request->call.is_async = true;
    atomic_init(&request->is_done, false);
    pthread_mutex_lock(&queue->lock);
    *(queue->first ? &queue->last->next : &queue->first) = request;
    queue->last = request;
    if (!group->may_use_thread)
        nudge(group);
    pthread_mutex_unlock(&queue->lock);
    pthread_cond_broadcast(&queue->changed);
}

int api_issue(pg_group *group, const struct api_arguments *arguments, pg_request **out_request)
{
    if (!out_request)
        return api_require(NULL, "out_request");
    *out_request = NULL;

    pg_request *request = malloc(sizeof *request);
    if (!request)
        return core_fail(CORE_ERR_MEMORY, "out of memory for a request");

    int status = api_call_check(group, arguments, &request->call);
    if (status == CORE_OK && group->may_use_thread && !group->queue.has_worker) {
        status = core_thread_start(&group->queue.worker, "pg-requests", work, group);
        group->queue.has_worker = status == CORE_OK;
    }
    if (status != CORE_OK) {
        api_call_release(&request->call);
        free(request);
        return status;
    }
    enqueue(group, request);
    *out_request = request;
    return CORE_OK;
}

static int collect(pg_request **request)
{
    int status = (*request)->status;

    if (status != CORE_OK)
        core_error_set("%s", (*request)->message);
    api_call_release(&(*request)->call);
    free(*request);
    *request = NULL;
    return status;
}

/* Whether it was under way when this process was forked. That sets the message. */
static bool is_parents(const pg_request *request)
{
    return !request->is_done && api_group_check_own(request->group) != CORE_OK;
}

int pg_request_wait(pg_request **request)
{
    if (!request || !*request)
        return api_require(request, "the pointer to the request");
    if (is_parents(*request))
        return CORE_ERR_STATE;
    if (!(*request)->is_done)
        finish((*request)->group, *request);
    return collect(request);
}

int pg_request_test(pg_request **request, int *out_done)
{
    if (!request || !out_done)
        return core_fail(CORE_ERR_ARGUMENT, "the pointer to the request, or out_done, is NULL");
    if (*request && is_parents(*request))
        return CORE_ERR_STATE;
    if (*request && !(*request)->is_done && !(*request)->group->may_use_thread) {
        pg_group *group = (*request)->group;

        pthread_mutex_lock(&group->queue.lock);
        nudge(group);
        pthread_mutex_unlock(&group->queue.lock);
    } else if (*request && !(*request)->is_done && caller_drives_mpi((*request)->group)) {
        api_mpi_drive((*request)->group->coord);
        core_wait_progress();
        api_mpi_drive(NULL);
    }
    *out_done = !*request || (*request)->is_done;
    if (!*out_done)
        sched_yield(); /* the worker may share this core, and the caller may be looping */
    return *request && *out_done ? collect(request) : CORE_OK;
}
