#include "tools/compare.h"

#include "tools/chart.h"
#include "tools/stats.h"

#include <math.h>
#include <string.h>

/* Below this share of the wall time, even free collectives would hardly show. */
#define SMALL_SHARE 0.05

enum { WALL, ALL_COLLECTIVES, FIRST_COLLECTIVE, MAX_MEASURES = 128 };

const char compare_not_counted[] = "point-to-point, one-sided and I/O calls";

struct measure {
    const char *name, *engine;
    struct stats_sample seconds[COMPARE_SIDES], calls[COMPARE_SIDES];
};

struct measures {
    struct measure rows[MAX_MEASURES];
    size_t count;
};

static void name_collectives(struct measures *measures, const struct job *job)
{
    for (size_t row = 0; row < job->row_count; row++) {
        const char *name = job->rows[row].collective;
        size_t i = FIRST_COLLECTIVE;

        while (i < measures->count && strcmp(measures->rows[i].name, name) != 0)
            i++;
        if (i == MAX_MEASURES)
            tools_die("the reports go past the limit of %d collectives", MAX_MEASURES - 2);
        if (i == measures->count)
            measures->rows[measures->count++].name = name;
    }
}

static void add_job(struct measures *measures, int side, const struct job *job)
{
    stats_add(&measures->rows[WALL].seconds[side], job->wall_seconds);
    for (size_t i = ALL_COLLECTIVES; i < measures->count; i++) {
        struct measure *measure = &measures->rows[i];
        struct job_row total = job_total(job, i == ALL_COLLECTIVES ? NULL : measure->name);

        stats_add(&measure->seconds[side], total.seconds);
        stats_add(&measure->calls[side], total.calls);
        if (side == COMPARE_AFTER && i != ALL_COLLECTIVES)
            measure->engine = total.engine;
    }
}

static const struct measures *measure_all(const struct comparison *comparison)
{
    struct measures *measures = tools_alloc(1, sizeof *measures);

    measures->rows[WALL].name = "wall time";
    measures->rows[ALL_COLLECTIVES].name = "all collectives";
    measures->count = comparison->wall_only ? ALL_COLLECTIVES : FIRST_COLLECTIVE;
    for (int side = 0; side < COMPARE_SIDES; side++)
        for (size_t i = 0; i < comparison->sides[side].count; i++)
            name_collectives(measures, &comparison->sides[side].jobs[i]);
    for (int side = 0; side < COMPARE_SIDES; side++)
        for (size_t i = 0; i < comparison->sides[side].count; i++)
            add_job(measures, side, &comparison->sides[side].jobs[i]);
    return measures;
}

/* As a fraction of the first side's time. */
static struct stats_estimate change_of(const struct measure *measure)
{
    const struct stats_sample *before = &measure->seconds[COMPARE_BEFORE];
    struct stats_estimate gap = stats_difference(before, &measure->seconds[COMPARE_AFTER]);

    return (struct stats_estimate){gap.value / before->mean, gap.margin / before->mean};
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

static bool is_noise(struct stats_estimate change)
{
    return fabs(change.value) <= change.margin;
}

static const char *word_for(struct stats_estimate change)
{
    if (!isfinite(change.margin))
        return NULL;
    return is_noise(change) ? "noise" : change.value < 0 ? "faster" : "slower";
}

struct page_table compare_table(const struct comparison *comparison)
{
    const struct measures *measures = measure_all(comparison);
    bool repeats = isfinite(change_of(&measures->rows[WALL]).margin);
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
        {repeats ? "verdict" : NULL, "verdict", PAGE_WORDS},
        {NULL, "before_calls", PAGE_COUNT},
        {comparison->wall_only ? NULL : "calls", "after_calls", PAGE_COUNT},
        {comparison->wall_only ? NULL : "engine", "after_engine", PAGE_WORDS},
    };
    struct page_table table =
        page_table_new(memcpy(tools_alloc(1, sizeof layout), layout, sizeof layout),
                       CORE_LENGTH(layout), measures->count);

    for (const struct measure *row = measures->rows; row < measures->rows + measures->count;
         row++) {
        struct stats_estimate before = stats_mean(&row->seconds[COMPARE_BEFORE]);
        struct stats_estimate after = stats_mean(&row->seconds[COMPARE_AFTER]);
        struct stats_estimate change = change_of(row);

        page_table_add(&table, (union page_cell[CORE_LENGTH(layout)]){
                                   {row->name},
                                   {.number = before.value},
                                   {.number = before.margin},
                                   {.number = after.value},
                                   {.number = after.margin},
                                   {.number = change.value},
                                   {.number = low_end(change)},
                                   {.number = change.value + change.margin},
                                   {interval_of(change)},
                                   {word_for(change)},
                                   {.number = stats_mean(&row->calls[COMPARE_BEFORE]).value},
                                   {.number = stats_mean(&row->calls[COMPARE_AFTER]).value},
                                   {row->engine},
                               });
    }
    return table;
}

static const char *about_wall_time(const struct comparison *comparison, const struct measure *wall)
{
    const char *name = comparison->sides[COMPARE_AFTER].name;
    struct stats_estimate change = change_of(wall);
    const char *size = page_number(change.value, PAGE_CHANGE);

    if (!isfinite(change.value))
        return "There are no wall times to compare.";
    if (!isfinite(change.margin))
        return tools_format(
            "Wall time changed by %s, but a single run cannot tell that from noise.", size);
    const char *figures = tools_format("%s (%s, with %d%% confidence)", size, interval_of(change),
                                       STATS_CONFIDENCE_PERCENT);

    if (is_noise(change))
        return tools_format("The difference in wall time is noise: %s.", figures);
    return tools_format("%s is %s: wall time changed by %s.", name, word_for(change), figures);
}

static const char *about_share(const struct comparison *comparison, const struct measure *rows)
{
    double share = stats_mean(&rows[ALL_COLLECTIVES].seconds[COMPARE_BEFORE]).value /
                   rows[WALL].seconds[COMPARE_BEFORE].mean;

    if (!isfinite(share))
        return "";
    return tools_format(" Collectives take %s of %s's wall time%s.", page_number(share, PAGE_SHARE),
                        comparison->sides[COMPARE_BEFORE].name,
                        share < SMALL_SHARE ? ": too small a share to matter" : "");
}

static const char *about_work(const struct comparison *comparison, const struct measure *all)
{
    const struct job *before = comparison->sides[COMPARE_BEFORE].jobs;
    const struct job *after = comparison->sides[COMPARE_AFTER].jobs;
    double calls = all->calls[COMPARE_BEFORE].mean, other_calls = all->calls[COMPARE_AFTER].mean;
    bool ran_any = false;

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

const char *compare_verdict(const struct comparison *comparison)
{
    const struct measure *rows = measure_all(comparison)->rows;

    for (int side = 0; side < COMPARE_SIDES; side++)
        if (comparison->sides[side].count == 0)
            return tools_format("There is nothing to compare: no %s run succeeded.",
                                comparison->sides[side].name);
    if (comparison->wall_only)
        return about_wall_time(comparison, &rows[WALL]);
    return tools_format("%s%s%s", about_wall_time(comparison, &rows[WALL]),
                        about_share(comparison, rows),
                        about_work(comparison, &rows[ALL_COLLECTIVES]));
}

static void show_chart(struct page *page, const struct comparison *comparison)
{
    const struct measures *measures = measure_all(comparison);
    struct chart_bar bars[MAX_MEASURES];

    for (size_t i = 0; i < measures->count; i++) {
        bars[i].label = measures->rows[i].name;
        for (int side = 0; side < COMPARE_SIDES; side++) {
            struct stats_estimate mean = stats_mean(&measures->rows[i].seconds[side]);

            bars[i].seconds[side] = mean.value;
            bars[i].margins_s[side] = mean.margin;
        }
    }
    chart_show_bars(page, &(struct chart_bars){"Wall time, and time in collectives",
                                               {comparison->sides[COMPARE_BEFORE].name,
                                                comparison->sides[COMPARE_AFTER].name},
                                               .bars = bars,
                                               .count = measures->count});
}

void compare_show(struct page *page, const struct comparison *comparison)
{
    const struct compare_side *after = &comparison->sides[COMPARE_AFTER];
    struct page_table table = compare_table(comparison);

    page_verdict(page, compare_verdict(comparison));
    show_chart(page, comparison);
    page_table_show(page, &table);
    page_paragraph(page, tools_format("%spgshim neither speeds up nor counts %s.",
                                      comparison->wall_only
                                          ? ""
                                          : "Times in collectives are those of the mean rank, and "
                                            "include waiting for other ranks. ",
                                      compare_not_counted));
    if (after->count > 0)
        job_show_fallbacks(page, &after->jobs[after->count - 1]);
}
