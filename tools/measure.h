/* From two sets of jobs to the figures that are compared. */
#pragma once

#include "tools/job.h"
#include "tools/stats.h"

enum { COMPARE_BEFORE = STATS_BEFORE, COMPARE_AFTER = STATS_AFTER, COMPARE_SIDES };

/* The smallest change that matters, unless the user names another. */
#define COMPARE_MATTERS 0.05

struct compare_side {
    const char *name;
    struct job *jobs; /* one without a report has no ranks */
    size_t count;
};

/* What `ab` knows of a job beyond its report. */
struct compare_run {
    size_t batch;
    double wall_seconds; /* of the launcher */
};

struct comparison {
    struct compare_side sides[COMPARE_SIDES];
    struct compare_run *runs[COMPARE_SIDES]; /* for each job; NULL for saved reports */
    double matters;                          /* a fraction; 0 for COMPARE_MATTERS */
    bool is_sequential;                      /* see stats_compare() */
    bool has_failed[COMPARE_SIDES];          /* some run that is not among the jobs */
    const char *lead;                        /* what the verdict must say first, or NULL */
};

struct measure {
    const char *name, *engine;
    struct stats_result seconds;
    double calls[COMPARE_SIDES]; /* of the mean run */
};

enum { MEASURE_WALL, MEASURE_ALL_COLLECTIVES, MEASURE_FIRST_COLLECTIVE, MEASURE_MAX = 128 };

/* Only the wall time, if no job has a report. */
struct measures {
    struct measure rows[MEASURE_MAX];
    size_t count;
};

void measure_all(const struct comparison *comparison, struct measures *out_measures);
struct stats_result measure_wall(const struct comparison *comparison);

/* The collectives' share of the first side's time: of the launcher's, or from MPI_Init on. */
double measure_share(const struct comparison *comparison, bool from_init);

/* The jobs in batches that lack the other side, and so in no figure. */
size_t measure_unpaired(const struct comparison *comparison);
