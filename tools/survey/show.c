/* A survey in each format. */
#include "tools/survey/survey.h"

#include "core/outlook.h"
#include "tools/chart.h"

#include <math.h>
#include <string.h>

enum { SURVEY_FORMAT = 1, MAX_TEXT_ROWS = 40, MAX_BARS = 16, MAX_NAMED = 3 };
enum { NAME_LETTERS = 20, PAGE_NAME_LETTERS = 48 };

static const char *label_of(const struct survey_program *program, size_t max_letters)
{
    return *program->name ? page_shorten(program->name, max_letters) : "(unnamed)";
}

static const char *amount(double core_hours)
{
    return page_number(core_hours, PAGE_AMOUNT);
}

static const char *share(const double *sums, enum survey_sum part)
{
    return page_number(sums[part] / sums[SURVEY_CORE_HOURS], PAGE_SHARE);
}

/* The named programs that would notice it, the largest gain first; NULL if none would. */
static const char *gainers(const struct survey *survey)
{
    const struct survey_program *programs = survey_rank(survey, SURVEY_LIKELY_GAIN);
    const char *list = NULL;

    for (size_t i = 0, named = 0; i < survey->count && named < MAX_NAMED; i++) {
        const double *sums = programs[i].sums;

        if (!*programs[i].name ||
            !(sums[SURVEY_LIKELY_GAIN] / sums[SURVEY_CORE_HOURS] >= CORE_NOTICEABLE_SHARE))
            continue;
        list = tools_format("%s%s%s (%s%s, %s of its time%s)", list ? list : "", list ? ", " : "",
                            label_of(&programs[i], PAGE_NAME_LETTERS),
                            amount(sums[SURVEY_LIKELY_GAIN]), list ? "" : " core-hours",
                            share(sums, SURVEY_LIKELY_GAIN),
                            sums[SURVEY_LATE_WHOLE] > 0 ? "" : ", by a guess at its late time");
        named++;
    }
    return list;
}

static const char *about_gain(const struct survey *survey)
{
    const double *sums = survey->total.sums;
    const char *list = gainers(survey);

    if (sums[SURVEY_MOST_GAIN] == 0)
        return "No time is left in calls that pgshim could take.";
    if (sums[SURVEY_LIKELY_GAIN] == 0)
        return tools_format("No gain is likely from turning pgshim on for more jobs; the most that "
                            "it could still save is %s core-hours (%s).",
                            amount(sums[SURVEY_MOST_GAIN]), share(sums, SURVEY_MOST_GAIN));
    return tools_format(
        "Turning pgshim on where it is off would likely save %s core-hours (%s); the most that it "
        "could save is %s (%s). %s",
        amount(sums[SURVEY_LIKELY_GAIN]), share(sums, SURVEY_LIKELY_GAIN),
        amount(sums[SURVEY_MOST_GAIN]), share(sums, SURVEY_MOST_GAIN),
        list ? tools_format("Try it first on %s.", list)
             : "No program that the reports name is likely to gain enough to notice.");
}

static const char *conclusion(const struct survey *survey)
{
    const double *sums = survey->total.sums;
    double served_jobs = sums[SURVEY_JOBS] - sums[SURVEY_STOCK_JOBS];

    if (sums[SURVEY_CORE_HOURS] == 0)
        return "The reports lack the times that a conclusion needs.";
    return tools_format(
        "Collectives took %s of %s core-hours. %s%s", share(sums, SURVEY_COLLECTIVES),
        amount(sums[SURVEY_CORE_HOURS]), about_gain(survey),
        served_jobs == 0
            ? ""
            : tools_format(" pgshim already served %s, and likely saved %s core-hours.",
                           page_count(served_jobs, "job"), amount(sums[SURVEY_GAIN_HAD])));
}

static const char *days_of(const struct survey *survey)
{
    if (strcmp(survey->first_day, survey->last_day) != 0)
        return tools_format(", %s to %s", survey->first_day, survey->last_day);
    return *survey->first_day ? tools_format(", %s", survey->first_day) : "";
}

static const char *scope(const struct survey *survey)
{
    const struct walk_counts *files = &survey->files;

    return tools_format(
        "%s of %s%s%s%s", page_count(survey->total.sums[SURVEY_JOBS], "job"),
        page_count((double)survey->count, "program"), days_of(survey),
        files->skipped ? tools_format("; skipped %zu that could not be read", files->skipped) : "",
        files->ignored ? tools_format("; ignored %s not named *.json",
                                      page_count((double)files->ignored, "file"))
                       : "");
}

enum { COLUMNS = 13 };

/* There is room for one column of collectives: their share, unless the rows go by their time. */
static struct page_table new_table(size_t max_rows, enum survey_sum order)
{
    const struct page_column layout[COLUMNS] = {
        {"program", "program", PAGE_WORDS},
        {"jobs", "jobs", PAGE_COUNT},
        {"partial", "partial_jobs", PAGE_COUNT},
        {"stock", "stock_jobs", PAGE_COUNT},
        {"core-hours", "core_hours", PAGE_AMOUNT},
        {"MPI", "mpi_share", PAGE_SHARE},
        {order == SURVEY_COLLECTIVES ? "collectives" : NULL, "collective_core_hours", PAGE_AMOUNT},
        {order == SURVEY_COLLECTIVES ? NULL : "collectives", "collective_share", PAGE_SHARE},
        {"late", "late_share", PAGE_SHARE},
        {"likely gain", "likely_gain_core_hours", PAGE_AMOUNT},
        {"share", "likely_gain_share", PAGE_SHARE},
        {"at most", "most_gain_core_hours", PAGE_AMOUNT},
        {"gained", "gained_core_hours", PAGE_AMOUNT},
    };

    return page_table_new(memcpy(tools_alloc(1, sizeof layout), layout, sizeof layout), COLUMNS,
                          max_rows);
}

static void add_row(struct page_table *table, const char *name, const double *sums)
{
    page_table_add(table, (union page_cell[COLUMNS]){
                              {name},
                              {.number = sums[SURVEY_JOBS]},
                              {.number = sums[SURVEY_PARTIAL_JOBS]},
                              {.number = sums[SURVEY_STOCK_JOBS]},
                              {.number = sums[SURVEY_CORE_HOURS]},
                              {.number = sums[SURVEY_MPI] / sums[SURVEY_MPI_WHOLE]},
                              {.number = sums[SURVEY_COLLECTIVES]},
                              {.number = sums[SURVEY_COLLECTIVES] / sums[SURVEY_CORE_HOURS]},
                              {.number = sums[SURVEY_LATE] / sums[SURVEY_LATE_WHOLE]},
                              {.number = sums[SURVEY_LIKELY_GAIN]},
                              {.number = sums[SURVEY_LIKELY_GAIN] / sums[SURVEY_CORE_HOURS]},
                              {.number = sums[SURVEY_MOST_GAIN]},
                              {.number = sums[SURVEY_GAIN_HAD]},
                          });
}

/* For scripts: every program under its own name, and no total. */
static struct page_table data_table(const struct survey_program *programs, size_t count)
{
    struct page_table table = new_table(count, SURVEY_LIKELY_GAIN);

    for (const struct survey_program *each = programs; each < programs + count; each++)
        add_row(&table, each->name && *each->name ? each->name : NULL, each->sums);
    return table;
}

static struct page_table readable_table(const struct survey *survey, bool is_text)
{
    size_t shown = is_text && survey->count > MAX_TEXT_ROWS + 1 ? MAX_TEXT_ROWS : survey->count;
    struct page_table table = new_table(shown + 2, survey->order);
    double rest[SURVEY_SUM_COUNT] = {0};

    for (size_t i = 0; i < shown; i++)
        add_row(&table, label_of(&survey->programs[i], is_text ? NAME_LETTERS : PAGE_NAME_LETTERS),
                survey->programs[i].sums);
    for (size_t i = shown; i < survey->count; i++)
        for (size_t sum = 0; sum < SURVEY_SUM_COUNT; sum++)
            rest[sum] += survey->programs[i].sums[sum];
    if (shown < survey->count)
        add_row(&table, tools_format("(%zu others)", survey->count - shown), rest);
    if (survey->count > 1)
        add_row(&table, "(total)", survey->total.sums);
    return table;
}

static void show_chart(struct page *page, const struct survey *survey)
{
    struct chart_bar bars[MAX_BARS];
    size_t count = core_min(survey->count, MAX_BARS);

    for (size_t i = 0; i < count; i++) {
        const double *sums = survey->programs[i].sums;
        double gain = sums[SURVEY_LIKELY_GAIN], collectives = fmax(sums[SURVEY_COLLECTIVES], gain);

        bars[i] =
            (struct chart_bar){.label = label_of(&survey->programs[i], PAGE_NAME_LETTERS),
                               .seconds = {3600 * gain, 3600 * (collectives - gain),
                                           3600 * fmax(sums[SURVEY_CORE_HOURS] - collectives, 0)}};
    }
    chart_show_bars(
        page, &(struct chart_bars){"Core-hours by program",
                                   {"likely gain", "other time in collectives", "rest of the run"},
                                   .stacked = true,
                                   .bars = bars,
                                   .count = count,
                                   .in_hours = true});
}

static void show_json(FILE *file, const struct survey *survey)
{
    struct page_table programs = data_table(survey->programs, survey->count);
    struct page_table total = data_table(&survey->total, 1);
    json_t *totals = page_table_json(&total);
    json_t *root = json_pack(
        "{si ss ss? ss? sI sI sO so}", "format", SURVEY_FORMAT, "conclusion", conclusion(survey),
        "first_day", *survey->first_day ? survey->first_day : NULL, "last_day",
        *survey->last_day ? survey->last_day : NULL, "skipped_files",
        (json_int_t)survey->files.skipped, "ignored_files", (json_int_t)survey->files.ignored,
        "total", json_array_get(totals, 0), "programs", page_table_json(&programs));

    json_object_del(json_array_get(totals, 0), "program");
    json_dumpf(root, file, JSON_INDENT(2) | JSON_REAL_PRECISION(9));
    fputc('\n', file);
    json_decref(root);
    json_decref(totals);
}

static const char *order_text(enum survey_sum order)
{
    return order == SURVEY_CORE_HOURS    ? "core-hours"
           : order == SURVEY_COLLECTIVES ? "core-hours in collectives"
                                         : "likely gain";
}

void survey_show(struct page *page, const struct survey *survey)
{
    if (page->format == PAGE_JSON) {
        show_json(page->file, survey);
        return;
    }
    struct page_table table = page->format == PAGE_CSV
                                  ? data_table(survey->programs, survey->count)
                                  : readable_table(survey, page->format == PAGE_TEXT);

    page_code(page, scope(survey));
    page_verdict(page, conclusion(survey));
    page_heading(page, tools_format("Programs by %s", order_text(survey->order)));
    show_chart(page, survey);
    page_table_show(page, &table);
    page_paragraph(page,
                   "Partial jobs never reached MPI_Finalize, and rank 0 stands for all their "
                   "ranks. In stock jobs, pgshim took no call. Late is the share of the time in "
                   "collectives spent waiting for late ranks. Gains are in core-hours: \"likely\" "
                   "and \"at most\" are still to be had, and \"gained\" is had already. They are "
                   "estimates from pgshim's own benchmarks; measure a program with `pgshim ab`.");
}
