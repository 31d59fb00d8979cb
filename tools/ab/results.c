#include "tools/ab/results.h"

#include "core/settings.h"
#include "tools/ab/output.h"
#include "tools/compare.h"

#include <math.h>

static const char *const stop_names[] = {
    [AB_GO_ON] = NULL,           [AB_STOP_RUNS] = "runs",   [AB_STOP_PRECISION] = "precision",
    [AB_STOP_BUDGET] = "budget", [AB_STOP_LIMIT] = "limit", [AB_STOP_FAILURES] = "failures",
    [AB_STOP_SIGNAL] = "signal"};

static const struct job *last_shimmed_job(const struct ab_history *history)
{
    const struct compare_side *side = &history->comparison.sides[AB_SHIMMED];

    return &side->jobs[side->count ? side->count - 1 : 0];
}

json_t *ab_results_json(const struct ab_flags *flags, const struct ab_history *history)
{
    const struct comparison *comparison = &history->comparison;
    struct page_table measures = compare_table(comparison);
    struct page_table fallbacks = job_fallbacks(last_shimmed_job(history));
    json_t *root = json_pack("{si}", "format", AB_FORMAT);

    json_object_update(root, history->setup);
    json_t *rest = json_pack(
        "{sssssisfsbssss?sisIsO?sisosososOsOss}", "before", comparison->sides[AB_STOCK].name,
        "after", comparison->sides[AB_SHIMMED].name, "confidence_percent", STATS_CONFIDENCE_PERCENT,
        "matters", flags->matters, "sequential", comparison->is_sequential, "verdict",
        page_plain(compare_verdict(comparison)), "stopped", stop_names[history->stop],
        "failed_runs", history->failures, "verified_calls",
        (json_int_t)compare_verified_calls(comparison), "output", history->output,
        "uncompared_runs", history->uncompared_runs, "unsettled", ab_history_unsettled(history),
        "measures", page_table_json(&measures), "fallbacks", page_table_json(&fallbacks), "batches",
        history->batches, "runs", history->runs, "not_counted", compare_not_counted);

    json_object_update(root, rest);
    json_decref(rest);
    return root;
}

void ab_results_write(const json_t *root, FILE *file)
{
    json_dumpf(root, file, JSON_INDENT(2) | JSON_REAL_PRECISION(9));
    fputc('\n', file);
}

static const char *about_runs(const struct ab_history *history)
{
    const struct compare_side *sides = history->comparison.sides;
    const struct job *job = last_shimmed_job(history);
    size_t batches = json_array_size(history->batches);

    return tools_format("%zu stock and %zu pgshim runs%s%s%s", sides[AB_STOCK].count,
                        sides[AB_SHIMMED].count,
                        batches > 1 ? tools_format(" in %zu batches", batches) : "",
                        job->ranks > 0 ? "; " : "", job->ranks > 0 ? job_describe(job) : "");
}

static const char *about_failures(const struct ab_history *history)
{
    return tools_format("%d of %zu runs failed, and %s not in the figures.%s", history->failures,
                        json_array_size(history->runs), history->failures == 1 ? "is" : "are",
                        history->progress.failures > 0
                            ? tools_format(" The output is in %s", history->now.directory)
                            : "");
}

static const char *about_lack_of_time(const struct ab_flags *flags,
                                      const struct ab_history *history)
{
    double run_s = ab_plan_run_s(&history->progress, AB_STOCK);

    if (history->may_hang)
        return tools_format("Run %s, with %s, had not ended when the budget of %s was spent. It "
                            "hangs, or needs more time. Its output is in %s",
                            history->cut_short, history->may_hang,
                            page_number(flags->budget_s, PAGE_SECONDS), history->now.directory);
    return tools_format(
        "The budget of %s was too small for a pair of runs%s%s.",
        page_number(flags->budget_s, PAGE_SECONDS), flags->warm_ups > 0 ? " after the warm-up" : "",
        run_s > 0 ? tools_format(": a run takes about %s", page_number(run_s, PAGE_SECONDS)) : "");
}

static void show_progress(struct page *page, const struct ab_flags *flags,
                          const struct ab_history *history)
{
    struct stats_result wall = measure_wall(&history->comparison);
    double more = stats_runs_to_narrow(&wall, flags->precision);

    if (flags->precision > 0 && stats_is_narrow(&wall, flags->precision))
        page_paragraph(page,
                       tools_format("The interval is within +/- %g%%, as asked%s.",
                                    100 * flags->precision,
                                    history->stop == AB_STOP_PRECISION && !history->progress.pairs
                                        ? ", so nothing was run"
                                        : ""));
    else if (isfinite(more))
        page_paragraph(page, tools_format("Not yet within +/- %g%%: that takes about %.0f more "
                                          "run%s of each side.",
                                          100 * flags->precision, more, more == 1 ? "" : "s"));
    if (history->stop == AB_STOP_LIMIT)
        page_paragraph(page,
                       tools_format("The limit of %d runs of each side is reached.", AB_MAX_RUNS));
    if (history->cut_short && !history->may_hang)
        page_paragraph(page, tools_format("Run %s was ended when the budget was spent, and is not "
                                          "in the figures.",
                                          history->cut_short));
}

static void show_caveats(struct page *page, const struct ab_flags *flags,
                         const struct ab_history *history)
{
    const struct comparison *comparison = &history->comparison;
    size_t unpaired = measure_unpaired(comparison), unreported = 0;

    for (int side = 0; side < COMPARE_SIDES && !flags->is_bare; side++)
        for (size_t i = 0; i < comparison->sides[side].count; i++)
            unreported += comparison->sides[side].jobs[i].ranks == 0;
    if (json_array_size(history->batches) > 1)
        page_paragraph(
            page, tools_format("The sides are compared within each batch, so a batch's own speed "
                               "does not count.%s",
                               unpaired > 0 ? tools_format(" Left out, since their batch lacks the "
                                                           "other side: %zu of the runs.",
                                                           unpaired)
                                            : ""));
    if (unreported > 0)
        page_paragraph(page,
                       tools_format("Only the wall time is known of %zu of the runs.", unreported));
    if (core_settings.verify && compare_verified_calls(comparison) == 0)
        page_paragraph(page, flags->is_bare
                                 ? "PGSHIM_VERIFY slowed pgshim's runs. Without --bare, ab counts "
                                   "the calls that it checks."
                                 : "PGSHIM_VERIFY is on, but checked no call.");
}

static void show_runs(struct page *page, const struct ab_history *history)
{
    const struct page_column columns[] = {
        {"run", NULL, PAGE_WORDS},
        {json_array_size(history->batches) > 1 ? "batch" : NULL, NULL, PAGE_COUNT},
        {"wall time", NULL, PAGE_SECONDS},
        {history->failures > 0 ? "failure" : NULL, NULL, PAGE_WORDS}};
    struct page_table table =
        page_table_new(columns, CORE_LENGTH(columns), json_array_size(history->runs));

    for (size_t i = 0; i < json_array_size(history->runs); i++) {
        const json_t *run = json_array_get(history->runs, i);
        const json_t *seconds = json_object_get(run, "wall_seconds");

        page_table_add(&table,
                       (union page_cell[]){
                           {json_string_value(json_object_get(run, "run"))},
                           {.number = fmax(json_number_value(json_object_get(run, "batch")), 1)},
                           {.number = json_is_number(seconds) ? json_number_value(seconds) : NAN},
                           {json_string_value(json_object_get(run, "failure"))}});
    }
    page_heading(page, "Each run");
    page_table_show(page, &table);
}

static void show(const struct ab_flags *flags, const struct ab_history *history,
                 enum page_format format)
{
    struct page page = page_open(format, flags->targets.paths[format], "Stock MPI against pgshim");

    page_code(&page, tools_quote(flags->command));
    page_code(&page, about_runs(history));
    if (history->failures > 0)
        page_verdict(&page, about_failures(history));
    if (ab_history_lacked_time(history))
        page_verdict(&page, about_lack_of_time(flags, history));
    compare_show_figures(&page, &history->comparison);
    show_progress(&page, flags, history);
    show_caveats(&page, flags, history);
    job_show_fallbacks(&page, last_shimmed_job(history));
    ab_output_show(&page, history);
    if (history->progress.failures > 0 || format == PAGE_HTML)
        show_runs(&page, history);
    if (format == PAGE_JSON) {
        json_t *root = ab_results_json(flags, history);

        ab_results_write(root, page.file);
        json_decref(root);
    }
    page_close(&page);
}

void ab_results_show(const struct ab_flags *flags, const struct ab_history *history)
{
    for (enum page_format format = 0; format < PAGE_FORMAT_COUNT; format++)
        if (flags->targets.paths[format])
            show(flags, history, format);
}
