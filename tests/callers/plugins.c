/*
 * usage: plugins STEP...  Uses libraries as Python does. Steps: now:LIBRARY, lazy:LIBRARY,
 * global:LIBRARY and deep:LIBRARY open one; close closes the last; churn:LIBRARY has a thread open,
 * check and close one until the end. Any other names a function, of the last library that has it.
 */
#include <dlfcn.h>
#include <err.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

static void *libraries[16];
static int library_count;
static atomic_bool is_over;

static void *open_library(const char *path, int flags)
{
    void *library = dlopen(path, flags);

    if (!library)
        errx(1, "%s", dlerror());
    if (dlerror())
        errx(1, "opening %s left an error", path);
    return library;
}

/* From one place, so that a function that ends in a tail call leaves no trace of its library. */
static __attribute__((noinline)) void call(void *function, const char *name)
{
    if (!function || ((int (*)(void))function)() != 0)
        errx(1, "%s failed", name);
}

static void *churn(void *path)
{
    do {
        void *library = open_library(path, RTLD_NOW);

        call(dlsym(library, "own_names"), "own_names");
        dlclose(library);
    } while (!is_over);
    return NULL;
}

static int flags_of(const char *step)
{
    return step[0] == 'n'   ? RTLD_NOW
           : step[0] == 'l' ? RTLD_LAZY
           : step[0] == 'g' ? RTLD_LAZY | RTLD_GLOBAL
                            : RTLD_LAZY | RTLD_DEEPBIND;
}

int main(int argc, char **argv)
{
    pthread_t thread = pthread_self();

    for (char **step = argv + 1; step < argv + argc; step++) {
        char *path = strchr(*step, ':');
        void *function = NULL;

        if (strcmp(*step, "close") == 0) {
            dlclose(libraries[--library_count]);
        } else if (path && **step == 'c') {
            pthread_create(&thread, NULL, churn, path + 1);
        } else if (path) {
            libraries[library_count++] = open_library(path + 1, flags_of(*step));
        } else {
            for (int i = library_count - 1; i >= 0 && !function; i--)
                function = dlsym(libraries[i], *step);
            call(function, *step);
        }
    }
    is_over = 1;
    return pthread_equal(thread, pthread_self()) ? 0 : pthread_join(thread, NULL);
}
