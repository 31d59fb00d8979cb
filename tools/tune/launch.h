/* One job of the benchmark, with the shim, through the user's launcher. */
#pragma once

#include "tools/benchmark.h"

struct tune_launch {
    char **argv;
    const char *transport; /* for PGSHIM_TRANSPORT */
    const char *progress;
    double timeout_s; /* 0 for none */
    bool is_quiet;    /* a failure does not show the end of the job's stderr */

    char *output;        /* NULL after a failure */
    const char *failure; /* as tools_child_run gives it */
    double seconds;
};

/* Dies if the user interrupts it. */
void tune_launch(struct tune_launch *launch);
