/*
 * Preloaded, lets Open MPI select its real PSM2 transport, over PSM2's own shared memory, with no
 * Omni-Path card. The files that stand for the card's are under HFI_SYSFS_PATH.
 */
#include <dlfcn.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>

int glob(const char *pattern, int flags, int (*on_error)(const char *, int), glob_t *found)
{
    __typeof__(glob) *next = dlsym(RTLD_NEXT, "glob");

    return next(strstr(pattern, "hfi1_") ? "hfi1_0/ports/1/state" : pattern, flags, on_error,
                found);
}

#define PRETEND(name)                                                              \
    int name(const char *path, void *out_status)                                   \
    {                                                                              \
        int (*next)(const char *, void *) = dlsym(RTLD_NEXT, #name);               \
                                                                                   \
        return next(strcmp(path, "/dev/hfi1_0") ? path : "/dev/null", out_status); \
    }

PRETEND(stat)
PRETEND(stat64)
