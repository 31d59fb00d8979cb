/* The output of one `pgshim-bench --neighbours`, read back. */
#pragma once

#include "core/util.h"

enum tune_unit { TUNE_MICROSECONDS, TUNE_MESSAGES, TUNE_PERCENT };

struct tune_figure {
    enum tune_unit unit;
    char name[24];
    double bytes, value, distance_ns;
};

enum { TUNE_MOST_FIGURES = 128 };

struct tune_figures {
    const char *mpi;
    const char *obstacle; /* NULL if the shim has tuned the transport */
    int ranks_per_host;
    size_t count;
    struct tune_figure at[TUNE_MOST_FIGURES];
};

/* Cuts `text` up, and skips what the launcher has put in. NULL if it is not such output. */
const struct tune_figures *tune_figures_parse(char *text);

/* Whether both have the same figures in the same order. */
bool tune_figures_match(const struct tune_figures *a, const struct tune_figures *b);
