/* The runs so far, of this batch and of earlier ones. A batch is one call of `pgshim ab`. */
#pragma once

#include "tools/ab/plan.h"
#include "tools/ab/trial.h"

/* What a batch has on disk. */
struct ab_batch {
    size_t index; /* from 0 */
    const char *directory;
    const char **finished[COMPARE_SIDES]; /* the runs that succeeded, by name, with the warm-ups */
    size_t finished_count[COMPARE_SIDES];
    bool wants_diff;
    bool is_kept;    /* the directory: the user asked for it, or it explains something */
    bool is_settled; /* its outputs have had their comparison */
};

struct ab_history {
    struct comparison comparison;            /* the runs that count */
    json_t *runs, *batches;                  /* as the file has them */
    json_t *output;                          /* the last comparison of outputs, or NULL */
    json_t *setup;                           /* what all batches must have in common */
    int warm_ups, failures, uncompared_runs; /* in all batches */
    struct ab_batch
        killed; /* the last batch, if that was never settled; else without a directory */
    const char *late_doubt; /* what was doubtful in that one, or NULL */

    /* Of this batch. */
    struct ab_batch now;
    struct ab_progress progress;
    enum ab_stop stop;
    const char *cut_short; /* the run that the budget ended, if that was no failure */
    const char *may_hang;  /* its side, if no run of that side has ever ended; else NULL */
};

struct ab_history ab_history_new(const struct ab_flags *flags);
void ab_history_free(struct ab_history *history);

/* Takes in the JSON of an earlier batch. Dies if that is damaged, or is of another command. */
void ab_history_load(struct ab_history *history, const char *path, json_t *root);

/* NULL, or how a job's size differs from that of the earlier batches. */
const char *ab_history_other_size(const struct ab_history *history, const struct job *job);

void ab_history_add(struct ab_history *history, const struct ab_trial *trial);

/* What the next batch needs to settle this one; null once that is done. */
json_t *ab_history_unsettled(const struct ab_history *history);

/* Whether the budget ended before even one pair had, and no failure explains that. */
bool ab_history_lacked_time(const struct ab_history *history);

enum { AB_FORMAT = 1 };

#define AB_DIRECTORY_PREFIX "pgshim-ab-"
