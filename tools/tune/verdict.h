/* Whether a tuning wins beyond noise and loses nowhere, from jobs with it and without. */
#pragma once

#include "tools/tune/figures.h"

enum { TUNE_MOST_ROUNDS = 15 };

/* One job of each round. All have the same figures. */
struct tune_runs {
    size_t count;
    const struct tune_figures *at[TUNE_MOST_ROUNDS];
};

struct tune_verdict {
    enum { TUNE_OPEN, TUNE_WINS, TUNE_FAILS } state; /* never open after the last round */
    const char *reason;                              /* why it fails */
    double speed; /* of the plain exchanges, as a multiple of stock's; NAN if not known */
};

struct tune_verdict tune_judge(const struct tune_runs *stock, const struct tune_runs *tuned);
