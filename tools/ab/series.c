#include "tools/ab/series.h"

#include "tools/child.h"

#include <math.h>

struct series {
    const struct ab_flags *flags;
    struct ab_history *history;
    struct ab_store *store;
    double start_s;
    int started;
};

static const char *label_of(const struct series *series, const char *name)
{
    const struct ab_flags *flags = series->flags;
    double margin = measure_wall(&series->history->comparison).change.margin;

    if (flags->runs > 0)
        return tools_format("run %d of %d, %s", series->started, flags->warm_ups + 2 * flags->runs,
                            name);
    return tools_format(
        "run %d, %s%s", series->started, name,
        isfinite(margin) ? tools_format(", +/- %s so far", page_number(margin, PAGE_SHARE)) : "");
}

static void refuse_other_size(const struct series *series, const struct job *job)
{
    const char *cause = ab_history_other_size(series->history, job);

    if (!cause)
        return;
    if (!series->flags->keep_in)
        tools_scratch_remove(series->history->now.directory);
    tools_die("%s is from another size of job: %s; give --resume another file",
              series->flags->resume, cause);
}

static void run_once(struct series *series, int side, bool is_warm_up)
{
    struct ab_history *history = series->history;
    struct ab_progress *progress = &history->progress;
    const char *name = is_warm_up ? tools_format("warm-up-%d", history->warm_ups + 1)
                                  : tools_format("%s-%d", history->comparison.sides[side].name,
                                                 progress->earlier_pairs + progress->pairs + 1);
    double start_s = tools_child_now_s(), budget_s = series->flags->budget_s;

    series->started++;
    struct ab_trial trial = {.name = name,
                             .directory = tools_format("%s/%s", history->now.directory, name),
                             .label = label_of(series, name),
                             .side = side,
                             .is_warm_up = is_warm_up,
                             .deadline_s = budget_s > 0 ? series->start_s + budget_s : 0};

    ab_trial_run(series->flags, &trial);
    double took_s = tools_child_now_s() - start_s;

    if (tools_child_interruption()) {
        history->stop = AB_STOP_SIGNAL;
        return;
    }
    if (trial.is_cut_short) {
        history->stop = AB_STOP_BUDGET;
        /* One that is far later than the others may hang, and that is a failure. */
        if (took_s < 2 * ab_plan_run_s(progress, side) || ab_plan_run_s(progress, side) == 0) {
            history->cut_short = name;
            if (!history->now.finished_count[side] && !history->comparison.sides[side].count) {
                history->may_hang = history->comparison.sides[side].name;
                history->now.is_kept = true;
            }
            return;
        }
    }
    if (trial.failure) {
        fprintf(stderr, "pgshim: run %s %s\n", name, trial.failure);
        tools_child_show_tail(trial.clue);
    } else if (is_warm_up) {
        progress->warm_up_s = took_s;
    } else {
        progress->longest_s[side] = fmax(progress->longest_s[side], took_s);
    }
    if (!trial.failure)
        refuse_other_size(series, &trial.job);
    ab_history_add(history, &trial);
    ab_store_save(series->store, series->flags, history);
}

void ab_series_run(const struct ab_flags *flags, struct ab_history *history, struct ab_store *store)
{
    struct series series = {flags, history, store, .start_s = tools_child_now_s()};
    struct ab_progress *progress = &history->progress;

    while (history->stop == AB_GO_ON) {
        struct stats_result wall = measure_wall(&history->comparison);

        progress->spent_s = tools_child_now_s() - series.start_s;
        if ((history->stop = ab_plan_next(flags, progress, &wall)) != AB_GO_ON)
            break;
        if (progress->warm_ups_left > 0) {
            /* Outputs are compared the better, the more stock runs show what varies. */
            run_once(&series, flags->output_count > 0 ? AB_STOCK : AB_SHIMMED, true);
            progress->warm_ups_left--;
            continue;
        }
        /* Each side goes first in every other pair, so that a drift favours neither. */
        int first = (progress->earlier_pairs + progress->pairs) % 2 == 0 ? AB_STOCK : AB_SHIMMED;

        run_once(&series, first, false);
        if (history->stop == AB_GO_ON)
            run_once(&series, !first, false);
        progress->pairs++;
    }
}
