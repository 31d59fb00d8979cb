/* Two sets of jobs side by side: what changed, and whether that is more than noise. */
#pragma once

#include "tools/job.h"

enum { COMPARE_BEFORE, COMPARE_AFTER, COMPARE_SIDES };

struct compare_side {
    const char *name;
    struct job *jobs;
    size_t count;
};

struct comparison {
    struct compare_side sides[COMPARE_SIDES];
    bool wall_only; /* the jobs have no reports */
};

/* Rows for wall time, all collectives, and each collective. */
struct page_table compare_table(const struct comparison *comparison);

/* The answer, in a few plain sentences. */
const char *compare_verdict(const struct comparison *comparison);

/* The verdict, charts, the table, and the fallbacks of the second side. */
void compare_show(struct page *page, const struct comparison *comparison);

/* The calls that are in no report. */
extern const char compare_not_counted[];
