#include "tools/ab/history.h"

#include "core/settings.h"
#include "tools/ab/settings.h"

#include <fnmatch.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static json_t *words_json(const char *words)
{
    return words ? json_string(page_plain(words)) : json_null();
}

static const char *words_in(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static double number_in(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

/* With no report to give a job's size, the scheduler's word must do. */
static const char *allocation(void)
{
    static const char *const names[] = {"SLURM_NTASKS",  "SLURM_JOB_NUM_NODES", "PBS_NP",
                                        "PBS_NUM_NODES", "LSB_DJOB_NUMPROC",    "NSLOTS"};
    const char *all = NULL;

    for (size_t i = 0; i < CORE_LENGTH(names); i++)
        if (getenv(names[i]))
            all = tools_format("%s%s%s=%s", all ? all : "", all ? " " : "", names[i],
                               getenv(names[i]));
    return all;
}

struct ab_history ab_history_new(const struct ab_flags *flags)
{
    struct ab_history history = {
        .comparison = {.sides = {[AB_STOCK].name = "stock", [AB_SHIMMED].name = "pgshim"},
                       .matters = flags->matters,
                       .is_sequential = flags->precision > 0},
        .runs = json_array(),
        .batches = json_array(),
        .setup = json_pack("{sososbsbsoso}", "command", words_json(tools_quote(flags->command)),
                           "stdin", words_json(flags->input), "bare", flags->is_bare, "verify",
                           core_settings.verify, "allocation",
                           words_json(flags->is_bare ? allocation() : NULL), "settings",
                           ab_settings_json()),
        .now = {.wants_diff = flags->output_count > 0, .is_kept = flags->keep_in},
        .progress.warm_ups_left = flags->warm_ups};

    for (int side = 0; side < COMPARE_SIDES; side++) {
        history.comparison.sides[side].jobs = tools_alloc(AB_MAX_RUNS, sizeof(struct job));
        history.comparison.runs[side] = tools_alloc(AB_MAX_RUNS, sizeof(struct compare_run));
        history.now.finished[side] =
            tools_alloc(AB_MAX_RUNS + (size_t)flags->warm_ups, sizeof(char *));
    }
    return history;
}

void ab_history_free(struct ab_history *history)
{
    json_decref(history->runs);
    json_decref(history->batches);
    json_decref(history->output);
    json_decref(history->setup);
}

static void count_run(struct comparison *comparison, int side, const struct job *job,
                      struct compare_run run)
{
    comparison->runs[side][comparison->sides[side].count] = run;
    comparison->sides[side].jobs[comparison->sides[side].count++] = *job;
}

/* What the file does not say is taken to agree. */
static void check_setup(const struct ab_history *history, const char *path, json_t *root)
{
    static const struct {
        const char *key, *name;
    } parts[] = {{"command", "command"},
                 {"stdin", "--stdin"},
                 {"bare", "choice of --bare"},
                 {"verify", "PGSHIM_VERIFY"},
                 {"allocation", "size of job"}};

    if (!json_object_get(root, "bare"))
        json_object_set_new(root, "bare",
                            json_boolean(json_array_size(json_object_get(root, "measures")) == 1));
    for (size_t i = 0; i < CORE_LENGTH(parts); i++) {
        json_t *both[] = {json_object_get(root, parts[i].key),
                          json_object_get(history->setup, parts[i].key)};
        const char *texts[2];

        if (!both[0] || json_equal(both[0], both[1]))
            continue;
        for (int at = 0; at < 2; at++)
            texts[at] = json_is_string(both[at])    ? page_plain(json_string_value(both[at]))
                        : json_is_true(both[at])    ? "on"
                        : json_is_boolean(both[at]) ? "off"
                                                    : "none";
        tools_die("%s is from another %s; give --resume another file\n  there: %s\n  here:  %s",
                  path, parts[i].name, texts[0], texts[1]);
    }
    ab_settings_check(path, json_object_get(root, "settings"));
}

static void load_run(struct ab_history *history, const char *path, const json_t *run, size_t row,
                     int *tried)
{
    const char *name = words_in(run, "run"), *side_name = words_in(run, "side");
    const json_t *report = json_object_get(run, "report");
    double batch = json_object_get(run, "batch") ? number_in(run, "batch") : 1;
    double seconds = number_in(run, "wall_seconds");
    int side = side_name && strcmp(side_name, "stock") == 0 ? AB_STOCK : AB_SHIMMED;
    bool has_failed = words_in(run, "failure");
    struct job job = {0};

    if (!name || !side_name || strcmp(side_name, history->comparison.sides[side].name) != 0 ||
        batch < 1 || batch > (double)history->now.index || (!has_failed && seconds <= 0))
        tools_die("%s is damaged: row %zu of \"runs\" needs a name, a side, a batch that the file "
                  "has, and a wall time or a failure",
                  path, row + 1);
    history->failures += has_failed;
    history->comparison.has_failed[side] |= has_failed;
    if (history->killed.directory && batch == (double)history->now.index && !has_failed)
        history->killed.finished[side][history->killed.finished_count[side]++] = page_plain(name);
    if (strncmp(name, "warm-up", strlen("warm-up")) == 0) {
        history->warm_ups++;
    } else if (++tried[side] > AB_MAX_RUNS) {
        tools_die("%s goes past the limit of %d runs of each side", path, AB_MAX_RUNS);
    } else if (!has_failed) {
        char *text = report ? json_dumps(report, JSON_ENCODE_ANY) : NULL;

        if (text)
            tools_require(
                job_add_report(&job, tools_format("run %s in %s", page_plain(name), path), text));
        free(text);
        count_run(&history->comparison, side, &job,
                  (struct compare_run){(size_t)batch - 1, seconds});
    }
    if (!has_failed)
        history->progress.earlier_s = seconds;
}

static void load_unsettled(struct ab_history *history, const json_t *unsettled, size_t run_count)
{
    const char *directory = words_in(unsettled, "directory");

    if (!directory)
        return;
    history->killed = (struct ab_batch){
        .index = history->now.index - 1,
        .directory = tools_format("%s", directory),
        .finished = {tools_alloc(run_count, sizeof(char *)),
                     tools_alloc(run_count, sizeof(char *))},
        .wants_diff = json_is_true(json_object_get(unsettled, "diff")),
        /* An edited file must not make us remove what is not ours. */
        .is_kept = !json_is_false(json_object_get(unsettled, "keep")) ||
                   fnmatch(AB_DIRECTORY_PREFIX "??????", basename(directory), 0) != 0};
}

json_t *ab_history_unsettled(const struct ab_history *history)
{
    const struct ab_batch *now = &history->now;

    if (now->is_settled || json_array_size(history->batches) == now->index)
        return json_null();
    return json_pack("{sosbsb}", "directory", words_json(now->directory), "diff", now->wants_diff,
                     "keep", now->is_kept);
}

void ab_history_load(struct ab_history *history, const char *path, json_t *root)
{
    json_t *runs = json_object_get(root, "runs"), *output = json_object_get(root, "output");
    int tried[COMPARE_SIDES] = {0};

    if (number_in(root, "format") > AB_FORMAT)
        tools_die("%s has format %g, from a newer pgshim; this one reads format %d", path,
                  number_in(root, "format"), AB_FORMAT);
    if (number_in(root, "format") != AB_FORMAT || !words_in(root, "command") ||
        !json_is_array(runs))
        tools_die("%s is JSON, but not from `pgshim ab`: it needs \"format\", \"command\" and "
                  "\"runs\"",
                  path);
    check_setup(history, path, root);
    /* A file without batches is one. Its runs have no reports, so its summaries are kept. */
    if (json_array_extend(history->batches, json_object_get(root, "batches")) != 0)
        json_array_append_new(history->batches,
                              json_pack("{sO?sO?}", "measures", json_object_get(root, "measures"),
                                        "fallbacks", json_object_get(root, "fallbacks")));
    history->now.index = json_array_size(history->batches);
    history->uncompared_runs = (int)json_integer_value(json_object_get(root, "uncompared_runs"));
    load_unsettled(history, json_object_get(root, "unsettled"), json_array_size(runs));
    for (size_t row = 0; row < json_array_size(runs); row++)
        load_run(history, path, json_array_get(runs, row), row, tried);
    json_array_extend(history->runs, runs);
    history->progress.earlier_pairs = (int)fmax(tried[AB_STOCK], tried[AB_SHIMMED]);
    history->comparison.is_sequential |= json_is_true(json_object_get(root, "sequential"));
    history->output = json_is_object(output) ? json_incref(output) : NULL;
}

/* Summaries do not give a job's size, but they count its calls, summed over ranks. */
static const char *other_work(const json_t *measures, const struct job *job)
{
    double before = 0, now = 0;

    for (size_t i = MEASURE_FIRST_COLLECTIVE; i < json_array_size(measures); i++) {
        const char *name = words_in(json_array_get(measures, i), "measure");

        before += number_in(json_array_get(measures, i), "before_calls");
        for (size_t row = 0; name && row < job->row_count; row++)
            now += strcmp(job->rows[row].collective, name) == 0 ? job->rows[row].calls : 0;
    }
    if (before == 0 || fabs(now - before) <= fmax(now, before) / 5)
        return NULL;
    return tools_format("it made %.0f calls a run where this one makes %.0f", before, now);
}

const char *ab_history_other_size(const struct ab_history *history, const struct job *job)
{
    const struct comparison *comparison = &history->comparison;

    if (job->ranks == 0)
        return NULL;
    for (int side = 0; side < COMPARE_SIDES; side++) {
        for (size_t i = 0; i < comparison->sides[side].count; i++) {
            const struct job *earlier = &comparison->sides[side].jobs[i];

            if (comparison->runs[side][i].batch == history->now.index || earlier->ranks == 0)
                continue;
            if (earlier->ranks == job->ranks && earlier->hosts == job->hosts)
                return NULL;
            return tools_format("it had %s, and this one has %s", page_plain(job_describe(earlier)),
                                page_plain(job_describe(job)));
        }
    }
    return other_work(json_object_get(json_array_get(history->batches, 0), "measures"), job);
}

static bool is_same_route(const struct job_row *a, const struct job_row *b)
{
    return strcmp(a->collective, b->collective) == 0 && strcmp(a->engine, b->engine) == 0 &&
           strcmp(a->reason ? a->reason : "", b->reason ? b->reason : "") == 0;
}

/* As much of a report as a comparison needs, in a report's format, with all sizes in one row. */
static json_t *report_json(const struct job *job)
{
    json_t *calls = json_array();

    for (const struct job_row *row = job->rows; row < job->rows + job->row_count; row++) {
        struct job_row sum = {0};
        const struct job_row *other = job->rows;

        while (!is_same_route(other, row))
            other++;
        if (other != row)
            continue;
        for (; other < job->rows + job->row_count; other++) {
            if (!is_same_route(other, row))
                continue;
            sum.calls += other->calls;
            sum.bytes += other->bytes;
            sum.seconds += other->seconds * job->ranks;
        }
        json_array_append_new(
            calls, json_pack("{ssssss*sIsIso*}", "collective", row->collective, "engine",
                             row->engine, "reason", row->reason, "calls", (json_int_t)sum.calls,
                             "bytes", (json_int_t)sum.bytes, "seconds", json_real(sum.seconds)));
    }
    return json_pack("{sisisiss*so*sIso}", "format", 1, "ranks", (int)job->ranks, "hosts",
                     (int)job->hosts, "mpi", job->mpi, "wall_seconds", json_real(job->wall_seconds),
                     "verified_calls", (json_int_t)job->verified_calls, "calls", calls);
}

static json_t *batch_json(void)
{
    char host[HOST_NAME_MAX + 1] = "", date[sizeof "2000-01-01T00:00:00Z"] = "";

    gethostname(host, sizeof host - 1);
    strftime(date, sizeof date, "%FT%TZ", gmtime(&(time_t){time(NULL)}));
    return json_pack("{ssso}", "date", date, "host", words_json(host));
}

void ab_history_add(struct ab_history *history, const struct ab_trial *trial)
{
    bool counts = !trial->failure && !trial->is_warm_up;

    if (json_array_size(history->batches) == history->now.index)
        json_array_append_new(history->batches, batch_json());
    json_array_append_new(
        history->runs,
        json_pack("{sssssososiso*}", "run", trial->name, "side",
                  history->comparison.sides[trial->side].name, "wall_seconds",
                  trial->failure ? json_null() : json_real(trial->wall_seconds), "failure",
                  words_json(trial->failure), "batch", (int)history->now.index + 1, "report",
                  counts && trial->job.ranks > 0 ? report_json(&trial->job) : NULL));
    history->warm_ups += trial->is_warm_up;
    history->failures += trial->failure != NULL;
    history->progress.failures += trial->failure != NULL;
    history->comparison.has_failed[trial->side] |= trial->failure != NULL;
    history->now.is_kept |= trial->failure != NULL;
    history->progress.successes[trial->side] += counts;
    if (!trial->failure)
        history->now.finished[trial->side][history->now.finished_count[trial->side]++] =
            trial->name;
    if (counts)
        count_run(&history->comparison, trial->side, &trial->job,
                  (struct compare_run){history->now.index, trial->wall_seconds});
}

bool ab_history_lacked_time(const struct ab_history *history)
{
    const int *successes = history->progress.successes;

    return history->stop == AB_STOP_BUDGET && history->progress.failures == 0 &&
           (!successes[AB_STOCK] || !successes[AB_SHIMMED]);
}
