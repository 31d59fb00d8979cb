#include "tools/job.h"

#include "core/route.h"
#include "tools/chart.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { REPORT_FORMAT = 1, MAX_BARS = 16 };

static const char *words_in(const json_t *object, const char *key)
{
    const char *words = json_string_value(json_object_get(object, key));

    return words ? tools_format("%s", words) : NULL;
}

/* NAN if absent. Anything but a number that is not negative clears `is_sound`. */
static double number_in(const json_t *object, const char *key, bool *is_sound)
{
    const json_t *value = json_object_get(object, key);

    if (!value || json_is_null(value))
        return NAN;
    *is_sound &= json_is_number(value) && json_number_value(value) >= 0;
    return json_number_value(value);
}

static bool read_row(struct job_row *row, const json_t *object, double ranks)
{
    bool is_sound = true;

    row->collective = words_in(object, "collective");
    row->engine = words_in(object, "engine");
    row->reason = words_in(object, "reason");
    row->calls = number_in(object, "calls", &is_sound);
    row->bytes = number_in(object, "bytes", &is_sound);
    row->min_bytes = number_in(object, "min_bytes", &is_sound);
    row->max_bytes = number_in(object, "max_bytes", &is_sound);
    row->seconds = number_in(object, "seconds", &is_sound) / ranks;
    row->wait_seconds = number_in(object, "wait_seconds", &is_sound) / ranks;
    return is_sound && row->collective && row->engine && !isnan(row->calls + row->bytes);
}

/* False if it is damaged. */
static bool read_measured(struct page_table *table, const json_t *list)
{
    static const struct page_column columns[] = {
        {"what", "subject", PAGE_WORDS},
        {"up to", "max_bytes", PAGE_BYTES},
        {"ranks", "ranks", PAGE_COUNT},
        {"pgshim", "pgshim_seconds", PAGE_SECONDS},
        {"stock MPI", "stock_seconds", PAGE_SECONDS},
        {"takes", "takes", PAGE_WORDS},
    };
    bool is_sound = true;

    *table = page_table_new(columns, CORE_LENGTH(columns), json_array_size(list));
    for (size_t i = 0; i < json_array_size(list); i++) {
        union page_cell row[CORE_LENGTH(columns)];

        for (size_t at = 0; at < CORE_LENGTH(columns); at++) {
            if (columns[at].unit == PAGE_WORDS)
                row[at].words = words_in(json_array_get(list, i), columns[at].key);
            else
                row[at].number = number_in(json_array_get(list, i), columns[at].key, &is_sound);
        }
        page_table_add(table, row);
    }
    return is_sound;
}

static int add_json(struct job *job, const char *path, const json_t *root)
{
    const json_t *calls = json_object_get(root, "calls");
    bool is_sound = true;
    double format = number_in(root, "format", &is_sound);
    double ranks = number_in(root, "ranks", &is_sound);
    size_t count = json_array_size(calls);

    if (is_sound && format > REPORT_FORMAT)
        return core_fail(CORE_ERR_ARGUMENT,
                         "%s has format %g, from a newer pgshim; this one reads format %d", path,
                         format, REPORT_FORMAT);
    job->hosts = fmax(job->hosts, number_in(root, "hosts", &is_sound));
    job->wall_seconds += number_in(root, "wall_seconds", &is_sound);
    job->ranks = fmax(job->ranks, ranks);
    job->verified_calls += fmax(0, number_in(root, "verified_calls", &is_sound));
    job->is_partial |= json_is_true(json_object_get(root, "partial"));
    job->mpi = words_in(root, "mpi");
    job->unserved = job->unserved ? job->unserved : words_in(root, "unserved");
    if (!is_sound && json_is_array(calls))
        return core_fail(
            CORE_ERR_ARGUMENT,
            "%s is damaged: its format, ranks, hosts and wall_seconds must be numbers from 0 up",
            path);
    if (format != REPORT_FORMAT || !(ranks >= 1) || !json_is_array(calls))
        return core_fail(CORE_ERR_ARGUMENT,
                         "%s is JSON, but not a report from PGSHIM_REPORT=FILE: it needs "
                         "\"format\", \"ranks\" and \"calls\"",
                         path);
    if (job->row_count + count > JOB_MAX_ROWS)
        return core_fail(CORE_ERR_ARGUMENT, "%s goes past the limit of %d rows", path,
                         JOB_MAX_ROWS);
    if (job->measured.row_count == 0 &&
        !read_measured(&job->measured, json_object_get(root, "measured")))
        return core_fail(CORE_ERR_ARGUMENT,
                         "%s is damaged: the figures of \"measured\" must be numbers from 0 up",
                         path);
    struct job_row *rows = tools_alloc(job->row_count + count, sizeof *rows);

    job->rows = job->rows ? memcpy(rows, job->rows, job->row_count * sizeof *rows) : rows;
    for (size_t i = 0; i < count; i++, job->row_count++)
        if (!read_row(&rows[job->row_count], json_array_get(calls, i), ranks))
            return core_fail(CORE_ERR_ARGUMENT,
                             "%s is damaged: row %zu of \"calls\" needs a collective, an engine, "
                             "and calls, bytes and times that are numbers from 0 up",
                             path, i + 1);
    return CORE_OK;
}

int job_add_report(struct job *job, const char *path, const char *text)
{
    json_error_t error;
    json_t *root = json_loads(text, JSON_DECODE_INT_AS_REAL, &error);

    if (!root) {
        bool is_cut = (size_t)error.position >= strlen(text);

        return core_fail(CORE_ERR_ARGUMENT, "%s is %s: line %d: %s", path,
                         is_cut ? "truncated" : "not valid JSON", error.line,
                         page_plain(error.text));
    }
    int status = add_json(job, path, root);

    json_decref(root);
    return status;
}

struct job_row job_total(const struct job *job, const char *collective)
{
    struct job_row total = {.collective = collective};
    double most_calls = 0;

    for (size_t i = 0; i < job->row_count; i++) {
        const struct job_row *row = &job->rows[i];

        if (collective && strcmp(row->collective, collective) != 0)
            continue;
        total.calls += row->calls;
        total.bytes += row->bytes;
        total.seconds += row->seconds;
        if (row->calls > most_calls) {
            most_calls = row->calls;
            total.engine = row->engine;
        }
    }
    return total;
}

const char *job_describe(const struct job *job)
{
    return tools_format(
        "%.0f rank%s%s%s%s", job->ranks, job->ranks == 1 ? "" : "s",
        job->hosts > 0 ? tools_format(" on %.0f host%s", job->hosts, job->hosts == 1 ? "" : "s")
                       : "",
        job->mpi ? ", " : "", job->mpi ? job->mpi : "");
}

static const char *advice_for(const char *reason)
{
    for (size_t i = 0; reason && i < CORE_REASON_COUNT; i++)
        if (core_reasons[i].text && strcmp(core_reasons[i].text, reason) == 0)
            return core_reasons[i].advice;
    return NULL;
}

struct page_table job_fallbacks(const struct job *job)
{
    enum { REASON, CALLS, SECONDS, ADVICE, COLUMNS };
    static const struct page_column columns[COLUMNS] = {{"reason", "reason", PAGE_WORDS},
                                                        {"calls", "calls", PAGE_COUNT},
                                                        {"time", "seconds_per_rank", PAGE_SECONDS},
                                                        {"what to do", "advice", PAGE_WORDS}};
    struct page_table table = page_table_new(columns, COLUMNS, job->row_count);

    for (size_t i = 0; i < job->row_count; i++) {
        const struct job_row *row = &job->rows[i];
        union page_cell *sum = table.cells, *end = sum + table.row_count * COLUMNS;

        if (!row->reason)
            continue;
        while (sum < end && strcmp(sum[REASON].words, row->reason) != 0)
            sum += COLUMNS;
        if (sum == end)
            page_table_add(&table, (union page_cell[COLUMNS]){{row->reason},
                                                              {.number = 0},
                                                              {.number = 0},
                                                              {advice_for(row->reason)}});
        sum[CALLS].number += row->calls;
        sum[SECONDS].number += row->seconds;
    }
    return table;
}

void job_show_fallbacks(struct page *page, const struct job *job)
{
    struct page_table table = job_fallbacks(job);

    if (table.row_count == 0)
        return;
    page_heading(page, "Calls left to stock MPI");
    page_table_show(page, &table);
}

static const char *size_class(const struct job_row *row)
{
    /* 4097 bytes read better as 4 KiB. */
    const char *min = page_number(
        row->min_bytes > CORE_KIB ? row->min_bytes - fmod(row->min_bytes, 2) : row->min_bytes,
        PAGE_BYTES);

    if (isnan(row->min_bytes) || row->min_bytes == row->max_bytes)
        return min;
    if (isnan(row->max_bytes))
        return tools_format("%s up", min);
    return tools_format("%s to %s", min, page_number(row->max_bytes, PAGE_BYTES));
}

static double moving_seconds(const struct job_row *row)
{
    return row->wait_seconds > row->seconds ? 0 : row->seconds - row->wait_seconds;
}

static void show_rows(struct page *page, const struct job *job)
{
    static const struct page_column columns[] = {
        {"collective", "collective", PAGE_WORDS},
        {"size", NULL, PAGE_WORDS},
        {NULL, "min_bytes", PAGE_BYTES},
        {NULL, "max_bytes", PAGE_BYTES},
        {"engine", "engine", PAGE_WORDS},
        {"calls", "calls", PAGE_COUNT},
        {"bytes", "bytes", PAGE_BYTES},
        {"time", "seconds_per_rank", PAGE_SECONDS},
        {"waiting", "waiting_seconds_per_rank", PAGE_SECONDS},
        {"moving", "moving_seconds_per_rank", PAGE_SECONDS},
        {"a call", NULL, PAGE_SECONDS},
        {"reason", "reason", PAGE_WORDS},
        {NULL, "advice", PAGE_WORDS},
    };
    struct page_table table = page_table_new(columns, CORE_LENGTH(columns), job->row_count);

    for (const struct job_row *row = job->rows; row < job->rows + job->row_count; row++)
        page_table_add(&table, (union page_cell[CORE_LENGTH(columns)]){
                                   {row->collective},
                                   {size_class(row)},
                                   {.number = row->min_bytes},
                                   {.number = row->max_bytes},
                                   {row->engine},
                                   {.number = row->calls},
                                   {.number = row->bytes},
                                   {.number = row->seconds},
                                   {.number = row->wait_seconds},
                                   {.number = moving_seconds(row)},
                                   {.number = row->seconds * job->ranks / row->calls},
                                   {row->reason},
                                   {advice_for(row->reason)},
                               });
    page_table_show(page, &table);
}

static int longest_first(const void *a, const void *b)
{
    double a_s = ((const struct job_row *)a)->seconds, b_s = ((const struct job_row *)b)->seconds;

    return (a_s < b_s) - (a_s > b_s);
}

static void show_chart(struct page *page, const struct job *job)
{
    struct job_row *rows = tools_alloc(job->row_count, sizeof *rows);
    struct chart_bar bars[MAX_BARS];
    struct chart_bars chart = {"Time by collective and size",
                               {"waiting", "moving", "in stock MPI"},
                               .stacked = true,
                               .bars = bars};

    memcpy(rows, job->rows, job->row_count * sizeof *rows);
    qsort(rows, job->row_count, sizeof *rows, longest_first);
    for (const struct job_row *row = rows; row < rows + core_min(job->row_count, MAX_BARS); row++) {
        double waiting_s = isnan(row->wait_seconds) ? 0 : row->wait_seconds;

        if (row->seconds > 0)
            bars[chart.count++] = (struct chart_bar){
                .label = tools_format("%s, %s", row->collective, size_class(row)),
                .seconds = {waiting_s, row->reason ? 0 : fmax(row->seconds - waiting_s, 0),
                            row->reason ? row->seconds : 0}};
    }
    chart_show_bars(page, &chart);
}

static const char *summary(const struct job *job)
{
    struct job_row total = job_total(job, NULL);
    double our_calls = 0;

    if (job->unserved)
        return tools_format("Every call went to stock MPI: %s.", job->unserved);
    if (total.calls == 0)
        return "The job called none of the collectives that pgshim counts.";
    for (size_t i = 0; i < job->row_count; i++)
        our_calls += job->rows[i].reason ? 0 : job->rows[i].calls;
    const char *calls = tools_format("pgshim ran %s of %.0f calls.",
                                     page_number(our_calls / total.calls, PAGE_SHARE), total.calls);

    if (!isfinite(total.seconds / job->wall_seconds))
        return calls;
    return tools_format("%s Collectives took %s a rank, %s of the job's %s.", calls,
                        page_number(total.seconds, PAGE_SECONDS),
                        page_number(total.seconds / job->wall_seconds, PAGE_SHARE),
                        page_number(job->wall_seconds, PAGE_SECONDS));
}

void job_show(struct page *page, const struct job *job)
{
    page_code(page, job_describe(job));
    page_verdict(page, summary(job));
    show_chart(page, job);
    show_rows(page, job);
    page_paragraph(page, "Calls and bytes are summed over ranks; times are those of the mean rank. "
                         "Waiting is time until another rank was ready, beyond a few microseconds; "
                         "stock MPI does not tell it from moving.");
    job_show_fallbacks(page, job);
    if (job->measured.row_count == 0)
        return;
    page_heading(page, "Timed against stock MPI");
    page_table_show(page, &job->measured);
}
