/* pgshim run: becomes the launcher, so that output, signals and exit status are its own. */
#include "core/settings.h"
#include "tools/install.h"
#include "tools/tools.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

static int run(int argc, char **argv)
{
    static const struct option flags[] = {{"help", no_argument, NULL, 'h'}, {0}};

    tools_next_flag(&tools_run, argc, argv, "+h", flags);
    if (optind == argc)
        tools_die("nothing to run; try `pgshim run -- mpirun -n 4 ./app`");
    tools_require(core_settings_load());
    setenv("LD_PRELOAD", tools_preload_with_shim(), 1);
    execvp(argv[optind], argv + optind);
    int status = errno == ENOENT ? 127 : 126;

    fprintf(stderr, "pgshim: cannot run %s: %m\n", argv[optind]);
    return status;
}

const struct tools_command tools_run = {
    .name = "run",
    .summary = "run a job with pgshim on every host",
    .help = "usage: pgshim run -- LAUNCHER [ARGUMENT...]\n"
            "Runs the launcher with libpgshim.so preloaded. The preload and the PGSHIM_* settings\n"
            "reach every host. Output, signals and the exit status pass through.\n\n"
            "  PGSHIM_REPORT=1 pgshim run -- mpirun -n 4 ./app\n",
    .run = run,
};
