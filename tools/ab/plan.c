#include "tools/ab/plan.h"

double ab_plan_run_s(const struct ab_progress *progress, int side)
{
    const double best_first[] = {progress->longest_s[side], progress->longest_s[!side],
                                 progress->warm_up_s};

    for (size_t i = 0; i < CORE_LENGTH(best_first); i++)
        if (best_first[i] > 0)
            return best_first[i];
    return progress->earlier_s;
}

enum ab_stop ab_plan_next(const struct ab_flags *flags, const struct ab_progress *progress,
                          const struct stats_result *wall)
{
    bool never_works = progress->successes[AB_STOCK] == 0 || progress->successes[AB_SHIMMED] == 0;
    /* A warm-up is wasted unless a pair fits after it. */
    double needed_s = ab_plan_run_s(progress, AB_STOCK) +
                      ab_plan_run_s(progress, AB_SHIMMED) * (1 + progress->warm_ups_left);

    if (flags->precision > 0 && progress->pairs >= progress->least_pairs &&
        stats_is_narrow(wall, flags->precision))
        return AB_STOP_PRECISION;
    if (flags->runs > 0 && progress->pairs >= flags->runs)
        return AB_STOP_RUNS;
    if (progress->earlier_pairs + progress->pairs >= AB_MAX_RUNS)
        return AB_STOP_LIMIT;
    if (progress->pairs > 0 && never_works && progress->failures >= 2)
        return AB_STOP_FAILURES;
    if (flags->budget_s > 0 && progress->spent_s + needed_s > flags->budget_s)
        return AB_STOP_BUDGET;
    return AB_GO_ON;
}
