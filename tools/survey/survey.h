/* Many jobs, summed by program. */
#pragma once

#include "tools/page.h"
#include "tools/survey/walk.h"

/* Those from SURVEY_CORE_HOURS on are in core-hours. */
enum survey_sum {
    SURVEY_JOBS,
    SURVEY_PARTIAL_JOBS,
    SURVEY_STOCK_JOBS, /* in which no engine ran */
    SURVEY_CORE_HOURS,
    SURVEY_COLLECTIVES,
    SURVEY_LIKELY_GAIN,
    SURVEY_MOST_GAIN,
    SURVEY_GAIN_HAD,
    /* Not every report knows these, so each has its own whole. */
    SURVEY_MPI,
    SURVEY_MPI_WHOLE,
    SURVEY_LATE,
    SURVEY_LATE_WHOLE,
    /* Of jobs with no late time, before it is guessed; then a part joins the gains above. */
    SURVEY_ROUGH_LIKELY_GAIN,
    SURVEY_ROUGH_GAIN_HAD,
    SURVEY_SUM_COUNT
};

struct survey_program {
    const char *name; /* empty for the reports that name none */
    double sums[SURVEY_SUM_COUNT];
};

struct survey {
    struct survey_program *programs, total;
    size_t count;
    enum survey_sum order;
    char first_day[sizeof "2000-01-01"], last_day[sizeof "2000-01-01"]; /* may be empty */
    struct walk_counts files;
};

/* `paths` ends with NULL. The programs come sorted, with the largest `order` first. */
struct survey survey_take(char *const *paths, enum survey_sum order);

/* A sorted copy of the programs. */
struct survey_program *survey_rank(const struct survey *survey, enum survey_sum order);

void survey_show(struct page *page, const struct survey *survey);
