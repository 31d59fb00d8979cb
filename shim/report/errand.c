#include "shim/report/errand.h"

#include "core/thread.h"

#include <stdio.h>
#include <stdlib.h>

struct errand {
    int (*work)(const char *text, size_t bytes);
    int status;
    char message[CORE_MESSAGE_BYTES];
    size_t bytes;
    char text[];
};

static void *run(void *argument)
{
    struct errand *errand = argument;

    errand->status = errand->work(errand->text, errand->bytes);
    snprintf(errand->message, sizeof errand->message, "%s", core_error_text());
    return NULL;
}

int shim_errand_run(int (*work)(const char *text, size_t bytes), const char *text, size_t bytes)
{
    struct errand *errand = malloc(sizeof *errand + bytes);
    pthread_t thread;

    if (!errand)
        return core_fail(CORE_ERR_MEMORY, "out of memory");
    errand->work = work;
    errand->bytes = bytes;
    memcpy(errand->text, text, bytes);

    int status = core_thread_start(&thread, "pgshim-errand", run, errand);
    if (status == CORE_OK && !core_thread_join_within(thread, SHIM_ERRAND_LIMIT_S)) {
        pthread_detach(thread); /* it keeps `errand` */
        return core_fail(CORE_ERR_TIMEOUT, "its file system has not answered for %d s",
                         SHIM_ERRAND_LIMIT_S);
    }
    if (status == CORE_OK && errand->status != CORE_OK)
        status = core_fail(errand->status, "%s", errand->message);
    free(errand);
    return status;
}
