/* Whether to start another pair of runs. */
#pragma once

#include "tools/ab/flags.h"

enum ab_stop {
    AB_GO_ON,
    AB_STOP_RUNS,
    AB_STOP_PRECISION,
    AB_STOP_BUDGET,
    AB_STOP_LIMIT,
    AB_STOP_FAILURES,
    AB_STOP_SIGNAL,
};

struct ab_progress {
    int pairs, earlier_pairs; /* tried, in this batch and before it */
    int least_pairs;          /* in this batch, even if the interval is narrow */
    int warm_ups_left, failures;
    int successes[COMPARE_SIDES];
    double spent_s;
    /* What a run takes with its hooks: the longest of each side in this batch; the last warm-up;
     * the last of the earlier batches. 0 if there was none. */
    double longest_s[COMPARE_SIDES], warm_up_s, earlier_s;
};

/* What the next run of a side may be expected to take, or 0 if nothing tells. */
double ab_plan_run_s(const struct ab_progress *progress, int side);

/* Before each warm-up and each pair. */
enum ab_stop ab_plan_next(const struct ab_flags *flags, const struct ab_progress *progress,
                          const struct stats_result *wall);
