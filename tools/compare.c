#include "tools/compare.h"

#include "tools/chart.h"

#include <math.h>
#include <string.h>

const char compare_not_counted[] = "point-to-point, one-sided and I/O calls";

static double matters_in(const struct comparison *comparison)
{
    return comparison->matters > 0 ? comparison->matters : COMPARE_MATTERS;
}

/* No time can fall by more than all of it. */
static double low_end(struct stats_estimate change)
{
    return change.value - change.margin < -1 ? -1 : change.value - change.margin;
}

static const char *interval_of(struct stats_estimate change)
{
    if (!isfinite(change.margin))
        return NULL;
    return tools_format("%s to %s", page_number(low_end(change), PAGE_CHANGE),
                        page_number(change.value + change.margin, PAGE_CHANGE));
}

/* The largest change that the interval holds, either way. */
static double reach_of(struct stats_estimate change)
{
    return fabs(change.value) + change.margin;
}

/* Rounded up, since it is a bound. */
static const char *reach_text(struct stats_estimate change)
{
    return page_number(ceil(reach_of(change) * 1000) / 1000, PAGE_SHARE);
}

static const struct {
    const char *verdict, *conclusion; /* as JSON and CSV have them */
} words[] = {[STATS_UNKNOWN] = {"noise", "unknown"},
             [STATS_SAME] = {"noise", "same"},
             [STATS_LESS] = {"faster", "faster"},
             [STATS_MORE] = {"slower", "slower"}};

static const char *finding_text(enum stats_finding finding, struct stats_estimate change)
{
    if (!isfinite(change.margin))
        return NULL;
    if (finding == STATS_SAME)
        return tools_format("within %s", reach_text(change));
    return finding == STATS_UNKNOWN ? "cannot tell" : words[finding].verdict;
}

struct page_table compare_table(const struct comparison *comparison)
{
    struct measures measures;

    measure_all(comparison, &measures);
    bool repeats = isfinite(measures.rows[MEASURE_WALL].seconds.change.margin);
    bool has_calls = measures.count > MEASURE_ALL_COLLECTIVES;
    const struct page_column layout[] = {
        {"", "measure", PAGE_WORDS},
        {comparison->sides[COMPARE_BEFORE].name, "before_seconds", PAGE_SECONDS},
        {repeats ? "+/-" : NULL, "before_margin_seconds", PAGE_SECONDS},
        {comparison->sides[COMPARE_AFTER].name, "after_seconds", PAGE_SECONDS},
        {repeats ? "+/-" : NULL, "after_margin_seconds", PAGE_SECONDS},
        {"change", "change", PAGE_CHANGE},
        {NULL, "change_low", PAGE_CHANGE},
        {NULL, "change_high", PAGE_CHANGE},
        {repeats ? "interval" : NULL, NULL, PAGE_WORDS},
        {repeats ? "verdict" : NULL, NULL, PAGE_WORDS},
        {NULL, "verdict", PAGE_WORDS},
        {NULL, "before_calls", PAGE_COUNT},
        {has_calls ? "calls" : NULL, "after_calls", PAGE_COUNT},
        {has_calls ? "engine" : NULL, "after_engine", PAGE_WORDS},
        {NULL, "conclusion", PAGE_WORDS},
        {NULL, "largest_change", PAGE_SHARE},
        {NULL, "more_runs", PAGE_COUNT},
    };
    struct page_table table =
        page_table_new(memcpy(tools_alloc(1, sizeof layout), layout, sizeof layout),
                       CORE_LENGTH(layout), measures.count);

    for (const struct measure *row = measures.rows; row < measures.rows + measures.count; row++) {
        const struct stats_estimate *sides = row->seconds.sides, change = row->seconds.change;
        enum stats_finding finding = stats_find(change, matters_in(comparison));
        double more_runs = finding == STATS_UNKNOWN
                               ? stats_runs_to_know(&row->seconds, matters_in(comparison))
                               : 0;

        page_table_add(&table, (union page_cell[CORE_LENGTH(layout)]){
                                   {row->name},
                                   {.number = sides[COMPARE_BEFORE].value},
                                   {.number = sides[COMPARE_BEFORE].margin},
                                   {.number = sides[COMPARE_AFTER].value},
                                   {.number = sides[COMPARE_AFTER].margin},
                                   {.number = change.value},
                                   {.number = low_end(change)},
                                   {.number = change.value + change.margin},
                                   {interval_of(change)},
                                   {finding_text(finding, change)},
                                   {isfinite(change.margin) ? words[finding].verdict : NULL},
                                   {.number = row->calls[COMPARE_BEFORE]},
                                   {.number = row->calls[COMPARE_AFTER]},
                                   {row->engine},
                                   {words[finding].conclusion},
                                   {.number = reach_of(change)},
                                   {.number = more_runs},
                               });
    }
    return table;
}

static const char *about_more_runs(const struct stats_result *wall, double matters)
{
    double to_know = stats_runs_to_know(wall, matters), to_confirm = stats_runs_to_confirm(wall);

    return tools_format(
        "About %.0f more run%s of each side would show a difference, or rule out one of %g%%%s.",
        to_know, to_know == 1 ? "" : "s", 100 * matters,
        to_confirm < to_know / 2
            ? tools_format("; about %.0f would do if it is as large as it seems", to_confirm)
            : "");
}

static const char *about_wall_time(const struct comparison *comparison,
                                   const struct stats_result *wall)
{
    struct stats_estimate change = wall->change;
    const char *size = page_number(change.value, PAGE_CHANGE);
    double matters = matters_in(comparison);
    enum stats_finding finding = stats_find(change, matters);

    if (!isfinite(change.value))
        return "There are no wall times to compare.";
    if (!isfinite(change.margin))
        return tools_format(
            "Wall time changed by %s, but a single run cannot tell that from noise.", size);
    const char *figures = tools_format("wall time changed by %s (%s, with %d%% confidence)", size,
                                       interval_of(change), STATS_CONFIDENCE_PERCENT);

    if (finding == STATS_UNKNOWN)
        return tools_format("Cannot tell yet: %s. %s", figures, about_more_runs(wall, matters));
    if (finding == STATS_SAME)
        return tools_format("No difference larger than %s: %s.", reach_text(change), figures);
    return tools_format(
        "%s is %s: %s.%s", comparison->sides[COMPARE_AFTER].name, words[finding].verdict, figures,
        reach_of(change) <= matters
            ? tools_format(" That is less than the %g%% that matters.", 100 * matters)
            : "");
}

static const char *about_share(const struct comparison *comparison)
{
    double share = measure_share(comparison, false), from_init = measure_share(comparison, true);
    double matters = matters_in(comparison);
    const char *remark = share < matters ? ": too small a share to matter" : "";

    if (!isfinite(share))
        return "";
    /* In a short run, the launcher's start can hide what a real one would spend in them. */
    if (from_init >= matters && (share < matters || from_init > 1.25 * share))
        remark = tools_format(", and %s of its time from MPI_Init to MPI_Finalize",
                              page_number(from_init, PAGE_SHARE));
    return tools_format(" Collectives take %s of %s's wall time%s.", page_number(share, PAGE_SHARE),
                        comparison->sides[COMPARE_BEFORE].name, remark);
}

static const struct job *last_job(const struct comparison *comparison, int side)
{
    return &comparison->sides[side].jobs[comparison->sides[side].count - 1];
}

static const char *about_work(const struct comparison *comparison, const struct measure *all)
{
    const struct job *before = last_job(comparison, COMPARE_BEFORE);
    const struct job *after = last_job(comparison, COMPARE_AFTER);
    double calls = all->calls[COMPARE_BEFORE], other_calls = all->calls[COMPARE_AFTER];
    bool ran_any = false;

    if (isnan(calls + other_calls))
        return "";
    if (before->ranks != after->ranks)
        return tools_format(" The jobs differ in size: %.0f ranks against %.0f.", before->ranks,
                            after->ranks);
    if (fabs(other_calls - calls) > calls / 100)
        return tools_format(" The two did different work: %.0f calls against %.0f.", calls,
                            other_calls);
    for (size_t i = 0; i < after->row_count; i++)
        ran_any |= !after->rows[i].reason;
    return ran_any ? "" : " No call went through an engine of pgshim.";
}

/* NULL if every job ran to its end. */
static const char *about_partial(const struct comparison *comparison)
{
    const char *names = NULL;

    for (int side = 0; side < COMPARE_SIDES; side++) {
        const char *name = comparison->sides[side].name;

        if (last_job(comparison, side)->is_partial)
            names = names ? tools_format("%s and %s", names, name) : name;
    }
    return names ? tools_format("The two cannot be compared: %s never reached MPI_Finalize. A "
                                "partial report has rank 0's figures alone, for a part of the run.",
                                names)
                 : NULL;
}

double compare_verified_calls(const struct comparison *comparison)
{
    const struct compare_side *side = &comparison->sides[COMPARE_AFTER];
    double calls = 0;

    for (size_t i = 0; i < side->count; i++)
        calls += side->jobs[i].verified_calls;
    return calls;
}

static const char *about_verifying(const struct comparison *comparison)
{
    double calls = compare_verified_calls(comparison);

    if (calls == 0)
        return "";
    return tools_format("PGSHIM_VERIFY checked %.0f calls of %s. That takes time, so compare speed "
                        "without it. ",
                        calls, comparison->sides[COMPARE_AFTER].name);
}

static const char *about_figures(const struct comparison *comparison)
{
    struct measures measures;

    for (int side = 0; side < COMPARE_SIDES; side++)
        if (comparison->sides[side].count == 0 && comparison->has_failed[side])
            return tools_format("There is nothing to compare: no %s run succeeded.",
                                comparison->sides[side].name);
    if (!comparison->sides[COMPARE_BEFORE].count || !comparison->sides[COMPARE_AFTER].count)
        return "There is nothing to compare: that takes a finished run of each side.";
    if (about_partial(comparison))
        return about_partial(comparison);
    measure_all(comparison, &measures);
    return tools_format("%s%s%s%s", about_verifying(comparison),
                        about_wall_time(comparison, &measures.rows[MEASURE_WALL].seconds),
                        about_share(comparison),
                        measures.count > MEASURE_ALL_COLLECTIVES
                            ? about_work(comparison, &measures.rows[MEASURE_ALL_COLLECTIVES])
                            : "");
}

const char *compare_verdict(const struct comparison *comparison)
{
    const char *figures = about_figures(comparison);

    return comparison->lead ? tools_format("%s %s", comparison->lead, figures) : figures;
}

static void show_chart(struct page *page, const struct comparison *comparison,
                       const struct measures *measures)
{
    struct chart_bar bars[MEASURE_MAX];

    for (size_t i = 0; i < measures->count; i++) {
        bars[i].label = measures->rows[i].name;
        for (int side = 0; side < COMPARE_SIDES; side++) {
            bars[i].seconds[side] = measures->rows[i].seconds.sides[side].value;
            bars[i].margins_s[side] = measures->rows[i].seconds.sides[side].margin;
        }
    }
    chart_show_bars(page, &(struct chart_bars){"Wall time, and time in collectives",
                                               {comparison->sides[COMPARE_BEFORE].name,
                                                comparison->sides[COMPARE_AFTER].name},
                                               .bars = bars,
                                               .count = measures->count});
}

void compare_show_figures(struct page *page, const struct comparison *comparison)
{
    struct page_table table = compare_table(comparison);
    struct measures measures;

    measure_all(comparison, &measures);
    if (comparison->lead)
        page_verdict(page, comparison->lead);
    page_verdict(page, about_figures(comparison));
    show_chart(page, comparison, &measures);
    page_table_show(page, &table);
    if (measures.count > MEASURE_ALL_COLLECTIVES)
        page_paragraph(page,
                       tools_format("Times in collectives are those of the mean rank, and "
                                    "include waiting for other ranks. The %s "
                                    "stay with MPI, and show only in the wall time. Timing the "
                                    "collectives costs both sides alike.",
                                    compare_not_counted));
}

void compare_show(struct page *page, const struct comparison *comparison)
{
    compare_show_figures(page, comparison);
    job_show_fallbacks(page, last_job(comparison, COMPARE_AFTER));
}
