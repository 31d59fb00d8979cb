/* Threads of our own. */
#pragma once

#include "core/status.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>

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
