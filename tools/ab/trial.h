/* One run of the user's command, with what comes before and after it. */
#pragma once

#include "tools/ab/flags.h"

struct ab_trial {
    const char *name, *directory, *label;
    int side;
    bool is_warm_up;
    double deadline_s; /* by tools_child_now_s(); 0 for none */

    const char *failure, *clue; /* NULL, or what went wrong and the file that may explain it */
    bool is_cut_short;          /* by the deadline */
    double wall_seconds;
    struct job job;
};

/* Fills the second part. */
void ab_trial_run(const struct ab_flags *flags, struct ab_trial *trial);

/* Where a run's copy of one of the flags' outputs lies. */
const char *ab_trial_output(const struct ab_flags *flags, const char *directory, size_t index);
