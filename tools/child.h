/* Running another program and waiting for it, with progress on a terminal. */
#pragma once

#include "core/util.h"

struct tools_child {
    char *const *argv;
    /* Names and values in turn, ending with NULL. An empty value unsets. May be NULL. */
    const char *const *environment;
    const char *input, *output; /* files; NULL for /dev/null */
    const char *errors;         /* NULL for the same as `output` */
    double timeout_s;           /* 0 for none */
    const char *progress;       /* what to show meanwhile, or NULL */
};

/* For `environment`: the guards would slow what is timed. */
#define TOOLS_CHILD_NO_GUARDS \
    "PGSHIM_VERIFY", "", "PGSHIM_REPRODUCIBLE", "", "PGSHIM_HANG_WARN", "0", "PGSHIM_TIMEOUT", ""

/* Returns NULL on success, or what happened, as in "exited with status 3". */
const char *tools_child_run(const struct tools_child *child, double *out_seconds);

/* The clock that times children. */
double tools_child_now_s(void);

/* The signal that asked this process to end while it waited, and was passed on; or 0. */
int tools_child_interruption(void);

/* Copies the last lines of a child's output to stderr. */
void tools_child_show_tail(const char *path);

/* Makes a directory from a template for mkdtemp, and gives its absolute path. */
const char *tools_scratch_make(const char *template);
void tools_scratch_remove(const char *directory);

/* The template for a directory that only this host needs to see. */
const char *tools_scratch_local(void);
