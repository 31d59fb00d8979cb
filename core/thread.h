/* Threads of our own. */
#pragma once

#include "core/status.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <time.h>

/* The thread takes none of the program's signals. `name` has 15 characters at most. */
static inline int core_thread_start(pthread_t *out_thread, const char *name, void *(*run)(void *),
                                    void *argument)
{
    sigset_t all, saved;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &saved);
    int error = pthread_create(out_thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &saved, NULL);
    if (error)
        return core_fail(CORE_ERR_SYSTEM, "cannot start a thread: %s", strerror(error));
    pthread_setname_np(*out_thread, name);
    return CORE_OK;
}

/* For the timed waits of POSIX, which go by the wall clock. */
static inline struct timespec core_thread_deadline(size_t seconds)
{
    struct timespec deadline;

    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += (time_t)seconds;
    return deadline;
}

/* False if it has not ended by then. */
static inline bool core_thread_join_within(pthread_t thread, size_t seconds)
{
    struct timespec deadline = core_thread_deadline(seconds);

    return pthread_timedjoin_np(thread, NULL, &deadline) == 0;
}
