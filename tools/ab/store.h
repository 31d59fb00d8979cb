/* The files that hold the runs so far: that of --resume, and that of --json. Each is whole at any
 * moment, so a batch job that is killed loses only the run that it was in. */
#pragma once

#include "tools/ab/history.h"

struct ab_store {
    const char *resume, *json; /* NULL if there is none that can be replaced */
    int lock;                  /* an open file: the one that `resume` names now */
};

/* Reads the file of --resume into the history, and keeps other batch jobs off it. Takes
 * the file of --json out of the flags' targets, if it will write it. */
struct ab_store ab_store_open(struct ab_flags *flags, struct ab_history *history);

void ab_store_save(struct ab_store *store, const struct ab_flags *flags,
                   const struct ab_history *history);
