/* Preloaded. A report folder named "full" takes no file in the end, and one named "dead" never
 * answers; the wait for that one is cut short. */
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define NEXT(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

static atomic_bool is_stuck;

int rename(const char *old, const char *new)
{
    if (!strstr(new, "/full/"))
        return NEXT(rename)(old, new);
    errno = ENOSPC;
    return -1;
}

int mkdir(const char *path, mode_t mode)
{
    while (strstr(path, "/dead/")) {
        is_stuck = true;
        pause();
    }
    return NEXT(mkdir)(path, mode);
}

int pthread_timedjoin_np(pthread_t thread, void **result, const struct timespec *deadline)
{
    (void)deadline;
    while (!is_stuck)
        if (pthread_tryjoin_np(thread, result) == 0)
            return 0;
    return ETIMEDOUT;
}
