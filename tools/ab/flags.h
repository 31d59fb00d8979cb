/* What the user asked of `pgshim ab`. */
#pragma once

#include "tools/diff/diff.h"
#include "tools/measure.h"

enum { AB_STOCK = COMPARE_BEFORE, AB_SHIMMED = COMPARE_AFTER };

/* Of each side, in all batches together. */
enum { AB_MAX_RUNS = 1000 };

struct ab_flags {
    char **command;
    int runs, warm_ups;         /* in this batch; no runs means no limit */
    double timeout_s, budget_s; /* 0 for none */
    double matters, precision;  /* fractions; no precision means no such goal */
    char *input, *prepare, *check;
    const char *keep_in; /* --dir */
    const char *resume;
    bool is_bare;
    struct page_targets targets;

    /* What to compare: files, and NULL for stdout. */
    const char **outputs;
    size_t output_count;
    struct diff_rules rules;
    const char *rules_text; /* equal for flags that compare alike */
};
