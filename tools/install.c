#include "tools/install.h"

#include "tools/tools.h"

#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SHIM_NAME "libpgshim.so"
#define PRELOAD_SEPARATORS ": "

static char *resolve(const char *path)
{
    char resolved[PATH_MAX];

    return realpath(path, resolved) ? tools_format("%s", resolved) : NULL;
}

static bool is_same_file(const char *a, const char *b)
{
    return a && b && strcmp(a, b) == 0;
}

static const char *own_directory(void)
{
    char *self = resolve("/proc/self/exe");

    return self ? dirname(self) : PGSHIM_BINDIR;
}

const char *tools_find_shim(void)
{
    /* The build tree, then an installation that has been moved. */
    static const char *const nearby[] = {".libs", "../lib", "../lib64"};
    const char *here = own_directory(), *path = NULL;

    if (!is_same_file(here, resolve(PGSHIM_BINDIR)))
        for (size_t i = 0; i < CORE_LENGTH(nearby) && !path; i++)
            path = resolve(tools_format("%s/%s/" SHIM_NAME, here, nearby[i]));
    return path ? path : resolve(PGSHIM_LIBDIR "/" SHIM_NAME);
}

const char *tools_preload_without_shim(void)
{
    const char *given = getenv("LD_PRELOAD"), *kept = "";
    char *rest = tools_format("%s", given ? given : "");

    for (const char *entry; (entry = strsep(&rest, PRELOAD_SEPARATORS));)
        if (*entry && !strstr(entry, SHIM_NAME))
            kept = tools_format("%s%s%s", kept, *kept ? ":" : "", entry);
    return kept;
}

const char *tools_preload_with_shim(void)
{
    const char *shim = tools_find_shim(), *others = tools_preload_without_shim();

    if (!shim)
        tools_die("cannot find " SHIM_NAME " in %s/../lib or " PGSHIM_LIBDIR "; reinstall pgshim",
                  own_directory());
    if (strpbrk(shim, PRELOAD_SEPARATORS))
        tools_die("LD_PRELOAD cannot hold %s; install into a path with no space or colon", shim);
    /* Last, as sanitizers and profilers need to be first. */
    return tools_format("%s%s%s", others, *others ? ":" : "", shim);
}

static const char *as_program(const char *path)
{
    struct stat about;
    bool runs = stat(path, &about) == 0 && S_ISREG(about.st_mode) && access(path, X_OK) == 0;

    return runs ? resolve(path) : NULL;
}

const char *tools_find_program(const char *name)
{
    const char *path = getenv("PATH"), *found = NULL;
    char *rest = tools_format("%s", path ? path : "/bin:/usr/bin");

    if (strchr(name, '/'))
        return as_program(name);
    for (const char *directory; !found && (directory = strsep(&rest, ":"));)
        found = as_program(tools_format("%s/%s", *directory ? directory : ".", name));
    return found;
}

const char *tools_find_bench(const char *launcher)
{
    const char *wanted = tools_find_program(launcher), *found = NULL;
    char *mpis = tools_format("%s", PGSHIM_MPI_LIST);

    /* Each entry is NAME:FAMILY:MPICC:MPIRUN. */
    for (char *entry; !found && (entry = strsep(&mpis, " ")) && *entry;)
        if (is_same_file(wanted, resolve(strrchr(entry, ':') + 1)))
            found = as_program(
                tools_format("%s/pgshim-bench.%s", own_directory(), strsep(&entry, ":")));
    return found ? found : as_program(tools_format("%s/pgshim-bench", own_directory()));
}
