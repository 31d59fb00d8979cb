#include "tools/job.h"

#include <limits.h>
#include <math.h>
#include <string.h>

enum { REPORT_FORMAT = 1, MAX_HOST_NAMES = 3 };

/* The shim counts in 64 bits. */
#define MAX_NUMBER 0x1p64

static const char *words_in(const json_t *object, const char *key)
{
    const char *words = json_string_value(json_object_get(object, key));

    return words ? tools_format("%s", words) : NULL;
}

/* NAN if absent. Anything but a number that the shim could write clears `is_sound`. */
static double number_in(const json_t *object, const char *key, bool *is_sound)
{
    const json_t *value = json_object_get(object, key);
    double number = json_number_value(value);

    if (!value || json_is_null(value))
        return NAN;
    *is_sound &= json_is_number(value) && number >= 0 && number <= MAX_NUMBER;
    return number;
}

static bool read_row(struct job_row *row, const json_t *object, const char *name_key, double ranks)
{
    bool is_sound = true;

    *row = (struct job_row){.collective = words_in(object, name_key),
                            .engine = words_in(object, "engine"),
                            .reason = words_in(object, "reason"),
                            .kind = words_in(object, "kind")};
    row->calls = number_in(object, "calls", &is_sound);
    row->bytes = number_in(object, "bytes", &is_sound);
    row->min_bytes = number_in(object, "min_bytes", &is_sound);
    row->max_bytes = number_in(object, "max_bytes", &is_sound);
    row->seconds = number_in(object, "seconds", &is_sound) / ranks;
    row->wait_seconds = number_in(object, "wait_seconds", &is_sound) / ranks;
    row->late_seconds = number_in(object, "late_seconds", &is_sound) / ranks;
    row->least_seconds = number_in(object, "least_seconds", &is_sound);
    row->least_rank = number_in(object, "least_rank", &is_sound);
    row->most_seconds = number_in(object, "most_seconds", &is_sound);
    row->most_rank = number_in(object, "most_rank", &is_sound);
    return is_sound && row->collective && !isnan(row->calls);
}

static struct job_row *with_room(const struct job_row *rows, size_t count, size_t more)
{
    struct job_row *larger = tools_alloc(count + more, sizeof *larger);

    return rows ? memcpy(larger, rows, count * sizeof *rows) : larger;
}

static int bad_row(const char *path, size_t index, const char *list, const char *needs)
{
    return core_fail(CORE_ERR_ARGUMENT,
                     "%s is damaged: row %zu of \"%s\" needs %s, and calls, bytes and times that "
                     "are numbers from 0 up",
                     path, index + 1, list, needs);
}

static int add_rows(struct job *job, const char *path, const json_t *root, double ranks)
{
    const json_t *calls = json_object_get(root, "calls"), *totals = json_object_get(root, "totals");
    const json_t *others = json_object_get(root, "other_calls");
    size_t count = json_array_size(calls) + json_array_size(others);

    if (job->row_count + job->other_count + count + json_array_size(totals) > JOB_MAX_ROWS)
        return core_fail(CORE_ERR_ARGUMENT, "%s goes past the limit of %d rows", path,
                         JOB_MAX_ROWS);
    job->rows = with_room(job->rows, job->row_count, json_array_size(calls));
    job->others = with_room(job->others, job->other_count, count);
    job->totals = with_room(job->totals, job->total_count, json_array_size(totals));
    job->has_totals = json_is_array(totals);
    for (size_t i = 0; i < json_array_size(calls); i++) {
        struct job_row row;

        if (!read_row(&row, json_array_get(calls, i), "collective", ranks) || !row.engine ||
            isnan(row.bytes))
            return bad_row(path, i, "calls", "a collective, an engine");
        row.kind = strcmp(row.engine, "self") == 0 ? "one-rank" : NULL;
        *(row.kind ? &job->others[job->other_count++] : &job->rows[job->row_count++]) = row;
    }
    for (size_t i = 0; i < json_array_size(others); i++)
        if (!read_row(&job->others[job->other_count++], json_array_get(others, i), "call", ranks))
            return bad_row(path, i, "other_calls", "a call");
    for (size_t i = 0; i < json_array_size(totals); i++)
        if (!read_row(&job->totals[job->total_count++], json_array_get(totals, i), "kind", ranks))
            return bad_row(path, i, "totals", "a kind");
    return CORE_OK;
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

/* Likewise. */
static bool read_late_ranks(struct job *job, const json_t *list, double ranks)
{
    bool is_sound = true;

    job->late_rank_count = core_min(json_array_size(list), CORE_MOST_LATE_RANKS);
    for (size_t i = 0; i < job->late_rank_count; i++) {
        const json_t *late = json_array_get(list, i);
        double rank = number_in(late, "rank", &is_sound);
        double seconds = number_in(late, "seconds", &is_sound) / ranks;

        if (!is_sound || !(rank < job->ranks) || isnan(seconds))
            return false;
        job->late_ranks[i] = (struct core_late_rank){(int)rank, words_in(late, "host"), seconds};
    }
    return true;
}

static void read_names(struct job *job, const json_t *root)
{
    const json_t *hosts = json_object_get(root, "host_names");
    const char *names = NULL, *name;
    size_t count = 0;

    job->program = words_in(root, "program");
    job->id = words_in(root, "job");
    job->date = words_in(root, "date");
    job->version = words_in(root, "version");
    job->mpi = words_in(root, "mpi");
    job->transport = words_in(root, "transport");
    job->is_untuned = json_is_true(json_object_get(root, "untuned"));
    job->unserved = job->unserved ? job->unserved : words_in(root, "unserved");
    for (; count < MAX_HOST_NAMES && (name = json_string_value(json_array_get(hosts, count)));
         count++)
        names = tools_format("%s%s%s", names ? names : "", names ? ", " : "", name);
    job->host_names = names && (double)count < job->hosts ? tools_format("%s, ...", names) : names;
}

/* The name of the first that is damaged, or NULL. */
static const char *add_figures(struct job *job, const json_t *root, double ranks)
{
    const json_t *inside = json_object_get(root, "inside");
    bool is_sound = true;

    job->hosts = fmax(job->hosts, number_in(root, "hosts", &is_sound));
    job->wall_seconds += number_in(root, "wall_seconds", &is_sound);
    if (!is_sound)
        return "hosts and wall_seconds";
    job->cpu_seconds += number_in(root, "cpu_seconds", &is_sound) / ranks;
    job->late_seconds += number_in(root, "late_seconds", &is_sound) / ranks;
    job->verified_calls += fmax(0, number_in(root, "verified_calls", &is_sound));
    if (!is_sound)
        return "cpu_seconds, late_seconds and verified_calls";
    job->is_partial |= json_is_true(json_object_get(root, "partial"));
    job->inside = words_in(inside, "call");
    job->inside_seconds = number_in(inside, "seconds", &is_sound);
    if (!is_sound)
        return "the figures of \"inside\"";
    if (!read_late_ranks(job, json_object_get(root, "late_ranks"), ranks))
        return "the figures of \"late_ranks\"";
    if (job->measured.row_count == 0 &&
        !read_measured(&job->measured, json_object_get(root, "measured")))
        return "the figures of \"measured\"";
    return NULL;
}

static int add_json(struct job *job, const char *path, const json_t *root)
{
    bool is_sound = true;
    double format = number_in(root, "format", &is_sound);

    if (is_sound && format > REPORT_FORMAT)
        return core_fail(CORE_ERR_ARGUMENT,
                         "%s has format %g, from a newer pgshim; this one reads format %d", path,
                         format, REPORT_FORMAT);
    double ranks = number_in(root, "ranks", &is_sound);
    double counted = fmin(ranks, number_in(root, "counted_ranks", &is_sound));

    if (!json_is_array(json_object_get(root, "calls")) || isnan(format + ranks))
        return core_fail(CORE_ERR_ARGUMENT,
                         "%s is JSON, but not a report from PGSHIM_REPORT=FILE: it needs "
                         "\"format\", \"ranks\" and \"calls\"",
                         path);
    if (!is_sound || format != REPORT_FORMAT || counted < 1 || ranks > INT_MAX)
        return core_fail(CORE_ERR_ARGUMENT,
                         "%s is damaged: its format, ranks and counted_ranks must be numbers from "
                         "1 to %d",
                         path, INT_MAX);
    job->ranks = fmax(job->ranks, ranks);
    job->counted_ranks = fmax(job->counted_ranks, counted);

    const char *damaged = add_figures(job, root, counted);

    if (damaged)
        return core_fail(CORE_ERR_ARGUMENT, "%s is damaged: %s must be numbers from 0 up", path,
                         damaged);
    read_names(job, root);
    return add_rows(job, path, root, counted);
}

int job_add_report(struct job *job, const char *path, const char *text)
{
    json_t *root = page_parse_json(path, text, JSON_DECODE_INT_AS_REAL);

    if (!root)
        return CORE_ERR_ARGUMENT;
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

enum core_reason job_reason(const char *text)
{
    for (enum core_reason reason = 0; text && reason < CORE_REASON_COUNT; reason++)
        if (core_reasons[reason].text && strcmp(core_reasons[reason].text, text) == 0)
            return reason;
    return CORE_REASON_NONE;
}

double job_own_seconds(const struct job_row *row)
{
    return row->seconds - fmin(row->seconds, fmax(row->late_seconds, 0));
}

static double seconds_of_kind(const struct job *job, const char *kind)
{
    double seconds = 0;

    for (size_t i = 0; i < job->total_count; i++)
        if (strcmp(job->totals[i].collective, kind) == 0)
            seconds += job->totals[i].seconds;
    return seconds;
}

struct core_outlook job_outlook(const struct job *job)
{
    struct core_outlook outlook = {
        .wall_s = job->wall_seconds,
        .mpi_s = job->has_totals ? seconds_of_kind(job, "all") : NAN,
        .collective_s =
            job->has_totals ? seconds_of_kind(job, "collective") : job_total(job, NULL).seconds,
        .late_s = job->late_seconds,
        .wait_s = seconds_of_kind(job, "wait"),
        .is_untuned = job->is_untuned,
        .ranks = (int)job->ranks,
        .late_rank_count = job->late_rank_count,
    };

    memcpy(outlook.late_ranks, job->late_ranks, sizeof outlook.late_ranks);
    for (size_t i = 0; i < job->row_count; i++) {
        const struct job_row *row = &job->rows[i];

        if (!row->reason)
            outlook.served_s += row->seconds;
        else if (core_reasons[job_reason(row->reason)].has_remedy)
            outlook.open_s += job_own_seconds(row);
    }
    for (size_t i = 0; i < job->other_count; i++) {
        const struct job_row *row = &job->others[i];

        if (row->kind && strcmp(row->kind, "point-to-point") == 0 && !isnan(row->min_bytes))
            core_outlook_add_messages(&outlook, row->max_bytes, row->calls, row->seconds);
    }
    return outlook;
}
