#include "tools/survey/survey.h"

#include "core/text.h"
#include "tools/survey/gain.h"

#include <math.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* Of the time in collectives, where none of a program's reports tells. */
#define GUESSED_LATE_SHARE 0.5

enum { MAX_NAME_LETTERS = 255 }; /* no file has a longer one */

/* From malloc, since it outlasts the memory of the report that it first came with. */
struct node {
    struct survey_program program;
    struct node *next;
    char name[];
};

struct tally {
    struct survey survey;
    struct node *nodes;
    void *by_name; /* a tsearch tree of them */
};

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct survey_program *)a)->name,
                  ((const struct survey_program *)b)->name);
}

static double *sums_of(struct tally *tally, const char *name)
{
    struct survey_program **known =
        tfind(&(struct survey_program){.name = name}, &tally->by_name, compare_names);

    if (known)
        return (*known)->sums;
    struct node *node = tools_must(calloc(1, sizeof *node + strlen(name) + 1));

    node->program.name = memcpy(node->name, name, strlen(name) + 1);
    node->next = tally->nodes;
    tally->nodes = node;
    tally->survey.count++;
    tools_must(tsearch(node, &tally->by_name, compare_names));
    return node->program.sums;
}

static void add_day(struct survey *survey, const char *date)
{
    char day[sizeof survey->first_day];
    struct tm when = {0};

    if (!date || !strptime(date, "%F", &when) || !strftime(day, sizeof day, "%F", &when))
        return;
    if (!*survey->first_day || strcmp(day, survey->first_day) < 0)
        memcpy(survey->first_day, day, sizeof day);
    if (strcmp(day, survey->last_day) > 0)
        memcpy(survey->last_day, day, sizeof day);
}

/* From a time of the mean rank. Threads that call MPI at once can add up to more than the run. */
static double core_hours(const struct job *job, double seconds)
{
    if (!(job->wall_seconds > 0 && seconds > 0))
        return 0;
    double cores = job->ranks * fmax(1, job->cpu_seconds / job->wall_seconds);

    return cores * fmin(seconds, job->wall_seconds) / 3600;
}

static void add_job(double *sums, const struct job *job)
{
    struct core_outlook outlook = job_outlook(job);
    struct gain gain = gain_of(job);
    bool knows_late = !isnan(outlook.late_s), is_served = false;

    for (size_t i = 0; i < job->row_count; i++)
        is_served |= !job->rows[i].reason;
    sums[SURVEY_JOBS]++;
    sums[SURVEY_PARTIAL_JOBS] += job->is_partial;
    sums[SURVEY_STOCK_JOBS] += !is_served;
    sums[SURVEY_CORE_HOURS] += core_hours(job, outlook.wall_s);
    sums[SURVEY_COLLECTIVES] += core_hours(job, outlook.collective_s);
    sums[SURVEY_MOST_GAIN] += core_hours(job, outlook.open_s);
    sums[knows_late ? SURVEY_LIKELY_GAIN : SURVEY_ROUGH_LIKELY_GAIN] +=
        core_hours(job, gain.likely_s);
    sums[knows_late ? SURVEY_GAIN_HAD : SURVEY_ROUGH_GAIN_HAD] += core_hours(job, gain.had_s);
    if (job->has_totals) {
        sums[SURVEY_MPI] += core_hours(job, outlook.mpi_s);
        sums[SURVEY_MPI_WHOLE] += core_hours(job, outlook.wall_s);
    }
    if (knows_late) {
        sums[SURVEY_LATE] += core_hours(job, fmin(outlook.late_s, outlook.collective_s));
        sums[SURVEY_LATE_WHOLE] += core_hours(job, outlook.collective_s);
    }
}

static int add_file(void *context, const char *path)
{
    struct tally *tally = context;
    struct job job = {0};
    char *text = NULL;
    int status = core_text_read(path, TOOLS_FILE_MAX_BYTES, &text);

    if (status == CORE_OK)
        status = *text ? job_add_report(&job, path, text)
                       : core_fail(CORE_ERR_ARGUMENT, "%s is empty", path);
    free(text);
    if (status != CORE_OK)
        return status;
    add_job(sums_of(tally, job.program ? page_shorten(job.program, MAX_NAME_LETTERS) : ""), &job);
    add_day(&tally->survey, job.date);
    return CORE_OK;
}

/* Jobs that do not know their late time are taken to be like the program's others. */
static void guess_late_time(double *sums)
{
    double late_share = sums[SURVEY_LATE_WHOLE] > 0 ? sums[SURVEY_LATE] / sums[SURVEY_LATE_WHOLE]
                                                    : GUESSED_LATE_SHARE;

    sums[SURVEY_LIKELY_GAIN] += sums[SURVEY_ROUGH_LIKELY_GAIN] * (1 - late_share);
    sums[SURVEY_GAIN_HAD] += sums[SURVEY_ROUGH_GAIN_HAD] * (1 - late_share);
}

static int largest_first(const void *left, const void *right, void *order)
{
    const struct survey_program *a = left, *b = right;
    const enum survey_sum keys[] = {*(enum survey_sum *)order, SURVEY_CORE_HOURS};

    for (size_t i = 0; i < CORE_LENGTH(keys); i++)
        if (a->sums[keys[i]] != b->sums[keys[i]])
            return a->sums[keys[i]] < b->sums[keys[i]] ? 1 : -1;
    return compare_names(a, b);
}

struct survey_program *survey_rank(const struct survey *survey, enum survey_sum order)
{
    struct survey_program *programs = tools_alloc(survey->count, sizeof *programs);

    memcpy(programs, survey->programs, survey->count * sizeof *programs);
    qsort_r(programs, survey->count, sizeof *programs, largest_first, &order);
    return programs;
}

struct survey survey_take(char *const *paths, enum survey_sum order)
{
    struct tally tally = {.survey.order = order};
    struct survey *survey = &tally.survey;

    survey->files = walk_reports(paths, add_file, &tally);
    survey->programs = tools_alloc(survey->count, sizeof *survey->programs);

    struct survey_program *program = survey->programs;

    for (const struct node *node = tally.nodes; node; node = node->next, program++) {
        *program = node->program;
        program->name = tools_format("%s", node->name);
        guess_late_time(program->sums);
        for (size_t i = 0; i < SURVEY_SUM_COUNT; i++)
            survey->total.sums[i] += program->sums[i];
    }
    tdestroy(tally.by_name, free);
    survey->programs = survey_rank(survey, order);
    return *survey;
}
