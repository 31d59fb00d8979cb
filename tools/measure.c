#include "tools/measure.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool has_report(const struct job *job)
{
    return job->ranks > 0;
}

static struct compare_run run_of(const struct comparison *comparison, int side, size_t index)
{
    if (comparison->runs[side])
        return comparison->runs[side][index];
    return (struct compare_run){.wall_seconds = comparison->sides[side].jobs[index].wall_seconds};
}

/* The caller frees them. */
static struct stats_batch *new_batches(const struct comparison *comparison, size_t *out_count)
{
    *out_count = 1;
    for (int side = 0; side < COMPARE_SIDES; side++)
        for (size_t i = 0; i < comparison->sides[side].count; i++)
            *out_count = core_max(*out_count, run_of(comparison, side, i).batch + 1);
    return tools_must(calloc(*out_count, sizeof(struct stats_batch)));
}

static struct stats_batch *wall_batches(const struct comparison *comparison, size_t *out_count)
{
    struct stats_batch *batches = new_batches(comparison, out_count);

    for (int side = 0; side < COMPARE_SIDES; side++) {
        for (size_t i = 0; i < comparison->sides[side].count; i++) {
            struct compare_run run = run_of(comparison, side, i);

            stats_add(&batches[run.batch].sides[side], run.wall_seconds);
        }
    }
    return batches;
}

struct stats_result measure_wall(const struct comparison *comparison)
{
    size_t count;
    struct stats_batch *batches = wall_batches(comparison, &count);
    struct stats_result result = stats_compare(batches, count, comparison->is_sequential);

    free(batches);
    return result;
}

size_t measure_unpaired(const struct comparison *comparison)
{
    size_t count, unpaired = 0;
    struct stats_batch *batches = wall_batches(comparison, &count);

    for (size_t i = 0; i < count; i++) {
        size_t before = (size_t)batches[i].sides[COMPARE_BEFORE].count;
        size_t after = (size_t)batches[i].sides[COMPARE_AFTER].count;

        unpaired += before > 0 && after > 0 ? 0 : before + after;
    }
    free(batches);
    return unpaired;
}

static void measure_collective(const struct comparison *comparison, const char *collective,
                               struct measure *measure)
{
    size_t count;
    struct stats_batch *batches = new_batches(comparison, &count);

    for (int side = 0; side < COMPARE_SIDES; side++) {
        struct stats_sample calls = {0};

        for (size_t i = 0; i < comparison->sides[side].count; i++) {
            const struct job *job = &comparison->sides[side].jobs[i];
            struct job_row total = job_total(job, collective);

            if (!has_report(job))
                continue;
            stats_add(&batches[run_of(comparison, side, i).batch].sides[side], total.seconds);
            stats_add(&calls, total.calls);
            if (side == COMPARE_AFTER && collective)
                measure->engine = total.engine;
        }
        measure->calls[side] = calls.count > 0 ? calls.mean : NAN;
    }
    measure->seconds = stats_compare(batches, count, comparison->is_sequential);
    free(batches);
}

static void name_collectives(struct measures *measures, const struct job *job)
{
    if (has_report(job) && measures->count == MEASURE_ALL_COLLECTIVES)
        measures->rows[measures->count++] = (struct measure){.name = "all collectives"};
    for (size_t row = 0; row < job->row_count; row++) {
        const char *name = job->rows[row].collective;
        size_t i = MEASURE_FIRST_COLLECTIVE;

        while (i < measures->count && strcmp(measures->rows[i].name, name) != 0)
            i++;
        if (i == MEASURE_MAX)
            tools_die("the reports go past the limit of %d collectives",
                      MEASURE_MAX - MEASURE_FIRST_COLLECTIVE);
        if (i == measures->count)
            measures->rows[measures->count++] = (struct measure){.name = name};
    }
}

void measure_all(const struct comparison *comparison, struct measures *out_measures)
{
    struct measure *rows = out_measures->rows;

    rows[MEASURE_WALL] = (struct measure){
        .name = "wall time", .seconds = measure_wall(comparison), .calls = {NAN, NAN}};
    out_measures->count = MEASURE_ALL_COLLECTIVES;
    for (int side = 0; side < COMPARE_SIDES; side++)
        for (size_t i = 0; i < comparison->sides[side].count; i++)
            name_collectives(out_measures, &comparison->sides[side].jobs[i]);
    for (size_t i = MEASURE_ALL_COLLECTIVES; i < out_measures->count; i++)
        measure_collective(comparison, i == MEASURE_ALL_COLLECTIVES ? NULL : rows[i].name,
                           &rows[i]);
}

double measure_share(const struct comparison *comparison, bool from_init)
{
    const struct compare_side *side = &comparison->sides[COMPARE_BEFORE];
    double inside_s = 0, whole_s = 0;

    for (size_t i = 0; i < side->count; i++) {
        if (!has_report(&side->jobs[i]))
            continue;
        inside_s += job_total(&side->jobs[i], NULL).seconds;
        whole_s += from_init ? side->jobs[i].wall_seconds
                             : run_of(comparison, COMPARE_BEFORE, i).wall_seconds;
    }
    return inside_s / whole_s;
}
