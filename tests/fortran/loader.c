/* usage: loader LIBRARY. Calls its run(), loaded late and locally, as Python loads an extension. */
#include <dlfcn.h>
#include <err.h>

int main(int argc, char **argv)
{
    void *library = argc == 2 ? dlopen(argv[1], RTLD_NOW | RTLD_LOCAL) : 0;
    void (*run)(void) = library ? (void (*)(void))dlsym(library, "run") : 0;

    if (!run)
        errx(1, "%s", dlerror());
    run();
    return 0;
}
