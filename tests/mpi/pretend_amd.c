/* A preload under which the machine seems to have an AMD GPU. */
#include <dlfcn.h>
#include <string.h>
#include <unistd.h>

int access(const char *name, int type)
{
    __typeof__(access) *next = dlsym(RTLD_NEXT, "access");

    return strcmp(name, "/dev/kfd") == 0 ? 0 : next(name, type);
}
